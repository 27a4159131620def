package sim_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/engine"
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

func TestLeaderWithoutAQuorumEndsItsWritesAsUnknown(t *testing.T) {
	playOften(t, three, func(s *script) {
		s.CutOneWay(2, 1)
		s.CutOneWay(3, 1)
		cut, pending := s.Now(), s.send(1, anonymous)
		s.want("the outcome", s.outcome(pending), kerr.RequestTimedOut)
		if took := s.Now() - cut; took > 2*time.Second {
			t.Fatalf("the write ended after %v", took)
		}
		// The followers had it, so calling it not committed would have been a lie.
		s.AwaitLeader(s.group, 2, 3)
		s.want("the batches", len(s.Batches(s.group)), 1)
	})
}

func TestOverwrittenEntryIsNotCalledLostWhileItCanStillCommit(t *testing.T) {
	playOften(t, sim.Config{Nodes: 5}, func(s *script) {
		s.Cut(1, 3, 4, 5)
		s.Cut(2, 3, 4, 5)
		pending := s.send(1, anonymous)
		s.RunFor(10 * time.Millisecond)
		// Node 3 wins with 4 and 5, and its first entry reaches only node 1.
		for _, node := range []raft.NodeID{3, 4, 5} {
			s.Node(node).Do(func(e *engine.Engine) { e.PeerLost(1) })
		}
		var winner raft.NodeID
		s.Await("an election", time.Second, func() bool {
			for winner = 3; winner <= 5; winner++ {
				if s.raft(winner).Role() == raft.Leader {
					return true
				}
			}
			return false
		})
		s.Heal()
		s.Cut(winner, 2, 3, 4, 5)
		s.Cut(2, 1, 3, 4, 5)
		s.Cut(1, slices.DeleteFunc([]raft.NodeID{3, 4, 5}, func(n raft.NodeID) bool { return n == winner })...)
		s.Await("node 1's entry to be overwritten", time.Second, func() bool { return s.Reached["truncation"] > 0 })
		s.Node(winner).CutPower()
		s.Isolate(1)
		s.want("whether the write has ended", pending.Ended, false)

		s.Heal()
		s.Isolate(1)
		s.AwaitLeader(s.group, 2, 3, 4, 5)
		s.Heal()
		// Either node 2 won and committed it, or another did and replaced it. The world checks which.
		s.want("whether it was acknowledged", s.outcome(pending) == nil, len(s.Batches(s.group)) == 1)
	})
}

func TestSoleVoterAcknowledgesOnlyWhatIsSynced(t *testing.T) {
	playOften(t, sim.Config{Nodes: 1}, func(s *script) {
		s.Node(1).StallDisk(true)
		pending := s.send(1, anonymous)
		s.RunFor(10 * time.Second)
		s.want("whether the write has ended", pending.Ended, false)
		s.Node(1).StallDisk(false)
		s.want("the outcome", s.outcome(pending), (*kerr.Error)(nil))
		s.Node(1).CutPower()
		s.StartAll()
		s.AwaitLeader(s.group)
		s.want("the next offset", s.write(1, anonymous), 1)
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

func TestRetriesOfTheLastFiveBatchesGetTheirFirstOffsets(t *testing.T) {
	playOften(t, three, func(s *script) {
		nth := func(n int) sim.Batch { return sim.Batch{Producer: 7, Sequence: int32(2 * n), Records: 2} }
		for n := range 8 {
			s.write(1, nth(n))
		}
		retry := func(leader raft.NodeID) {
			for n := 3; n < 8; n++ {
				s.want("the retry's offset", s.write(leader, nth(n)), 2*n)
			}
			s.want("an older retry's error", s.outcome(s.send(leader, nth(2))), kerr.OutOfOrderSequenceNumber)
		}
		s.Node(1).Kill()
		retry(s.AwaitLeader(s.group).ID)

		s.StartAll()
		s.agree()
		for _, n := range s.Nodes() {
			n.Do(func(e *engine.Engine) { e.Replica(s.group).Snapshot(func(error) { s.After(0, n.CutPower) }) })
		}
		s.RunFor(time.Second)
		s.StartAll()
		leader := s.AwaitLeader(s.group)
		retry(leader.ID)
		s.want("the batches", len(s.Batches(s.group)), 8)
		if replayed := leader.Engine().Stats().AppliedBytes; leader.Replica(s.group).LatestSnapshot().Index == 0 || replayed > 2000 {
			t.Fatalf("the restart replayed %d bytes instead of using the snapshot", replayed)
		}
	})
}

func TestEmptiedNodeNeitherVotesNorCountsUntilItHasCaughtUp(t *testing.T) {
	playOften(t, three, func(s *script) {
		s.Isolate(2)
		s.write(1, anonymous)
		s.Node(1).Kill()
		s.Node(3).Wipe()
		s.Node(3).Start()
		s.Heal()
		s.RunFor(30 * time.Second)
		s.want("whether anyone leads without the write", s.Leader(s.group) != nil, false)

		s.StartAll()
		s.wantIdentical()
		s.want("the batches", len(s.Batches(s.group)), 1)
		s.want("whether the new disk votes", s.raft(1).Config().IsVoter(s.Node(3).Engine().Self()), true)
	})
}

func TestNewLeaderAnswersNoReadFromAnOldCommit(t *testing.T) {
	playOften(t, three, func(s *script) {
		s.write(1, anonymous)
		for _, n := range s.Nodes() {
			n.CutPower()
		}
		s.StartAll()
		read := 0
		for _, n := range s.Nodes() {
			n.Do(func(e *engine.Engine) {
				e.Replica(s.group).Barrier(10*time.Second, func(err error) {
					s.want("the read's error", err, nil)
					s.want("the end that a read sees", n.Partition(s.group).End(), 1)
					read++
				})
			})
		}
		s.Await("the reads", 10*time.Second, func() bool { return read == 3 })
	})
}

func TestDeposedLeaderAnswersNoRead(t *testing.T) {
	playOften(t, three, func(s *script) {
		s.Node(1).Pause(true)
		s.Isolate(1)
		s.write(s.AwaitLeader(s.group, 2, 3).ID, anonymous)
		var result error
		s.Node(1).Do(func(e *engine.Engine) { e.Replica(s.group).Barrier(time.Second, func(err error) { result = err }) })
		s.Node(1).Pause(false)
		s.RunFor(2 * time.Second)
		s.want("the read's error", result, engine.ErrNoLeader)
	})
}

func (s *script) place(node raft.NodeID, standing engine.Standing) (result error) {
	ended := false
	s.Node(2).Do(func(e *engine.Engine) {
		e.PlaceNode(s.group, node, standing, 5*time.Second, func(err error) { ended, result = true, err })
	})
	s.Await("the directory", 10*time.Second, func() bool { return ended })
	return result
}

func TestRemovedLeaderHandsOverAndCanReturn(t *testing.T) {
	playOften(t, three, func(s *script) {
		s.write(1, anonymous)
		s.want("the removal's error", s.place(1, engine.Outsider), nil)
		s.agree()
		s.want("whether node 1 has a replica", s.Node(1).Replica(s.group) != nil, false)
		s.write(s.Leader(s.group).ID, anonymous)
		s.want("the addition's error", s.place(1, engine.Voter), nil)
		s.wantIdentical()
		s.want("the warnings", s.Warnings, []string{})
	})
}

func TestChangeThatWouldStopAGroupWaits(t *testing.T) {
	playOften(t, three, func(s *script) {
		s.Node(3).Kill()
		s.want("the removal's error", s.place(2, engine.Outsider), nil)
		s.RunFor(10 * time.Second)
		s.want("the voters", len(s.raft(1).Config().Voters), 3)
		s.write(1, anonymous)
		s.StartAll()
		s.agree()
		s.want("the voters", len(s.raft(1).Config().Voters), 2)
	})
}

func TestLastVoterCannotBeRemoved(t *testing.T) {
	play(t, 1, three, func(s *script) {
		s.want("an error", errors.Join(s.place(1, engine.Outsider), s.place(3, engine.Outsider)), nil)
		err := s.place(2, engine.Outsider)
		s.want("the error", err, "a group needs at least one voter")
		s.want("whether it is not committed", errors.Is(err, engine.ErrNotCommitted), true)
		s.agree()
		s.Node(2).CutPower()
		s.StartAll()
		s.write(s.AwaitLeader(s.group).ID, anonymous)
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

// The directory's group serves these two, since it trims its log.
func TestSlowFollowerNeedsOneSnapshotHoweverOftenTheLeaderCompacts(t *testing.T) {
	limits := engine.Limits{BatchBytes: 256, SnapshotBytesPerSecond: 4 << 10, SnapshotAfterBytes: 1 << 30}
	playOften(t, sim.Config{Nodes: 3, Limits: limits}, func(s *script) {
		s.transfer(engine.DirectoryGroup, 1)
		s.Node(3).Kill()
		compact := func(round int) {
			s.CreatePartition(fmt.Sprint("topic", round), 1, 2)
			s.Node(1).Do(func(e *engine.Engine) { e.Replica(engine.DirectoryGroup).Snapshot(func(error) {}) })
			s.RunFor(100 * time.Millisecond)
		}
		for round := range 30 {
			compact(round)
		}
		s.Node(3).Start()
		s.Await("the copy to begin", time.Second, func() bool { return s.Reached["snapshot piece sent"] > 0 })
		for round := 30; round < 36; round++ {
			compact(round)
		}
		s.want("the installs during the compactions", s.Reached["snapshot installed"], 0)
		s.AwaitAgreement(engine.DirectoryGroup, 10*time.Second)
		s.want("the installs", s.Reached["snapshot installed"], 1)
	})
}

func TestSnapshotResumesAfterABrokenConnectionAndKeepsToItsRate(t *testing.T) {
	limits := engine.Limits{BatchBytes: 256, SnapshotBytesPerSecond: 2 << 10}
	playOften(t, sim.Config{Nodes: 3, Limits: limits}, func(s *script) {
		s.transfer(engine.DirectoryGroup, 1)
		s.Node(3).Kill()
		s.Node(1).CreateTopic(s.NewTopic("wide", 50, 2), func([]raft.GroupID, error) {})
		s.RunFor(2 * time.Second)
		leader := s.Node(1).Replica(engine.DirectoryGroup)
		s.Node(1).Do(func(*engine.Engine) { leader.Snapshot(func(error) {}) })
		s.RunFor(time.Second)
		size := int(leader.LatestSnapshot().Bytes)
		pieces := (size + 255) / 256

		// Nothing more is written, and the leader has no entry left to send.
		started := s.Now()
		s.Node(3).Start()
		s.Await("half of the copy", 10*time.Second, func() bool { return s.Reached["snapshot piece sent"] > pieces/2 })
		s.Isolate(3)
		s.RunFor(5 * time.Second)
		s.Heal()
		s.AwaitAgreement(engine.DirectoryGroup, 10*time.Second)
		if sent := s.Reached["snapshot piece sent"]; sent > pieces+2 {
			t.Fatalf("%d pieces were sent, of a snapshot that has %d", sent, pieces)
		}
		if took, least := s.Now()-started-5*time.Second, time.Duration(size-512)*time.Second/(2<<10); took < least {
			t.Fatalf("%d bytes took %v, and the rate allows no less than %v", size, took, least)
		}
	})
}

func TestBatchLargerThanEveryLimitReachesAReturningFollower(t *testing.T) {
	limits := engine.Limits{CacheBytes: 1, BatchBytes: 100, WindowBytes: 200}
	playOften(t, sim.Config{Nodes: 3, Limits: limits}, func(s *script) {
		s.Node(3).Kill()
		for range 5 {
			s.write(1, sim.Batch{Producer: -1, Padding: 3000})
		}
		s.StartAll()
		s.wantIdentical()
	})
}

func TestWritesWaitInOrderForASlowDisk(t *testing.T) {
	play(t, 1, sim.Config{Nodes: 1, Limits: engine.Limits{BacklogBytes: 100}}, func(s *script) {
		s.Node(1).StallDisk(true)
		var attempts []*sim.Attempt
		for range 10 {
			attempts = append(attempts, s.send(1, anonymous))
			s.RunFor(time.Second)
		}
		s.Node(1).StallDisk(false)
		for offset, a := range attempts {
			s.want("a write's error", s.outcome(a), (*kerr.Error)(nil))
			s.want("its offset", a.Offset, offset)
		}
	})
}

func TestReadOnALaggingReplicaDoesNotBlameTheLeader(t *testing.T) {
	config := inSegments(3)
	config.Limits.WindowBytes = 1 << 10
	playOften(t, config, func(s *script) {
		s.Node(3).StallDisk(true)
		for range 10 {
			s.write(1, sim.Batch{Producer: -1, Padding: 1000})
		}
		s.want("the read's error", s.order(3, func(e *engine.Engine, done func(error)) { e.Replica(s.group).Barrier(time.Second, done) }), engine.ErrBehind)
	})
}

func TestRepeatedOrderDoesNotUndoALaterOne(t *testing.T) {
	playOften(t, three, func(s *script) {
		s.transfer(engine.DirectoryGroup, 1)
		// Node 3 gets no answer, and keeps asking.
		s.CutOneWay(1, 3)
		s.Node(3).Do(func(e *engine.Engine) { e.PlaceNode(s.group, 2, engine.Learner, 5*time.Second, func(error) {}) })
		s.RunFor(100 * time.Millisecond)
		s.want("the learners", s.Node(1).Engine().Directory().Groups[s.group].Learners, []int{2})
		s.want("the later order's error", s.place(2, engine.Voter), nil)
		s.RunFor(700 * time.Millisecond)
		s.want("the learners", s.Node(1).Engine().Directory().Groups[s.group].Learners, []int{})
	})
}
