package txn_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/coordinator/group"
	"github.com/quorlog/quorlog/internal/coordinator/txn"
	"github.com/quorlog/quorlog/internal/raft"
)

func TestNewLeaderSendsTheMarkersThatTheOldOneCouldNot(t *testing.T) {
	inBothProtocols(t, func(s *stage, p *producer) {
		p.write(5)
		s.CutOneWay(s.leader().ID, s.AwaitLeader(s.group).ID)
		s.want("commit", []any{p.end(true), s.state(id)}, []any{nil, "PrepareCommit"})
		s.leader().Kill()
		s.Heal()
		s.leader()
		s.wantOffset(5)
		s.want("the state", s.state(id), "CompleteCommit")
	})
}

func TestNextTransactionIsHeldUntilTheMarkersArrive(t *testing.T) {
	s := newStage(t, txn.Options{})
	p := s.newProducer(id, 4)
	p.write(5)
	s.CutOneWay(s.leader().ID, s.AwaitLeader(s.group).ID)
	s.want("commit", p.end(true), nil)
	s.After(200*time.Millisecond, s.Heal)
	began := s.Now()
	s.want("AddOffsetsToTxn", p.addOffsets(), nil)
	s.want("it was held, and the offset by then", []any{s.Now()-began >= 200*time.Millisecond, s.offset((*group.Node).FetchStable)}, []any{true, 5})
}

// The log does not yet say that the first transaction's marker has arrived, so the new leader sends it again.
func TestResentMarkerLeavesTheNextTransactionAlone(t *testing.T) {
	s := newStage(t, txn.Options{})
	p := s.newProducer(id, 4)
	p.write(5)
	s.want("commit", p.end(true), nil)
	p.write(6)
	s.failOver(s.coordinator)
	s.wantOffset("unstable")
	s.want("abort", p.end(false), nil)
	s.wantOffset(5)
}

func TestPendingOffsetsSurviveTheGroupsFailover(t *testing.T) {
	inBothProtocols(t, func(s *stage, p *producer) {
		p.write(5)
		s.failOver(s.group)
		s.wantOffset("unstable")
		s.want("commit", p.end(true), nil)
		s.wantOffset(5)
	})
}

func TestOffsetsWhoseMarkerOvertookTheirCheckAreRefused(t *testing.T) {
	s := newStage(t, txn.Options{})
	p := s.newProducer(id, 4)
	s.want("AddOffsetsToTxn", p.addOffsets(), nil)
	var vouch func(int64, *kerr.Error)
	var answer *kmsg.OffsetCommitResponse
	s.AwaitLeader(s.group).WithGroup(readers, func(n *group.Node) {
		n.CommitPending(&kmsg.OffsetCommitRequest{Group: readers, Generation: -1, Topics: []kmsg.OffsetCommitRequestTopic{
			{Topic: "events", Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: 5}}},
		}}, p.ID, func(done func(int64, *kerr.Error)) { vouch = done }, func(r *kmsg.OffsetCommitResponse) { answer = r })
	})
	s.want("abort", p.end(false), nil)
	s.RunFor(time.Second)
	s.AwaitLeader(s.group).WithGroup(readers, func(*group.Node) { vouch(1, nil) })
	s.wantOffset(-1)
	s.want("the answer", answer.Topics[0].Partitions[0].ErrorCode, kerr.CoordinatorNotAvailable.Code)
}

func TestDeposedLeaderVouchesForNothing(t *testing.T) {
	s := newStage(t, txn.Options{})
	p := s.newProducer(id, 4)
	s.want("AddPartitionsToTxn", send(s, s.leader(), (*txn.Node).AddPartitions, &kmsg.AddPartitionsToTxnRequest{
		TransactionalID: id, ProducerID: p.ID, ProducerEpoch: p.Epoch, Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: "events", Partitions: []int32{0}}},
	})().Topics[0].Partitions[0].ErrorCode, 0)
	verify := func(n *txn.Node, partition raft.GroupID, done func(*kerr.Error)) {
		n.Verify(txn.Writer{ID: id}, p.Producer, partition, func(_ int64, err *kerr.Error) { done(err) })
	}
	old := s.leader()
	s.want("while it leads", send(s, old, verify, s.events)() == nil, true)
	s.Isolate(old.ID)
	s.want("once it is cut off", send(s, old, verify, s.events)().Code, kerr.NotEnoughReplicas.Code)
}
