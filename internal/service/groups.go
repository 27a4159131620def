package service

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/coordinator/group"
	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/kafkaerr"
)

// coordinatorHold is how long a client waits here for a coordinator to be made
// or elected, since most would pause for longer before they asked again.
const coordinatorHold = 2 * time.Second

var errNoCoordinator = kafkaerr.New(kerr.CoordinatorNotAvailable, "the group's coordinator has no leader: check that a majority of the nodes is up")

// coordinators are this node's replicas of the group coordinators.
type coordinators struct{ groups *group.Node }

func (s *Service) groups() *group.Node {
	if s.coordinators.groups == nil {
		s.coordinators.groups = group.NewNode(s.engine, s.controller, group.Options{})
	}
	return s.coordinators.groups
}

// openCoordinator reports whether the replica is a coordinator's, and if so gives it its machine.
func (s *Service) openCoordinator(r *engine.Replica) bool { return s.groups().Open(r) != nil }

// WithGroups has the engine's goroutine call f, after all that was posted
// before. It reports false, and f is never called, if the node has stopped.
func (s *Service) WithGroups(f func(*group.Node)) bool {
	return s.host.Post(func() { f(s.groups()) })
}

// A Coordinator is the broker that serves a group.
type Coordinator struct {
	Broker
	Err *kerr.Error
}

// FindCoordinators returns each group's coordinator, which it creates if need be.
func (s *Service) FindCoordinators(_ context.Context, groups []string) ([]Coordinator, error) {
	found, byName := make([]Coordinator, len(groups)), map[string]*Coordinator{}
	var distinct []string
	for _, id := range groups {
		if name := group.CoordinatorOf(id); byName[name] == nil {
			byName[name], distinct = new(Coordinator), append(distinct, id)
		}
	}
	err := s.call(func(finish func()) {
		forEach(len(distinct), func(i int, done func()) {
			s.findCoordinator(distinct[i], byName[group.CoordinatorOf(distinct[i])], done)
		}, finish)
	})
	for i, id := range groups {
		found[i] = *byName[group.CoordinatorOf(id)]
	}
	return found, err
}

func (s *Service) findCoordinator(id string, found *Coordinator, done func()) {
	*found = Coordinator{Broker: Broker{ID: -1, Port: -1}, Err: errNoCoordinator}
	deadline := s.engine.Now() + coordinatorHold
	s.groups().Create(id, coordinatorHold, func(error) {
		s.when(func() bool {
			record, exists := s.engine.Directory().Group(group.CoordinatorOf(id))
			if broker, live := s.broker(s.engine.Leadership(record.ID).Leader); exists && live {
				*found = Coordinator{Broker: broker}
			}
			return found.Err == nil
		}, deadline-s.engine.Now(), done)
	})
}
