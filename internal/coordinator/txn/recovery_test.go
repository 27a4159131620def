package txn_test

import (
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/coordinator/group"
	"github.com/quorlog/quorlog/internal/coordinator/txn"
	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/sim"
)

// vouch stands for a coordinator whose entries are then lost.
func vouch(_ *sim.Node, done func(int64, *kerr.Error)) { done(1, nil) }

// recoverWith leaves one node, and waits until it serves.
func (s *stage) recoverWith(survivor raft.NodeID) {
	s.RunFor(time.Second)
	s.Recover(survivor)
	s.Node(survivor).Start()
	s.leader()
	s.RunFor(time.Second)
}

func (s *stage) isStable(which raft.GroupID) bool {
	p := s.AwaitLeader(which).Partition(which)
	return p.Stable() == p.End()
}

func TestTransactionThatARecoveryHasOrphanedIsAborted(t *testing.T) {
	s, lost := newStage(t, txn.Options{}), txn.Producer{ID: 1 << 30}
	s.produce(s.events, lost, vouch)
	s.AwaitLeader(s.group).WithGroup(readers, func(n *group.Node) {
		n.CommitPending(&kmsg.OffsetCommitRequest{Group: readers, Generation: -1, Topics: []kmsg.OffsetCommitRequestTopic{
			{Topic: "events", Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: 5}}},
		}}, lost.ID, func(done func(int64, *kerr.Error)) { vouch(nil, done) }, func(*kmsg.OffsetCommitResponse) {})
	})
	s.wantOffset("unstable")
	s.recoverWith(1)
	s.RunFor(10 * time.Second)
	s.want("the partition is stable", s.isStable(s.events), true)
	s.wantOffset(-1)
}

func TestInheritedTransactionIsLeftToItsCoordinator(t *testing.T) {
	s := newStage(t, txn.Options{})
	p := s.newProducer(id, 5)
	p.produce(s.events)
	p.write(5)
	s.failOver(s.events)
	s.failOver(s.group)
	s.RunFor(6 * time.Second)
	s.want("the partition is stable, and the commit", []any{s.isStable(s.events), p.end(true)}, []any{false, nil})
	s.wantOffset(5)
}

func TestRecoveryFencesEveryProducerAndUsesNoEpochAgain(t *testing.T) {
	inBothProtocols(t, func(s *stage, p *producer) {
		p.write(5)
		s.produce(s.events, txn.Producer{ID: p.ID, Epoch: p.Epoch + 100}, vouch)
		idle := s.newProducer(neighbours(1)[0], p.version)
		s.recoverWith(1)
		s.want("a commit that may lack participants, and an idle producer", []error{p.end(true), idle.addOffsets()}, []error{kerr.ProducerFenced, kerr.ProducerFenced})
		s.wantOffset(-1)
		for _, p := range []*producer{p, idle} {
			was := p.ID
			s.want("starting afresh", []any{p.init(), p.ID != was}, []any{nil, true})
			p.produce(s.events)
			s.want("commit", p.end(true), nil)
		}
	})
}

// loseTheDirectorysEnd recovers with a node that has missed a change.
func loseTheDirectorysEnd(s *stage, change func()) {
	survivor := s.AwaitLeader(engine.DirectoryGroup).ID%3 + 1
	s.Node(survivor).Kill()
	s.leader()
	change()
	s.recoverWith(survivor)
}

func TestRecoveryUsesNoProducerIDAgain(t *testing.T) {
	s := newStage(t, txn.Options{})
	var lost int64
	loseTheDirectorysEnd(s, func() { lost = s.newProducer(id, 5).ID })
	s.want("a new id", s.newProducer(id, 5).ID != lost, true)
}

func TestPartitionThatTheDirectoryHasLostHangsNoTransaction(t *testing.T) {
	s := newStage(t, txn.Options{})
	for _, lost := range []raft.GroupID{1000, s.group} { // Its id may have been used again.
		p := s.newProducer(id, 5)
		s.want("it has joined", send(s, s.leader(), func(n *txn.Node, to raft.GroupID, done func(*kerr.Error)) {
			n.Verify(txn.Writer{ID: id, Enlists: true}, p.Producer, to, func(_ int64, err *kerr.Error) { done(err) })
		}, lost)() == nil, true)
		s.want("commit", p.end(true), nil)
		s.RunFor(time.Second)
		s.want("the state", s.state(id), "CompleteCommit")
	}
}

func TestReplacedPartitionIsDescribedByItsOwnNumber(t *testing.T) {
	s := newStage(t, txn.Options{})
	topic := s.leader().Controller().Topic("events", uuid.Nil)
	topic.Groups = []raft.GroupID{1000, 1001, s.events, 999} // as if the others had been replaced
	_, index := s.leader().Controller().PartitionOf(s.events)
	s.want("the partition", index, 2)
}

// A restore copies transactions, markers and all, into a topic that takes no writes.
func TestTransactionThatIsBeingRestoredIsNoOrphan(t *testing.T) {
	s := newStage(t, txn.Options{})
	s.produce(s.events, txn.Producer{ID: 1 << 30}, vouch)
	s.leader().Configure(s.events, map[string]string{"max.message.bytes": "0"}, func(err error) { s.want("the edit", err, nil) })
	s.RunFor(time.Second)
	s.failOver(s.events)
	s.RunFor(time.Minute)
	s.want("the partition is stable", s.isStable(s.events), false)
}
