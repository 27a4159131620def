package service

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/coordinator"
	"github.com/quorlog/quorlog/internal/coordinator/group"
	"github.com/quorlog/quorlog/internal/coordinator/txn"
	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/kafkaerr"
	"github.com/quorlog/quorlog/internal/partition"
	"github.com/quorlog/quorlog/internal/raft"
)

// coordinatorHold is how long a client waits here for a coordinator to be made
// or elected, since most would pause for longer before they asked again.
const coordinatorHold = 2 * time.Second

var errNoCoordinator = kafkaerr.New(kerr.CoordinatorNotAvailable, "the coordinator has no leader: check that a majority of the nodes is up")

// coordinators are this node's replicas of the coordinators. They are made on first use, since the engine opens replicas as it starts.
type coordinators struct {
	groups       *group.Node
	transactions *txn.Node
}

func (s *Service) groups() *group.Node {
	if s.coordinators.groups == nil {
		s.coordinators.groups = group.NewNode(s.engine, s.controller, group.Options{MaxBytes: s.memory.Groups})
		s.transactions().WatchGroups(s.coordinators.groups)
	}
	return s.coordinators.groups
}

func (s *Service) transactions() *txn.Node {
	if s.coordinators.transactions == nil {
		s.coordinators.transactions = txn.NewNode(s.engine, s.controller, txn.Participants{
			Partition: func(id raft.GroupID) *partition.Partition { return s.partitions[id] },
			Groups:    func(string) *group.Node { return s.groups() },
		}, txn.Options{MaxBytes: s.memory.Transactions, ProducerBytes: s.memory.Producers})
	}
	return s.coordinators.transactions
}

// openCoordinator reports whether the replica is a coordinator's, and if so gives it its machine.
func (s *Service) openCoordinator(r *engine.Replica) bool {
	return s.transactions().Open(r) != nil || s.groups().Open(r) != nil
}

// WithGroups has the engine's goroutine call f, after all that was posted
// before. It reports false, and f is never called, if the node has stopped.
func (s *Service) WithGroups(f func(*group.Node)) bool {
	return s.host.Post(func() { f(s.groups()) })
}

// WithTransactions is as WithGroups.
func (s *Service) WithTransactions(f func(*txn.Node)) bool {
	return s.host.Post(func() { f(s.transactions()) })
}

// AbortTransaction is an operator's order to abort the transaction that a producer has open in a partition.
func (s *Service) AbortTransaction(ref PartitionRef, producer txn.Producer) (refusal *kerr.Error, err error) {
	err = s.call(func(finish func()) {
		s.whenReadable(ref, func() {
			var p *partition.Partition
			if p, refusal = s.lead(ref, -1); refusal != nil {
				finish()
				return
			}
			s.transactions().Abort(p, producer, func(err *kerr.Error) {
				refusal = err
				finish()
			})
		})
	})
	return refusal, err
}

// A Coordinator is the broker that serves a group or a transactional id.
type Coordinator struct {
	Broker
	Err *kerr.Error
}

// FindCoordinators returns each key's coordinator, which it creates if need be.
func (s *Service) FindCoordinators(_ context.Context, set *coordinator.Set, keys []string) ([]Coordinator, error) {
	found, byName := make([]Coordinator, len(keys)), map[string]*Coordinator{}
	var distinct []string
	for _, id := range keys {
		if name := set.NameOf(id); byName[name] == nil {
			byName[name], distinct = new(Coordinator), append(distinct, id)
		}
	}
	err := s.call(func(finish func()) {
		forEach(len(distinct), func(i int, done func()) {
			s.findCoordinator(set, distinct[i], byName[set.NameOf(distinct[i])], done)
		}, finish)
	})
	for i, id := range keys {
		found[i] = *byName[set.NameOf(id)]
	}
	return found, err
}

func (s *Service) findCoordinator(set *coordinator.Set, id string, found *Coordinator, done func()) {
	*found = Coordinator{Broker: Broker{ID: -1}, Err: errNoCoordinator}
	deadline := s.engine.Now() + coordinatorHold
	set.Create(s.engine, id, coordinatorHold, func(error) {
		s.when(func() bool {
			record, exists := s.engine.Directory().Group(set.NameOf(id))
			if broker, live := s.broker(s.engine.Leadership(record.ID).Leader); exists && live {
				*found = Coordinator{Broker: broker}
			}
			return found.Err == nil
		}, deadline-s.engine.Now(), done)
	})
}
