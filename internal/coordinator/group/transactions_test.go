package group_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/coordinator/group"
)

// wantPending writes in the first transaction of producer 7, which its coordinator vouches for.
func (s *stage) wantPending(request *kmsg.OffsetCommitRequest, want error) {
	s.t.Helper()
	leader := s.leader()
	vouch := func(done func(int64, *kerr.Error)) { leader.Engine().After(0, func() { done(1, nil) }) }
	s.wantCode("TxnOffsetCommit", send(s, func(n *group.Node, r *kmsg.OffsetCommitRequest, done func(*kmsg.OffsetCommitResponse)) {
		n.CommitPending(r, 7, vouch, done)
	}, request).get().Topics[0].Partitions[0].ErrorCode, want)
}

func (s *stage) commitTransaction() {
	s.t.Helper()
	s.want("the marker's error", send(s, func(n *group.Node, id string, done func(*kerr.Error)) { n.EndPending(id, 7, 1, true, done) }, name).get() == nil, true)
}

func TestTransactionsOffsetsAreFencedByMemberAndGeneration(t *testing.T) {
	s := newStage(t, group.Options{})
	m := s.form(staticJoin(5, "host"))[0]
	s.wantPending(commitRequest(m.MemberID, m.Generation, "events", 0, 1), nil)
	s.wantPending(commitRequest(m.MemberID, m.Generation-1, "events", 1, 2), kerr.IllegalGeneration)
	zombie := commitRequest("gone", m.Generation, "events", 2, 3)
	s.wantPending(zombie, kerr.UnknownMemberID)
	zombie.InstanceID = new("host")
	s.wantPending(zombie, kerr.FencedInstanceID)
	s.wantPending(commitRequest("", -1, "events", 3, 4), nil)
	s.wantOffsets()
	s.commitTransaction()
	s.wantOffsets("events/0=1", "events/3=4")
}

func TestPlainCommitDisplacesAPendingOffset(t *testing.T) {
	s := newStage(t, group.Options{})
	s.wantPending(commitRequest("", -1, "events", 0, 1), nil)
	s.wantCommit(commitRequest("", -1, "events", 0, 2), nil)
	s.commitTransaction()
	s.wantOffsets("events/0=2")
}

func TestGroupWithOnlyPendingOffsetsDoesNotExpire(t *testing.T) {
	s := newStage(t, group.Options{Retention: 4 * time.Second})
	s.wantPending(commitRequest("", -1, "events", 0, 1), nil)
	s.RunFor(2 * time.Second)
	s.commitTransaction()
	s.wantOffsets("events/0=1")
}
