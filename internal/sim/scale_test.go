package sim_test

import (
	"runtime"
	"testing"
	"time"
	"weak"

	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/sim"
)

func TestGroupsQueueForSnapshotsAtAConstantCostEach(t *testing.T) {
	const count = 200
	play(t, 1, sim.Config{Nodes: 1}, func(s *script) {
		var groups []raft.GroupID
		s.Node(1).CreateTopic(s.NewTopic("many", count, 1), func(created []raft.GroupID, _ error) { groups = created })
		s.RunFor(2 * time.Second)
		turns, saved := 0, 0
		s.Node(1).Do(func(e *engine.Engine) {
			for _, group := range groups {
				r := e.Replica(group)
				r.Changed = func() { turns++ }
				r.Snapshot(func(error) { saved++ })
			}
		})
		s.Await("the snapshots", 10*time.Second, func() bool { return saved == count })
		if turns > 10*count {
			t.Fatalf("%d groups took %d turns", count, turns)
		}
	})
}

func TestDeletedGroupIsNotKeptInMemory(t *testing.T) {
	play(t, 1, three, func(s *script) {
		s.write(1, anonymous)
		replica := weak.Make(s.Node(1).Replica(s.group))
		s.deleteGroup()
		s.RunFor(5 * time.Second)
		runtime.GC()
		s.want("whether the replica is still held", replica.Value() != nil, false)
	})
}

func TestIdleGroupsCostNoSteps(t *testing.T) {
	idleSteps := func(partitions int) (steps int) {
		play(t, 1, three, func(s *script) {
			s.Node(1).CreateTopic(s.NewTopic("many", partitions, 3), func([]raft.GroupID, error) {})
			s.RunFor(5 * time.Second)
			s.want("the quiet replicas", s.Node(2).Engine().Stats().Quiet, partitions+2)
			s.Node(3).Kill()
			s.RunFor(5 * time.Second)
			s.want("the quiet replicas with a node down", s.Node(2).Engine().Stats().Quiet, partitions+2)
			before := s.Steps
			s.RunFor(time.Minute)
			steps = s.Steps - before
		})
		return steps
	}
	if few, many := idleSteps(1), idleSteps(200); many > few*11/10 {
		t.Fatalf("an idle minute takes %d steps with 200 groups, and %d with one", many, few)
	}
}
