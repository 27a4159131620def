package sim_test

import (
	"slices"
	"testing"
	"time"

	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/sim"
)

const manyPartitions = 200

// overload creates many partitions, such that a turn that serves them all takes each node so long.
func (s *script) overload(turns ...time.Duration) {
	for i, n := range s.Nodes() {
		n.ReplicaCost = turns[i] / manyPartitions
	}
	s.Node(1).CreateTopic(s.NewTopic("many", manyPartitions, 3), func([]raft.GroupID, error) {})
}

// settled reports whether every node's replicas are quiet, and known to be in sync.
func (s *script) settled() bool {
	return !slices.ContainsFunc(s.Nodes(), func(n *sim.Node) bool {
		e := n.Engine()
		for group := range e.Directory().Groups {
			if len(e.Leadership(group).InSync) < 3 {
				return true
			}
		}
		return e.Stats().Quiet < manyPartitions+2
	})
}

func TestNodesWhoseTurnsOutlastTheElectionTimeoutSettle(t *testing.T) {
	const long = 2 * time.Second
	for name, turns := range map[string][]time.Duration{"every node": {long, long, long}, "one node": {long, 0, 0}} {
		t.Run(name, func(t *testing.T) {
			play(t, 1, three, func(s *script) {
				s.overload(turns...)
				s.Await("the new partitions to settle", 25*long, s.settled)
				s.Node(1).Pause(true)
				s.RunFor(3 * time.Second)
				s.Node(1).Pause(false)
				s.Await("the woken partitions to settle", 15*long, s.settled)
			})
		})
	}
}
