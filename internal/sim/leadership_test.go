package sim_test

import (
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/sim"
)

func TestKilledLeaderIsReplacedInTensOfMilliseconds(t *testing.T) {
	playOften(t, three, func(s *script) {
		s.RunFor(5 * time.Second)
		s.want("whether the group is quiet", s.raft(2).IsQuiet(), true)
		killed := s.Now()
		s.Node(1).Kill()
		s.write(s.AwaitLeader(s.group).ID, anonymous)
		if took := s.Now() - killed; took > 80*time.Millisecond {
			t.Fatalf("the first write took %v", took)
		}
	})
}

func TestLeadersAreSpreadEvenlyAndKnownEverywhere(t *testing.T) {
	playOften(t, sim.Config{Nodes: 4}, func(s *script) {
		var groups []raft.GroupID
		s.Node(2).CreateTopic(s.NewTopic("wide", 12, -1), func(created []raft.GroupID, _ error) { groups = created })
		s.RunFor(time.Second)
		for _, n := range s.Nodes() {
			leads := map[raft.NodeID]int{}
			for _, group := range groups {
				known := n.Engine().Leadership(group)
				s.want("the replicas in sync", len(known.InSync), 3)
				leads[known.Leader]++
			}
			s.want("the leaders", leads, map[raft.NodeID]int{1: 3, 2: 3, 3: 3, 4: 3})
		}
	})
}

func TestInSyncListLeavesOutAStalledFollower(t *testing.T) {
	play(t, 1, three, func(s *script) {
		inSync := func() []raft.NodeID {
			return slices.Sorted(slices.Values(s.Node(2).Engine().Leadership(s.group).InSync))
		}
		s.Node(3).StallDisk(true)
		for range 15 {
			s.write(1, anonymous)
			s.RunFor(time.Second)
		}
		s.want("the replicas in sync", inSync(), []int{1, 2})
		s.Node(3).StallDisk(false)
		s.RunFor(time.Second)
		s.want("the replicas in sync", inSync(), []int{1, 2, 3})
		s.want("the term", s.raft(1).Term(), 1)
	})
}

func TestLeaderWithAHungDiskGivesWay(t *testing.T) {
	playOften(t, three, func(s *script) {
		s.Node(1).StallDisk(true)
		s.write(1, anonymous)
		s.RunFor(3 * time.Second)
		s.want("the leader after a short stall", s.Leader(s.group).ID, 1)
		s.write(s.AwaitLeader(s.group, 2, 3).ID, anonymous)
		s.Node(1).StallDisk(false)
		s.wantIdentical()
	})
}

func TestShutdownHandsOverWithNoWriteInDoubt(t *testing.T) {
	playOften(t, three, func(s *script) {
		var attempts []*sim.Attempt
		for range 20 {
			attempts = append(attempts, s.send(1, anonymous))
		}
		asked := s.Now()
		s.Node(1).Shutdown()
		s.AwaitLeader(s.group, 2, 3)
		if took := s.Now() - asked; took > 30*time.Millisecond {
			t.Fatalf("the hand-over took %v", took)
		}
		for _, a := range attempts {
			s.want("a write's error", s.outcome(a), (*kerr.Error)(nil))
		}
	})
}
