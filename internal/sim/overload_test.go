package sim_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/sim"
)

const (
	manyPartitions = 100
	longTurn       = 2 * time.Second
)

// overload creates many partitions, such that a turn that serves them all takes each node so long.
func (s *script) overload(turns ...time.Duration) {
	for i, n := range s.Nodes() {
		n.ReplicaCost = turns[i] / manyPartitions
	}
	s.Node(1).CreateTopic(s.NewTopic("many", manyPartitions, 3), func([]raft.GroupID, error) {})
}

// settled reports whether the replicas of the nodes that are up are quiet, and known to be the ones in sync.
func (s *script) settled() bool {
	up := slices.DeleteFunc(slices.Clone(s.Nodes()), func(n *sim.Node) bool { return !n.Up() })
	return !slices.ContainsFunc(up, func(n *sim.Node) bool {
		e := n.Engine()
		for group := range e.Directory().Groups {
			if len(e.Leadership(group).InSync) != len(up) {
				return true
			}
		}
		return e.Stats().Quiet < manyPartitions+2
	})
}

// awaitSettled also wants few elections to be undone by the next.
func (s *script) awaitSettled(what string) {
	s.t.Helper()
	elections := s.Reached["election"]
	s.RunFor(longTurn)
	s.Await(what+" to settle", 30*longTurn, s.settled)
	if elections = s.Reached["election"] - elections; elections > manyPartitions*3/2 {
		s.t.Fatalf("%s took %d elections", what, elections)
	}
}

func TestNodesWhoseTurnsOutlastTheElectionTimeoutSettle(t *testing.T) {
	for name, turns := range map[string][]time.Duration{
		"every node":    {longTurn, longTurn, longTurn},
		"one node":      {longTurn, 0, 0},
		"two nodes":     {longTurn, longTurn, 0},
		"unequal nodes": {longTurn * 3 / 2, longTurn / 4, 0},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, 1, three, func(s *script) {
				s.overload(turns...)
				s.awaitSettled("the new partitions")
				s.Node(2).Kill()
				s.awaitSettled("the survivors")
				s.write(s.Leader(s.group).ID, anonymous)
				s.Node(2).Start()
				s.awaitSettled("the restarted node")
			})
		})
	}
}

// stall wakes all of a node's replicas, which takes it a long turn.
func (s *script) stall(node raft.NodeID) {
	s.Node(node).ReplicaCost = 3 * longTurn / manyPartitions
	s.Node(node).Do(func(e *engine.Engine) {
		for _, group := range slices.Sorted(maps.Keys(e.Directory().Groups)) {
			e.Replica(group).Touch()
		}
	})
	s.Node(node).ReplicaCost = 0
}

func playWithManyPartitions(t *testing.T, story func(s *script)) {
	t.Helper()
	play(t, 1, three, func(s *script) {
		s.overload(0, 0, 0)
		s.awaitSettled("the new partitions")
		story(s)
	})
}

func TestALongTurnLosesNoPeer(t *testing.T) {
	playWithManyPartitions(t, func(s *script) {
		woken := s.Reached["quiet group woken"]
		s.stall(1)
		s.RunFor(5 * longTurn)
		s.want("the groups woken", s.Reached["quiet group woken"], woken)
	})
}

func TestPromptMajorityReplacesASlowLeader(t *testing.T) {
	playWithManyPartitions(t, func(s *script) {
		s.write(1, anonymous)
		s.stall(1)
		s.Await("another leader", 1600*time.Millisecond, func() bool { return s.raft(2).Role() == raft.Leader || s.raft(3).Role() == raft.Leader })
	})
}

func TestFailoverDoesNotWaitOutADelay(t *testing.T) {
	for name, c := range map[string]struct {
		slow  raft.NodeID
		rest  time.Duration
		fault func(*sim.Node)
		limit time.Duration
	}{
		"killed beside a follower that was just slow": {2, 0, (*sim.Node).Kill, 100 * time.Millisecond},
		"killed just after it was slow":               {1, 0, (*sim.Node).Kill, 100 * time.Millisecond},
		"silent beside a follower that was just slow": {2, 0, (*sim.Node).CutPower, 1200 * time.Millisecond},
		"silent long after it was slow":               {1, 12 * longTurn, (*sim.Node).CutPower, 1200 * time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) {
			playWithManyPartitions(t, func(s *script) {
				s.stall(c.slow)
				s.RunFor(3*longTurn + time.Second + c.rest)
				c.fault(s.Node(1))
				s.Await("another leader", c.limit, func() bool { return s.Leader(s.group) != nil })
			})
		})
	}
}

func TestBusyGroupsLeaveOthersATurnAtTheWindow(t *testing.T) {
	play(t, 1, sim.Config{Nodes: 3, Limits: engine.Limits{WindowBytes: 2 << 10, BatchBytes: 100}}, func(s *script) {
		var busy []raft.GroupID
		for _, name := range []string{"a", "b", "c"} {
			busy = append(busy, s.CreatePartition(name, 1, 2, 3))
			s.AwaitAgreement(busy[len(busy)-1], 10*time.Second)
		}
		var flood []*sim.Attempt
		for i := range 300 {
			flood = append(flood, s.Node(1).Produce(busy[i%len(busy)], anonymous))
		}
		s.write(1, anonymous)
		if ended := len(slices.DeleteFunc(flood, func(a *sim.Attempt) bool { return !a.Ended })); ended > 50 {
			t.Fatalf("one write waited for %d of other groups", ended)
		}
	})
}

// Node 4 is the last to miss the leader, so it refuses the others' first pre-votes, and its own log is too short to win.
func TestPromptMajorityElectsWithoutASlowVoter(t *testing.T) {
	playOften(t, sim.Config{Nodes: 5}, func(s *script) {
		s.Node(1).CreateTopic(s.NewTopic("many", manyPartitions, 5), func([]raft.GroupID, error) {})
		s.awaitSettled("the new partitions")
		s.stall(5)
		s.RunFor(longTurn)
		s.Cut(1, 4)
		s.write(1, anonymous)
		s.Node(1).Kill()
		s.Await("another leader", 1600*time.Millisecond, func() bool { return s.Leader(s.group) != nil })
	})
}

func TestALongTurnSendsPiecesOfSeveralSnapshots(t *testing.T) {
	const groups, turn = 64, 500 * time.Millisecond
	play(t, 1, three, func(s *script) {
		var trimmed [groups]raft.GroupID
		for i := range trimmed {
			trimmed[i] = s.CreatePartition(fmt.Sprint("trimmed", i), 1, 2, 3)
			s.transfer(trimmed[i], 1)
		}
		s.Node(3).Kill()
		for _, s.group = range trimmed {
			s.write(1, anonymous)
			s.deleteBefore(1, 1)
		}
		s.RunFor(5 * time.Second)
		// Node 1 is given work as fast as it can do it, so each of its turns is long.
		s.Node(1).ReplicaCost = turn / groups
		s.Node(3).Start()
		for began := s.Now(); s.Reached["snapshot installed"] < groups; s.RunFor(turn) {
			if s.Now()-began > groups/4*turn {
				t.Fatalf("%d of %d snapshots are installed", s.Reached["snapshot installed"], groups)
			}
			s.Node(1).Do(func(e *engine.Engine) {
				for _, group := range trimmed {
					e.Replica(group).Touch()
				}
			})
		}
	})
}
