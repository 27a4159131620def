package sim_test

import (
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/controller"
	"github.com/quorlog/quorlog/internal/diagnose"
	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/sim"
)

func (s *script) restart(n *sim.Node) {
	n.Shutdown()
	s.Await("the node to stop", 6*time.Second, func() bool { return !n.Up() })
	s.RunFor(500 * time.Millisecond)
	s.start(n)
}

func TestClusterGrowsFromOneNodeToThreeToEight(t *testing.T) {
	tend(t, sim.Config{Nodes: 8, Founders: 1, Racks: 3}, func(s *script) {
		groups := append(s.createTopic("default", 23, -1), s.createCoordinator("readers"))
		single, pinned := s.createTopic("single", 1, 1)[0], s.CreatePartition("pinned", 1)
		writers := s.keepWriting(anonymous, groups[0])

		s.ListFounders(3)
		s.restart(s.Node(1))
		s.start(s.Nodes()[1:3]...)
		for _, group := range groups {
			s.awaitVoters(group, 10*time.Second, 1, 2, 3)
		}
		s.AwaitSettled()
		before := s.Reached["replica balanced"]

		s.start(s.Nodes()[3:]...)
		s.AwaitSettled()
		s.CheckLevel()
		taken := 0
		for _, n := range s.status().Nodes {
			if n.Leaders < 2 || n.Leaders > 4 {
				t.Errorf("node %d leads %d of 26 groups", n.Node, n.Leaders)
			}
			if n.Node > 3 {
				taken += n.Replicas
			}
		}
		if moves := s.Reached["replica balanced"] - before; moves > taken*11/10 {
			t.Errorf("%d moves gave the new nodes %d replicas", moves, taken)
		}
		s.want("the replicas of a topic that asked for one", len(s.record(single).Voters), 1)
		s.want("the replicas that were assigned", s.record(pinned).Voters, []raft.NodeID{1})
		s.wantAllKept(writers)
	})
}

func TestRollingRestartFailsNoWriteAndLeadersReturn(t *testing.T) {
	tend(t, three, func(s *script) {
		groups := s.createTopic("story", 6, -1)
		writers := s.keepWriting(bulky, groups...)
		for _, n := range slices.Concat(s.Nodes(), s.Nodes()) {
			s.restart(n)
		}
		s.RunFor(7 * time.Second)
		s.wantAllKept(writers)
		for _, w := range writers {
			if w.failures > 0 || w.longestStall > 100*time.Millisecond {
				t.Errorf("group %d: %d writes failed, and one stalled for %v", w.group, w.failures, w.longestStall)
			}
			s.want("the leader", s.Leader(w.group).ID, s.record(w.group).Voters[0])
			s.want("the changes of plan", s.record(w.group).Revision, 0)
		}
	})
}

func TestStoppingNodeWaitsForTheOthersToBeInSync(t *testing.T) {
	tend(t, three, func(s *script) {
		writers := s.keepWriting(anonymous, s.CreatePartition("story", 1, 2, 3))
		s.Node(3).Kill()
		s.RunFor(time.Second)
		s.Node(3).Start()
		s.Node(3).StallDisk(true)
		s.RunFor(time.Second)
		s.Node(2).Shutdown()
		s.RunFor(2 * time.Second)
		s.Node(3).StallDisk(false)
		s.Await("the node to stop", time.Second, func() bool { return !s.Node(2).Up() })
		s.wantAllKept(writers)
		s.want("whether a write stalled", writers[0].longestStall > 100*time.Millisecond, false)
	})
}

func TestNodeIsDrainedResumedAndRemoved(t *testing.T) {
	tend(t, sim.Config{Nodes: 4}, func(s *script) {
		writers := s.keepWriting(anonymous, s.createTopic("story", 8, 3)[0], s.CreatePartition("pinned", 4))
		drain := func() {
			s.operate(controller.Request{Drain: &controller.Drain{Node: 4}})
			s.eventually("the drain", 10*time.Second, func() bool { return s.status().Nodes[3].Replicas == 0 })
		}
		drain()
		s.awaitVoters(engine.DirectoryGroup, time.Second, 1, 2, 3)
		s.operate(controller.Request{Drain: &controller.Drain{Node: 4, Resume: true}})
		s.AwaitSettled()
		s.want("its replicas", s.status().Nodes[3].Replicas, 6)
		s.want("whether it can be removed", s.removeNode(1, 4) == nil, false)
		drain()
		s.want("the removal's error", s.removeNode(1, 4), nil)
		s.Await("the node to stop", 10*time.Second, func() bool { return !s.Node(4).Up() })
		s.want("the warnings", s.Warnings, []string{})
		s.wantAllKept(writers)
		for _, incident := range s.Explain(diagnose.ExplainOptions{Since: time.Hour}).Incidents {
			s.want("whether the removal passes for a crash", incident.Cause == diagnose.ProcessCrashed || incident.Cause == diagnose.UnknownCause, false)
		}

		status := s.status()
		s.want("the nodes", len(status.Nodes), 3)
		for _, m := range status.Quorum.Members {
			s.want("whether a member votes and has the log", m.Voter && m.InSync && m.Match == status.Quorum.Commit, true)
		}
		s.want("the members", len(status.Quorum.Members), 3)
	})
}

func TestDrainWithNowhereToGoMovesOnlyLeaders(t *testing.T) {
	tend(t, three, func(s *script) {
		s.createTopic("story", 3, 3)
		s.operate(controller.Request{Drain: &controller.Drain{Node: 2}})
		s.RunFor(7 * time.Second)
		n := s.status().Nodes[1]
		s.want("its leaders, replicas, stranded", []int{n.Leaders, n.Replicas, n.Stranded}, []int{0, 3, 3})
	})
}

func TestReassignmentShowsProgressAndCanBeCancelled(t *testing.T) {
	tend(t, slowCopies(4), func(s *script) {
		group := s.fillPartition("story")
		move, cancel := controller.Reassignment{Group: group, Replicas: []int32{4, 2, 3}}, controller.Reassignment{Group: group, Cancel: true}
		s.want("the error", s.operate(controller.Request{Reassign: []controller.Reassignment{cancel}}).Errs[0].Message, kerr.NoReassignmentInProgress.Message)
		s.reassign(move)
		s.RunFor(5 * time.Second)
		m := s.status().Moves[0]
		s.want("the move", []any{m.Topic, m.Replicas, m.Adding, m.Removing}, "[story [4 2 3 1] [4] [1]]")
		if m.Percent < 20 || m.Percent > 70 || m.Bytes < 300<<10 {
			t.Fatalf("half way, %d%% of %d bytes are copied", m.Percent, m.Bytes)
		}
		s.reassign(cancel)
		s.awaitVoters(group, time.Second, 1, 2, 3)
		s.want("the moves", len(s.status().Moves), 0)

		s.reassign(move)
		s.AwaitSettled()
		s.want("the voters and the leader", []any{s.record(group).Voters, s.Leader(group).ID}, "[[4 2 3] 4]")
	})
}

func TestPreferredLeaderIsElectedOnRequestThroughAnyNode(t *testing.T) {
	tend(t, sim.Config{Nodes: 4}, func(s *script) {
		group := s.CreatePartition("story", 1, 2, 3)
		s.restart(s.Node(1))
		s.RunFor(time.Second)
		s.want("whether it leads already", s.Leader(group).ID == 1, false)
		s.Node(4).Do(func(e *engine.Engine) { e.PreferLeader(group) })
		s.RunFor(50 * time.Millisecond)
		s.want("the leader", s.Leader(group).ID, 1)
	})
}

func TestStoppingNodeDoesNotWaitForAReplicaThatHasNoRoomToCatchUp(t *testing.T) {
	for _, stopped := range []raft.NodeID{1, 2} {
		tend(t, smallDisks(3), func(s *script) {
			s.keepWriting(bulky, s.fillPartition("story"))
			for _, node := range []raft.NodeID{3, 2, 1} {
				s.Node(node).Fill(60 << 10)
				s.RunFor(3 * time.Second)
			}
			s.RunFor(10 * time.Second)
			s.Node(stopped).Shutdown()
			s.Await("the node to stop", time.Second, func() bool { return !s.Node(stopped).Up() })
		})
	}
}
