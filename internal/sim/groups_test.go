package sim_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/coordinator/group"
	"github.com/quorlog/quorlog/internal/sim"
)

const unanswered = -1

// commitOffset returns where the error code will be.
func commitOffset(n *sim.Node, offset int64) *int16 {
	code := new(int16(unanswered))
	request := &kmsg.OffsetCommitRequest{Version: 9, Group: "readers", Generation: -1, Topics: []kmsg.OffsetCommitRequestTopic{
		{Topic: "story", Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: offset}}},
	}}
	n.WithGroup("readers", func(node *group.Node) {
		node.Commit(request, func(r *kmsg.OffsetCommitResponse) { *code = r.Topics[0].Partitions[0].ErrorCode })
	})
	return code
}

func (s *script) commitOutcome(code *int16) error {
	s.Await("a commit to end", time.Minute, func() bool { return *code != unanswered })
	return kerr.ErrorForCode(*code)
}

func (s *script) committedOffset(n *sim.Node) (int64, error) {
	var answer *kmsg.OffsetFetchResponseGroup
	n.WithGroup("readers", func(node *group.Node) {
		node.Fetch(kmsg.OffsetFetchRequestGroup{Group: "readers"}, func(r kmsg.OffsetFetchResponseGroup) { answer = &r })
	})
	s.Await("the offsets", time.Minute, func() bool { return answer != nil })
	if len(answer.Topics) == 0 {
		return -1, kerr.ErrorForCode(answer.ErrorCode)
	}
	return answer.Topics[0].Partitions[0].Offset, nil
}

// The old leader sees the commit index pass its entry, which is another's by then.
func TestReplacedOffsetCommitIsNotAcknowledged(t *testing.T) {
	playOften(t, three, func(s *script) {
		coordinator := s.CreateCoordinator("readers")
		old := s.Leader(coordinator)
		s.want("the first commit", s.commitOutcome(commitOffset(old, 10)), nil)
		s.AwaitAgreement(coordinator, time.Second)

		s.Isolate(old.ID)
		lost := commitOffset(old, 50)
		for _, n := range s.Nodes() {
			s.Reset(old, n)
		}
		next := s.AwaitLeader(coordinator, old.ID%3+1, (old.ID+1)%3+1)
		s.want("the new leader's commit", s.commitOutcome(commitOffset(next, 20)), nil)
		s.want("the old leader's answer so far", *lost, unanswered)
		s.Heal()

		s.want("the replaced commit", s.commitOutcome(lost), kerr.NotCoordinator)
		offset, err := s.committedOffset(next)
		s.want("the offset", []any{offset, err}, []any{20, nil})
	})
}

func TestDeposedCoordinatorGivesNoOldOffset(t *testing.T) {
	playOften(t, three, func(s *script) {
		coordinator := s.CreateCoordinator("readers")
		old := s.Leader(coordinator)
		s.want("the first commit", s.commitOutcome(commitOffset(old, 10)), nil)
		old.Pause(true)
		s.Isolate(old.ID)
		next := s.AwaitLeader(coordinator, old.ID%3+1, (old.ID+1)%3+1)
		s.want("the second commit", s.commitOutcome(commitOffset(next, 20)), nil)
		old.Pause(false)
		offset, err := s.committedOffset(old)
		s.want("the old leader's answer", []any{offset, err}, []any{-1, kerr.NotCoordinator})
	})
}
