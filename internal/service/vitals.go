package service

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/operator"
	"github.com/quorlog/quorlog/internal/raft"
)

// catchUpTimeout leaves room in the second that Kubernetes gives a probe.
const catchUpTimeout = 500 * time.Millisecond

// Vitals are how a node stands, and how the cluster looks from it.
type Vitals struct {
	Topics, Partitions int
	// These three count coordinators too. One that is Leaderless is not counted as UnderReplicated.
	Leaderless, UnderReplicated, Moving int
	// Nodes counts them by state.
	Nodes         map[string]int
	HasController bool

	// Behind counts this node's replicas that are not known to be in sync, but for those that are being moved here.
	Behind, Damaged  int
	DiskFull, Fenced bool
	// DiskBytes is zero if the disk does not say.
	DiskBytes, FreeBytes int64
	Uptime               time.Duration
}

// Vitals asks no other node.
func (s *Service) Vitals() (v Vitals, err error) {
	err = s.look(func() {
		e, stats, space := s.engine, s.engine.Stats(), s.engine.Space()
		self, _ := e.Directory().Node(e.Self().Node)
		v = Vitals{
			Nodes:         map[string]int{operator.Up: 0, operator.Down: 0, operator.Fenced: 0, operator.Lost: 0},
			HasController: e.Leadership(engine.DirectoryGroup).Leader != 0,
			Damaged:       stats.Damaged, DiskFull: stats.DiskFull, Fenced: self.Fenced,
			DiskBytes: space.TotalBytes, FreeBytes: space.FreeBytes, Uptime: e.Now(),
		}
		for _, n := range e.Directory().Nodes {
			_, up := e.Node(n.Node)
			v.Nodes[stateOf(n.NodeState, up)]++
		}
		for _, topic := range s.controller.Topics() {
			v.Topics, v.Partitions = v.Topics+1, v.Partitions+len(topic.Groups)
		}
		for _, g := range e.Directory().Groups {
			known := e.Leadership(g.ID)
			if known.Leader == 0 {
				v.Leaderless++
			} else if underReplicated(g, known) {
				v.UnderReplicated++
			}
			if g.Move != nil {
				v.Moving++
			}
			if slices.Contains(g.Voters, self.Node) && !slices.Contains(g.Joining(), self.Node) && !s.inSync(g.ID, known) {
				v.Behind++
			}
		}
	})
	return v, err
}

func underReplicated(g engine.GroupRecord, known engine.Leadership) bool {
	return len(known.InSync) < len(g.Voters)
}

// inSync wants an entry of the leader's term here, since a new leader lists every voter that is up until it learns better.
func (s *Service) inSync(group raft.GroupID, known engine.Leadership) bool {
	r := s.engine.Replica(group)
	if r == nil || r.Err() != nil || !slices.Contains(known.InSync, s.engine.Self().Node) {
		return false
	}
	log := r.Raft().Log()
	return log.TermAt(log.Last) >= known.Term
}

// CaughtUp returns nil if this node does its share for every group, so that another may be stopped.
// Its error names no topic, and so may be shown to anyone.
func (s *Service) CaughtUp(ctx context.Context) error {
	err := s.host.Call(ctx, func(done func(error)) {
		switch {
		case s.engine.Stopping():
			done(errors.New("the node is stopping"))
		case !s.engine.Ready():
			done(errors.New("the node has not joined its cluster"))
		default:
			s.engine.Replica(engine.DirectoryGroup).Barrier(catchUpTimeout, func(err error) {
				if err != nil {
					err = errors.New("the node has not caught up with the controller: check that a majority of the nodes is up")
				}
				done(err)
			})
		}
	})
	if err != nil {
		return err
	}
	switch v, err := s.Vitals(); {
	case err != nil:
		return err
	case v.Behind > 0:
		return fmt.Errorf("%d of the node's replicas are behind, or have no leader", v.Behind)
	case v.Damaged > 0:
		return fmt.Errorf("%d of the node's replicas are damaged", v.Damaged)
	case v.Fenced:
		return errors.New("the node is still fenced")
	default:
		return nil
	}
}
