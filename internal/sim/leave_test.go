package sim_test

import (
	"slices"
	"testing"
	"time"

	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/sim"
)

func (s *script) wantUpAfter(wait time.Duration, want ...raft.NodeID) {
	s.RunFor(wait)
	var up []raft.NodeID
	for _, n := range s.Nodes() {
		if n.Up() {
			up = append(up, n.ID)
		}
	}
	s.want("the nodes that are up", up, want)
}

func TestLeavingNodeServesUntilTheOneThatIsDownHasCaughtUp(t *testing.T) {
	for _, comesBack := range []func(*sim.Node){(*sim.Node).Kill, (*sim.Node).Wipe} {
		tend(t, three, func(s *script) {
			writers := s.keepWriting(anonymous, s.CreatePartition("led", 3, 2, 1), s.CreatePartition("followed", 2, 3, 1))
			comesBack(s.Node(1))
			s.Node(3).Leave()
			s.wantUpAfter(8*time.Second, 2, 3)
			s.Node(1).Start()
			s.Await("the node to stop", 10*time.Second, func() bool { return !s.Node(3).Up() })
			s.wantUpAfter(time.Second, 1, 2)
			s.wantAllKept(writers)
			for _, w := range writers {
				s.want("whether a write stalled", w.longestStall > 200*time.Millisecond, false)
			}
		})
	}
}

func TestLeavingNodeDoesNotCountOnOneThatIsBehind(t *testing.T) {
	tend(t, three, func(s *script) {
		s.keepWriting(anonymous, s.CreatePartition("story", 2, 3, 1))
		s.Node(1).StallDisk(true)
		s.RunFor(12 * time.Second)
		s.Node(3).Leave()
		s.wantUpAfter(8*time.Second, 1, 2, 3)
		s.Node(1).StallDisk(false)
		s.wantUpAfter(2*time.Second, 1, 2)
	})
}

func TestOfTwoNodesThatLeaveTogetherOneWaitsForTheOthersReturn(t *testing.T) {
	for _, apart := range []time.Duration{0, 199 * time.Millisecond, 200 * time.Millisecond, 250 * time.Millisecond} {
		tend(t, three, func(s *script) {
			s.CreatePartition("story", 1, 2, 3)
			s.Node(2).Leave()
			s.RunFor(apart)
			s.Node(3).Leave()
			s.RunFor(7 * time.Second)
			gone, held := s.Node(2), s.Node(3)
			if gone.Up() {
				gone, held = held, gone
			}
			s.wantUpAfter(0, 1, held.ID)
			gone.Start()
			s.wantUpAfter(3*time.Second, 1, gone.ID)
		})
	}
}

func TestAWholeClusterCanLeave(t *testing.T) {
	for _, apart := range []time.Duration{0, time.Second} {
		tend(t, sim.Config{Nodes: 5}, func(s *script) {
			s.createTopic("story", 5, 3)
			for _, n := range slices.Backward(s.Nodes()) {
				n.Leave()
				s.RunFor(apart)
			}
			s.wantUpAfter(6 * time.Second)
		})
	}
}

func TestLeavingNodeDoesNotWaitInVain(t *testing.T) {
	tend(t, three, func(s *script) {
		s.CreatePartition("one", 3)
		s.CreatePartition("two", 3, 2)
		s.Node(3).Leave()
		s.wantUpAfter(time.Second, 1, 2)
	})
	tend(t, sim.Config{Nodes: 5}, func(s *script) {
		for _, n := range s.Nodes()[:3] {
			n.Kill()
		}
		s.RunFor(time.Second)
		s.Node(5).Leave()
		s.wantUpAfter(time.Second, 4)
	})
}

func TestLeavingNodeWaitsOutAShortLossOfTheOtherThatIsUp(t *testing.T) {
	for _, interrupt := range []func(*script){
		func(s *script) { s.Node(2).Pause(true); s.RunFor(2 * time.Second); s.Node(2).Pause(false) },
		func(s *script) { s.Node(2).Kill(); s.RunFor(2 * time.Second); s.Node(2).Start() },
		func(s *script) { s.Isolate(3); s.RunFor(2 * time.Second); s.Heal() },
		func(s *script) { s.Node(3).Pause(true); s.RunFor(20 * time.Second); s.Node(3).Pause(false) },
	} {
		tend(t, three, func(s *script) {
			s.CreatePartition("story", 3, 2, 1)
			s.Node(1).Kill()
			s.Node(3).Leave()
			s.wantUpAfter(2*time.Second, 2, 3)
			interrupt(s)
			s.wantUpAfter(8*time.Second, 2, 3)
			s.Node(2).Kill()
			s.wantUpAfter(12 * time.Second)
		})
	}
}

func TestOfFiveReplicasThatLeaveTogetherAMajorityStays(t *testing.T) {
	tend(t, sim.Config{Nodes: 5}, func(s *script) {
		s.CreatePartition("story", 5, 4, 3, 2, 1)
		for _, n := range s.Nodes()[1:] {
			n.Leave()
		}
		s.wantUpAfter(8*time.Second, 1, 2, 3)
	})
}
