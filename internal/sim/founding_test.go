package sim_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/sim"
)

// Apache Kudu, KUDU-1078: a woken leader recorded a position from its successor's log.
func TestFoundingWokenLeaderStepsDownBeforeReadingTheFuture(t *testing.T) {
	playOften(t, three, func(s *script) {
		s.write(1, anonymous)
		s.Node(1).Pause(true)
		s.Isolate(1)
		successor := s.AwaitLeader(s.group, 2, 3)
		for range 10 {
			s.write(successor.ID, anonymous)
		}
		// It wakes with a write in hand, and appends it before it hears any news.
		stale := s.send(1, anonymous)
		s.Heal()
		s.Node(1).Pause(false)

		s.want("the stale write's error", s.outcome(stale), kerr.NotLeaderForPartition)
		s.want("node 1's role", s.raft(1).Role(), raft.Follower)
		s.want("the leader", s.Leader(s.group).ID, successor.ID)
		s.wantUndisturbed()
		s.want("the batches", len(s.Batches(s.group)), 11)
	})
}

// KUDU-1078 again: the leader's end marker lagged behind what it had sent.
func TestFoundingFollowersCommitWhileTheLeadersDiskIsBlocked(t *testing.T) {
	playOften(t, sim.Config{Nodes: 3, Limits: engine.Limits{CacheBytes: 1}}, func(s *script) {
		durable := s.raft(1).Durable()
		s.Node(1).StallDisk(true)
		for offset := range 11 {
			s.want("the offset", s.write(1, anonymous), offset)
		}
		s.want("what the leader has synced", s.raft(1).Durable(), durable)
		s.Node(1).StallDisk(false)
		s.wantUndisturbed()
		s.want("the term", s.raft(1).Term(), 1)
		s.wantIdentical()
	})
}

// KUDU-1078 again: after a truncation, next indexes pointed past the end.
func TestFoundingTruncatedNodeLeadsFromItsNewEnd(t *testing.T) {
	playOften(t, three, func(s *script) {
		s.Isolate(1)
		for range 5 {
			s.send(1, anonymous)
		}
		s.RunFor(10 * time.Millisecond)
		longEnd := s.raft(1).Log().Last
		s.AwaitLeader(s.group, 2, 3)
		s.Heal()
		s.transfer(s.group, 1)

		s.want("the first offset", s.write(1, anonymous), 0)
		if last := s.raft(1).Log().Last; last >= longEnd {
			t.Fatalf("the log ends at %d, so it was not truncated from %d", last, longEnd)
		}
		s.wantUndisturbed()
		s.wantIdentical()
	})
}

// Apache Fluss, pull request 731: a follower met its own extra batch a second time.
func TestFoundingBatchHeldByOneFollowerIsThereOnce(t *testing.T) {
	for name, retried := range map[string]bool{"retried": true, "with no sequence clash": false} {
		t.Run(name, func(t *testing.T) {
			playOften(t, three, func(s *script) {
				for sequence := range int32(10) {
					s.write(1, sim.Batch{Producer: 1, Sequence: sequence})
				}
				s.agree()
				tenth := sim.Batch{Producer: 1, Sequence: 10}
				s.RunFor(time.Second)
				s.Node(1).StallDisk(true)
				s.Cut(1, 2)
				s.send(1, tenth)
				s.Await("node 3 alone to hold the batch", time.Second, func() bool { return s.raft(3).Durable() > s.raft(2).Durable() })
				for _, n := range s.Nodes() {
					n.CutPower()
				}
				s.Heal()
				s.Node(1).Start()
				s.Node(2).Start()
				leader := s.AwaitLeader(s.group).ID
				for sequence := range int32(5) {
					s.want("another writer's offset", s.write(leader, sim.Batch{Producer: 2, Sequence: sequence}), 10+sequence)
				}
				want := 15
				if retried {
					s.want("the retry's offset", s.write(leader, tenth), 15)
					want++
				}

				s.StartAll()
				s.wantIdentical()
				s.want("the truncations", s.Reached["truncation"], 1)
				s.want("the batches", len(s.Batches(s.group)), want)
				s.transfer(s.group, 3)
				s.want("the offset from the follower, now leading", s.write(3, tenth), 15)
				s.wantUndisturbed()
			})
		})
	}
}

// Apache Kafka, KAFKA-17641: a returning node deposed a healthy leader.
func TestFoundingReturningNodeLeavesTheLeaderAlone(t *testing.T) {
	playOften(t, three, func(s *script) {
		s.Isolate(3)
		s.RunFor(time.Minute)
		s.want("the isolated node's term", s.raft(3).Term(), 1)
		s.Heal()
		s.write(1, anonymous)
		s.wantUndisturbed()
		s.want("the leader's term", s.raft(1).Term(), 1)
	})
}

// KIP-996: two followers kept assuring each other of a dead leader.
func TestFoundingFollowersOfADeadLeaderElectAnother(t *testing.T) {
	playOften(t, three, func(s *script) {
		// Node 2 loses the leader first, and is told by node 3 that it is well.
		s.Cut(1, 2)
		s.RunFor(3 * time.Second)
		s.want("the leader", s.Leader(s.group).ID, 1)
		s.Cut(1, 3)
		cut := s.Now()
		s.write(s.AwaitLeader(s.group, 2, 3).ID, anonymous)
		if took := s.Now() - cut; took > 2*time.Second {
			t.Fatalf("the election took %v", took)
		}
	})
}

// Apache Kafka 3.3.1: a controller that could not commit held its queue for minutes.
func TestFoundingControllerWithoutAMajorityResignsAndLeavesNoTrace(t *testing.T) {
	playOften(t, sim.Config{Nodes: 8}, func(s *script) {
		s.transfer(engine.DirectoryGroup, 5)
		s.Isolate(5)
		cut, ended := s.Now(), 0
		for i := range 3 {
			s.Node(5).CreateTopic(s.NewTopic(fmt.Sprint("doomed", i), 1, 3), func(_ []raft.GroupID, err error) {
				if ended++; !errors.Is(err, engine.ErrOutcomeUnknown) {
					t.Errorf("a queued operation ended with %v", err)
				}
			})
		}
		controller := s.Node(5).Replica(engine.DirectoryGroup).Raft()
		s.Await("the controller to resign", 2*time.Second, func() bool {
			if s.Now()-cut < time.Second {
				s.write(1, anonymous) // partitions keep serving
			}
			return controller.Role() != raft.Leader
		})
		if controller.Log().Last == controller.Commit() {
			t.Fatal("the controller appended nothing, so the test shows nothing")
		}
		s.Await("its operations to end", 5*time.Second, func() bool { return ended == 3 })
		s.CreatePartition("later", 2, 3, 4)

		s.Heal()
		s.AwaitAgreement(engine.DirectoryGroup, 10*time.Second)
		for _, n := range s.Nodes() {
			s.want("the topics", len(n.Controller().Topics()), 2)
			s.want("the nodes", len(n.Engine().Directory().Nodes), 8)
		}
		s.wantUndisturbed()
		s.want("the partition's term", s.raft(1).Term(), 1)
	})
}

// frugalos/raftlog, issue 18: dead entries stayed on disk behind a snapshot.
// The directory's group plays the part, since it trims its log.
func TestFoundingSnapshotAboveADeadLogSurvivesACrashAtEveryOperation(t *testing.T) {
	interruptions := map[string]func(s *script){
		"alone": func(*script) {},
		"with an election timeout": func(s *script) {
			s.Node(1).JumpClock(5 * time.Second)
		},
		"with a newer leader": func(s *script) {
			s.Leader(engine.DirectoryGroup).Do(func(e *engine.Engine) { _ = e.Replica(engine.DirectoryGroup).Transfer(0) })
		},
	}
	for name, interrupt := range interruptions {
		t.Run(name, func(t *testing.T) {
			installs := 0
			for operation, crashed := 1, true; crashed; operation++ {
				play(t, uint64(operation), three, func(s *script) {
					crashed = crashDuringInstall(s, operation, interrupt)
					installs += s.Reached["snapshot over a conflict"]
				})
			}
			if installs < 5 {
				t.Fatalf("only %d snapshots met a conflicting log", installs)
			}
		})
	}
}

func crashDuringInstall(s *script, operation int, interrupt func(*script)) (crashed bool) {
	const group = engine.DirectoryGroup
	s.transfer(group, 1)
	s.Isolate(1)
	s.Node(1).Do(func(e *engine.Engine) {
		for i := range 10 {
			_, err := e.Replica(group).Append(fmt.Appendf(nil, `{"version":1,"put_groups":[{"id":%d,"name":"dead"}]}`, 100+i))
			s.want("the append's error", err, nil)
		}
	})
	s.AwaitLeader(group, 2, 3)
	s.CreatePartition("alive", 2, 3)
	s.RunFor(3 * time.Second)
	for _, node := range []raft.NodeID{2, 3} {
		s.Node(node).Do(func(e *engine.Engine) { e.Replica(group).Snapshot(func(error) {}) })
	}
	s.RunFor(time.Second)

	returning := s.Node(1)
	returning.CutPowerAt(operation)
	s.Heal()
	s.Await("the snapshot to be on its way", 5*time.Second, func() bool { return !returning.Up() || s.Reached["snapshot piece sent"] > 0 })
	interrupt(s)
	s.Await("the install or the crash", 10*time.Second, func() bool {
		return !returning.Up() || returning.Controller().Topic("alive", [16]byte{}) != nil
	})
	s.RunFor(time.Second)
	crashed = !returning.Disarm()

	for range 2 {
		s.StartAll()
		s.AwaitAgreement(group, 10*time.Second)
		_, dead := returning.Engine().Directory().Group("dead")
		s.want("whether a dead command was applied", dead, false)
		s.want("the topics", len(returning.Controller().Topics()), 2)
		s.transfer(group, 1)
		returning.CutPower()
	}
	return crashed
}
