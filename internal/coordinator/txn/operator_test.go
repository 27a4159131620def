package txn_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/coordinator/txn"
	"github.com/quorlog/quorlog/internal/partition"
	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/sim"
)

func (s *stage) produce(to raft.GroupID, p txn.Producer, verify func(*sim.Node, func(int64, *kerr.Error))) {
	attempt := s.AwaitLeader(to).Produce(to, sim.Batch{Producer: p.ID, Epoch: p.Epoch, Verify: verify})
	s.Await("the write", time.Second, func() bool { return attempt.Ended })
	s.want("its refusal", attempt.Err == nil, true)
}

func (p *producer) produce(to raft.GroupID) (serial int64) {
	p.stage.produce(to, p.Producer, func(n *sim.Node, done func(int64, *kerr.Error)) {
		n.WithTransactions(func(node *txn.Node) {
			node.Verify(txn.Writer{ID: p.id, Enlists: true}, p.Producer, to, func(given int64, err *kerr.Error) {
				serial = given
				done(given, err)
			})
		})
	})
	return serial
}

// abort returns the answer, and whether the transaction is still open.
func (s *stage) abort(in raft.GroupID, p txn.Producer) []any {
	leader := s.AwaitLeader(in)
	err := send(s, leader, func(n *txn.Node, replica *partition.Partition, done func(*kerr.Error)) { n.Abort(replica, p, done) }, leader.Partition(in))()
	return []any{err, leader.Partition(in).Stable() < leader.Partition(in).End()}
}

func TestOperatorEndsATransactionThatNoCoordinatorKnows(t *testing.T) {
	s, lost := newStage(t, txn.Options{}), txn.Producer{ID: 1 << 40}
	s.produce(s.events, lost, vouch)
	s.want("in another epoch", s.abort(s.events, txn.Producer{ID: lost.ID, Epoch: 1}), []any{kerr.InvalidProducerEpoch, true})
	s.want("in its own", s.abort(s.events, lost), []any{(*kerr.Error)(nil), false})
}

func TestOperatorCannotAbortACommitWhoseMarkerIsLate(t *testing.T) {
	s := newStage(t, txn.Options{})
	p, far := s.newProducer(id, 5), s.CreatePartition("far", s.AwaitLeader(s.group).ID)
	p.produce(far)
	writer := p.Producer
	s.CutOneWay(s.leader().ID, s.AwaitLeader(far).ID)
	s.want("commit", p.end(true), nil)
	s.RunFor(20 * time.Millisecond)
	s.Heal()
	s.want("the abort", s.abort(far, writer), []any{kerr.InvalidTxnState, true})
}

// A recovery leaps to a later term, and may have lost the entries that used the next few serials.
func TestSerialsLeapWithTheTerm(t *testing.T) {
	s := newStage(t, txn.Options{})
	p := s.newProducer(id, 5)
	first := p.produce(s.events)
	s.failOver(s.coordinator)
	s.want("commit", p.end(true), nil)
	s.want("the leap", p.produce(s.events)-first >= 1<<32, true)
}
