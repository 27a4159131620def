package sim_test

import (
	"testing"
	"time"

	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/sim"
)

func TestNodesFoundOneClusterThroughACrashAtAnyOperation(t *testing.T) {
	for _, victim := range []raft.NodeID{1, 2} {
		for operation, crashed := 1, true; crashed; operation++ {
			w := sim.NewWorld(uint64(operation), three)
			w.Node(victim).CutPowerAt(operation)
			w.StartAll()
			crashed = !w.Node(victim).Disarm()
			w.CreatePartition("first", 1, 2, 3)
			for _, n := range w.Nodes() {
				if got, want := n.Engine().Cluster(), w.Node(1).Engine().Cluster(); got != want {
					t.Fatalf("operation %d: node %d is in cluster %x, and node 1 in %x", operation, n.ID, got, want)
				}
			}
		}
	}
}

func TestEmptyNodesWaitForEveryListedPeer(t *testing.T) {
	w := sim.NewWorld(1, three)
	w.Node(1).Start()
	w.Node(2).Start()
	w.RunFor(time.Minute)
	if id := w.Node(1).Engine().Cluster(); id != 0 {
		t.Fatalf("two of three founded cluster %x", id)
	}
}

func TestEmptiedMajorityDoesNotFoundASecondCluster(t *testing.T) {
	play(t, 1, three, func(s *script) {
		cluster := s.Node(3).Engine().Cluster()
		s.Node(1).Wipe()
		s.Node(2).Wipe()
		s.Node(1).Start()
		s.Node(2).Start()
		s.RunFor(time.Minute)
		s.want("node 1's cluster", s.Node(1).Engine().Cluster(), cluster)
		s.want("whether anyone leads", s.Leader(s.group) != nil, false)
	})
}
