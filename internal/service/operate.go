package service

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/controller"
	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/kafkaerr"
	"github.com/quorlog/quorlog/internal/raft"
)

const (
	statusTimeout   = 3 * time.Second
	electionTimeout = 5 * time.Second
)

// operate runs f on the engine's goroutine, and returns what it finishes with.
func (s *Service) operate(f func(finish func(*kerr.Error))) (result *kerr.Error) {
	err := s.call(func(finish func()) {
		f(func(err *kerr.Error) {
			result = err
			finish()
		})
	})
	if err != nil {
		return unanswered(err)
	}
	return result
}

// Status describes the nodes, the controller's quorum and the moves under way.
// If the controller does not answer, this node's own view comes with the error.
func (s *Service) Status(ctx context.Context) (status controller.Status, err *kerr.Error) {
	err = s.operate(func(finish func(*kerr.Error)) {
		s.ask(controller.Request{Status: true}, min(adminTimeout(ctx), statusTimeout), func(reply controller.Reply, err error) {
			if reply.Status == nil {
				status = s.controller.Status()
				finish(unanswered(err))
				return
			}
			status = *reply.Status
			finish(nil)
		})
	})
	return status, err
}

// Drain starts to move a node's leaderships and replicas away. Status shows the progress.
func (s *Service) Drain(ctx context.Context, node int32) *kerr.Error {
	return s.order(ctx, controller.Request{Drain: &controller.Drain{Node: raft.NodeID(node)}})
}

// Resume ends a drain. The balancer then fills the node again.
func (s *Service) Resume(ctx context.Context, node int32) *kerr.Error {
	return s.order(ctx, controller.Request{Drain: &controller.Drain{Node: raft.NodeID(node), Resume: true}})
}

// order asks the controller for a change that has one outcome.
func (s *Service) order(ctx context.Context, request controller.Request) *kerr.Error {
	return s.operate(func(finish func(*kerr.Error)) {
		s.ask(request, adminTimeout(ctx), func(reply controller.Reply, err error) {
			if len(reply.Errs) == 0 {
				finish(unanswered(err))
			} else {
				finish(reply.Errs[0])
			}
		})
	})
}

// RemoveNode takes a node that holds no replica out of the cluster for good.
// If it is running, it then stops. To remove it again is no error.
func (s *Service) RemoveNode(ctx context.Context, id int32) *kerr.Error {
	node := raft.NodeID(id)
	return s.operate(func(finish func(*kerr.Error)) {
		s.engine.RemoveNode(node, adminTimeout(ctx), func(err error) {
			var refusal engine.Refusal
			removed := slices.ContainsFunc(s.engine.Directory().Removed, func(m raft.Member) bool { return m.Node == node })
			switch {
			case errors.As(err, &refusal):
				finish(kafkaerr.New(kerr.InvalidRequest, "%v", refusal))
			case err != nil:
				finish(unanswered(err))
			case !removed && node != s.engine.Self().Node:
				finish(kafkaerr.New(kerr.BrokerIDNotRegistered, "node %d is not in the cluster", id))
			default:
				finish(nil)
			}
		})
	})
}

// A Reassignment pins a partition to some brokers, the preferred leader first.
type Reassignment struct {
	PartitionRef
	// Replicas is nil to cancel the move that is under way.
	Replicas []int32
	// KeepCount refuses to change the number of replicas.
	KeepCount bool
	// Unpin instead gives the partition back to the balancer.
	Unpin bool

	Err *kerr.Error
}

// Reassign records the moves, and fills in each Err unless it returns one for all. Status shows the progress.
func (s *Service) Reassign(ctx context.Context, reassignments []Reassignment) *kerr.Error {
	return s.operate(func(finish func(*kerr.Error)) {
		s.engine.SyncDirectory(adminTimeout(ctx), func(err error) {
			if err != nil {
				finish(unanswered(err))
				return
			}
			var request controller.Request
			var asked []*Reassignment
			for i := range reassignments {
				r := &reassignments[i]
				found, err := s.locate(r.PartitionRef)
				if r.Err = err; err == nil {
					asked = append(asked, r)
					request.Reassign = append(request.Reassign, controller.Reassignment{Group: found.group, Replicas: r.Replicas, KeepCount: r.KeepCount, Cancel: r.Replicas == nil, Unpin: r.Unpin})
				}
			}
			s.ask(request, adminTimeout(ctx), func(reply controller.Reply, err error) {
				if len(reply.Errs) != len(asked) {
					finish(unanswered(err))
					return
				}
				for i, r := range asked {
					r.Err = reply.Errs[i]
				}
				finish(nil)
			})
		})
	})
}

// An Election is the outcome of handing a partition to its preferred leader.
type Election struct {
	PartitionRef
	Err *kerr.Error
}

// ElectPreferred hands partitions to their first replicas, and waits until those
// lead. With nil it takes every partition, and leaves out those that need no election.
func (s *Service) ElectPreferred(ctx context.Context, refs []PartitionRef) (elections []Election, err *kerr.Error) {
	err = s.operate(func(finish func(*kerr.Error)) {
		// Elections need no controller, so without one this node's copy must do.
		s.engine.SyncDirectory(min(adminTimeout(ctx), lookupTimeout), func(error) {
			if refs == nil {
				refs = s.misledPartitions()
			}
			elections = make([]Election, len(refs))
			var pending []*Election
			for i, ref := range refs {
				if elections[i] = (Election{PartitionRef: ref, Err: s.checkElection(ref)}); elections[i].Err == nil {
					pending = append(pending, &elections[i])
				}
			}
			s.elect(pending, s.engine.Now()+min(adminTimeout(ctx), electionTimeout), func() { finish(nil) })
		})
	})
	return elections, err
}

func (s *Service) misledPartitions() (refs []PartitionRef) {
	for _, topic := range s.controller.Topics() {
		for i, group := range topic.Groups {
			if s.engine.Leadership(group).Leader != s.engine.Directory().Groups[group].Voters[0] {
				refs = append(refs, PartitionRef{Topic: TopicRef{Name: topic.Name}, Partition: int32(i)})
			}
		}
	}
	return refs
}

func (s *Service) checkElection(ref PartitionRef) *kerr.Error {
	found, err := s.locate(ref)
	if err != nil {
		return err
	}
	known := s.engine.Leadership(found.group)
	switch first, _ := s.engine.Directory().Node(s.engine.Directory().Groups[found.group].Voters[0]); {
	case known.Leader == first.Node:
		return kerr.ElectionNotNeeded
	case !first.InService() || !slices.Contains(known.InSync, first.Node):
		return kafkaerr.New(kerr.PreferredLeaderNotAvailable, "broker %d is down, draining or not in sync", first.Node)
	default:
		return nil
	}
}

// elect asks again at each heartbeat, since a request may be lost.
func (s *Service) elect(pending []*Election, deadline raft.Time, done func()) {
	pending = slices.DeleteFunc(pending, func(e *Election) bool { return s.checkElection(e.PartitionRef) == kerr.ElectionNotNeeded })
	if len(pending) == 0 || s.engine.Now() >= deadline || s.engine.Err() != nil {
		for _, e := range pending {
			e.Err = kafkaerr.New(kerr.PreferredLeaderNotAvailable, "the preferred leader did not take over in time")
		}
		done()
		return
	}
	for _, e := range pending {
		if found, err := s.locate(e.PartitionRef); err == nil {
			s.engine.PreferLeader(found.group)
		}
	}
	s.when(func() bool { return false }, s.engine.Timing().Heartbeat, func() { s.elect(pending, deadline, done) })
}
