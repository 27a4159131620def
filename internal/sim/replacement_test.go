package sim_test

import (
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/controller"
	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/sim"
)

const copyRate = 32 << 10

var large = sim.Batch{Producer: -1, Padding: 3 << 10}

// smallDisks keeps the journal in proportion to the reserve, as a store does on a disk whose size it knows.
func smallDisks(nodes int) sim.Config {
	config := inSegments(nodes)
	config.Store.JournalBytes = 32 << 10
	return config
}

func slowCopies(nodes int) sim.Config {
	config := smallDisks(nodes)
	config.Limits.SnapshotBytesPerSecond, config.Limits.BatchBytes, config.Limits.WindowBytes = copyRate, 4<<10, 32<<10
	config.Limits.IdleCopyBytes = -1
	return config
}

// fillPartition makes a partition on nodes 1 to 3 that takes about ten seconds to copy.
func (s *script) fillPartition(name string) raft.GroupID {
	s.group = s.CreatePartition(name, 1, 2, 3)
	for range 100 {
		s.write(1, large)
	}
	s.RunFor(2 * time.Second)
	return s.group
}

func TestClusterOutlivesTwoOfItsThreeFounders(t *testing.T) {
	tend(t, sim.Config{Nodes: 4, Founders: 3}, func(s *script) {
		groups := s.createTopic("story", 3, -1)
		coordinator := s.createCoordinator("readers")
		writers := s.keepWriting(anonymous, groups...)
		s.start(s.Node(4))
		s.RunFor(2 * time.Second)
		s.Node(1).CutPower()
		s.RunFor(replaceAfter - time.Second)
		s.want("whether it is replaced early", s.state(1).Lost || s.record(groups[0]).Hosts(4), false)
		for _, group := range append(groups, coordinator, engine.DirectoryGroup) {
			s.awaitVoters(group, 10*time.Second, 2, 3, 4)
		}
		s.Node(2).CutPower()
		s.AwaitLeader(coordinator, 3, 4)
		s.RunFor(3 * time.Second)
		s.wantAllKept(append(writers, s.keepWriting(anonymous, s.createTopic("later", 2, -1)...)...))
	})
}

func TestLostVoterOfTheDirectoryGivesItsSeatToALearner(t *testing.T) {
	tend(t, sim.Config{Nodes: 6}, func(s *script) {
		s.Node(2).Kill()
		s.awaitVoters(engine.DirectoryGroup, 2*replaceAfter, 1, 3, 4, 5, 6)
		s.start(s.Node(2))
		s.awaitVoters(engine.DirectoryGroup, 5*time.Second, 1, 2, 3, 4, 5)
	})
}

func TestNothingIsRemovedWithNoReplacementOrForBeingSlow(t *testing.T) {
	for nodes, trouble := range map[int]func(*sim.Node){3: (*sim.Node).Kill, 4: func(n *sim.Node) { n.StallDisk(true) }} {
		tend(t, sim.Config{Nodes: nodes}, func(s *script) {
			group := s.CreatePartition("story", 1, 2, 3)
			writers := s.keepWriting(anonymous, group)
			trouble(s.Node(3))
			s.RunFor(3 * replaceAfter)
			s.want("the changes of plan", s.record(group).Revision, 0)
			s.awaitVoters(group, 0, 1, 2, 3)
			s.want("the stranded replicas", s.status().Nodes[2].Stranded, 4-nodes)
			s.wantAllKept(writers)
		})
	}
}

func TestMoveWhoseTargetDiesIsPlannedAgain(t *testing.T) {
	tend(t, slowCopies(5), func(s *script) {
		group := s.fillPartition("story")
		s.Node(3).Kill()
		s.eventually("the copy to begin", 2*replaceAfter, func() bool { return s.record(group).Hosts(4) })
		s.RunFor(2 * time.Second)
		s.want("the in-sync list", s.Node(1).Engine().Leadership(group).InSync, []raft.NodeID{1, 2})
		s.Node(4).Kill()
		s.eventually("another target", replaceAfter-time.Second, func() bool { return s.record(group).Hosts(5) })
		s.awaitVoters(group, 20*time.Second, 1, 2, 5)
		s.start(s.Node(4))
		s.Await("the part that was copied to go", 5*time.Second, func() bool { return s.Node(4).Replica(group) == nil })
	})
}

func TestRepairWaitsForRoom(t *testing.T) {
	tend(t, inSegments(4), func(s *script) {
		group := s.fillPartition("story")
		s.Node(4).Fill(300 << 10)
		s.Node(3).Kill()
		s.RunFor(3 * replaceAfter)
		s.want("the changes of plan", s.record(group).Revision, 0)
		s.want("the stranded replicas", s.status().Nodes[2].Stranded, 1)
		s.wantWarning("no node has room")
		s.Node(4).Fill(-1)
		s.awaitVoters(group, 20*time.Second, 1, 2, 4)
	})
}

func TestCopyStopsBeforeItFillsADisk(t *testing.T) {
	tend(t, slowCopies(4), func(s *script) {
		group := s.fillPartition("story")
		s.Node(3).Kill()
		s.eventually("the copy to begin", 2*replaceAfter, func() bool { return s.record(group).Hosts(4) })
		s.Node(4).Fill(200 << 10)
		s.RunFor(20 * time.Second)
		s.want("the disks found nearly full", s.Reached["disk found nearly full"], 0)
		s.want("whether the copy is given up", s.Node(4).Replica(group) == nil, true)
		s.awaitVoters(group, 0, 1, 2, 3)
	})
}

func TestCopiesShareOneRateAndYieldToWrites(t *testing.T) {
	for _, busy := range []bool{false, true} {
		tend(t, slowCopies(4), func(s *script) {
			groups, rate := []raft.GroupID{s.fillPartition("first"), s.fillPartition("second")}, copyRate
			if busy {
				s.keepWriting(anonymous, s.CreatePartition("third", 1, 2, 3))
				rate /= 4
			}
			for _, group := range groups {
				s.reassign(controller.Reassignment{Group: group, Replicas: []int32{1, 2, 4}})
			}
			s.RunFor(10 * time.Second)
			first, second := s.Node(4).Replica(groups[0]).Bytes(), s.Node(4).Replica(groups[1]).Bytes()
			if copied := int(first+second) / 10; copied < rate*3/4 || copied > rate*5/4 || min(first, second) == 0 {
				t.Fatalf("copied %d and %d bytes in 10 s, at a rate of %d", first, second, rate)
			}
		})
	}
}

func TestNodesThatCopyToTheSameOneShareTheRate(t *testing.T) {
	tend(t, slowCopies(4), func(s *script) {
		groups := []raft.GroupID{s.fillPartition("first"), s.fillPartition("second"), s.fillPartition("third")}
		for _, last := range []int32{3, 4} {
			for i, group := range groups {
				s.reassign(controller.Reassignment{Group: group, Replicas: [][]int32{{1, 2, last}, {2, 1, last}, {last, 1, 2}}[i]})
			}
			s.RunFor(10 * time.Second)
		}
		copied := 0
		for _, group := range groups {
			copied += int(s.Node(4).Replica(group).Bytes()) / 10
		}
		if copied < copyRate*3/4 || copied > copyRate*5/4 {
			t.Fatalf("copied %d bytes a second, at a rate of %d", copied, copyRate)
		}
	})
}

func TestPartitionWrittenFasterThanTheCopyRateStillMoves(t *testing.T) {
	tend(t, slowCopies(4), func(s *script) {
		group := s.fillPartition("story")
		writers := s.keepWriting(large, group)
		s.reassign(controller.Reassignment{Group: group, Replicas: []int32{1, 2, 4}})
		s.awaitVoters(group, time.Minute, 1, 2, 4)
		s.wantAllKept(writers)
	})
}

func TestAllThreeDisksAreEmptiedInTurn(t *testing.T) {
	tend(t, three, func(s *script) {
		groups := s.createTopic("story", 3, -1)
		writers := s.keepWriting(anonymous, groups...)
		for _, n := range s.Nodes() {
			s.RunFor(time.Second)
			n.Wipe()
			n.Start()
			for _, group := range append(groups, engine.DirectoryGroup) {
				s.eventually("the node to be refilled", 20*time.Second, func() bool {
					protocol := s.AwaitLeader(group).Replica(group).Raft()
					return protocol.Config().IsVoter(n.Engine().Self()) && protocol.ConfigSettled()
				})
			}
		}
		s.AwaitSettled()
		s.wantAllKept(writers)
	})
}

func TestClusterWithEveryDiskFullRestartsAndFreesSpace(t *testing.T) {
	tend(t, smallDisks(3), func(s *script) {
		s.fillPartition("deleted")
		group := s.fillPartition("kept")
		writers := s.keepWriting(bulky, group)
		for _, n := range s.Nodes() {
			n.Fill(100 << 10)
		}
		s.RunFor(10 * time.Second)
		for _, n := range s.Nodes() {
			n.Shutdown()
			s.Await("the node to stop", 6*time.Second, func() bool { return !n.Up() })
			s.start(n)
			s.RunFor(time.Second)
		}
		leader := s.AwaitLeader(group)
		s.want("the error", s.outcome(s.send(leader.ID, bulky)).Message, kerr.KafkaStorageError.Message)
		_, err := s.fetch(leader.ID, 0)
		s.want("the fetch's error", err, nil)
		s.operate(controller.Request{Delete: []uuid.UUID{leader.Controller().Topic("deleted", uuid.Nil).ID}})
		s.wantAllKept(writers)
		s.want("the changes of plan", s.record(group).Revision, 0)
	})
}

// The partition moves away and is ordered back while its first leader sleeps. That one wakes to a plan which its own membership matches.
func TestDeposedLeaderCannotDeclareAMoveFinished(t *testing.T) {
	tend(t, sim.Config{Nodes: 8}, func(s *script) {
		group := s.CreatePartition("story", 6, 7, 8)
		s.RunFor(2 * time.Second)
		s.Node(6).Pause(true)
		s.Isolate(6)
		s.reassign(controller.Reassignment{Group: group, Replicas: []int32{3, 4, 5}})
		s.RunFor(2 * time.Second)
		s.eventually("the move", 5*time.Second, func() bool { return !s.record(group).Unsettled })
		s.RunFor(time.Second)
		writers := s.keepWriting(anonymous, group)
		s.RunFor(time.Second)
		s.Node(7).Kill()
		s.Node(8).Kill()
		s.reassign(controller.Reassignment{Group: group, Replicas: []int32{6, 7, 8}})
		s.Heal()
		s.Cut(6, 3, 4, 5)
		s.Node(6).Pause(false)
		s.RunFor(3 * time.Second)
		s.want("the nodes that keep the only copies", s.record(group).Leaving, []raft.NodeID{3, 4, 5})
		s.Heal()
		s.start(s.Node(7), s.Node(8))
		s.awaitVoters(group, 10*time.Second, 6, 7, 8)
		s.wantAllKept(writers)
	})
}

func TestYoungClusterRestartsAndDeletesWithNoByteFree(t *testing.T) {
	tend(t, inSegments(3), func(s *script) {
		group := s.fillPartition("story")
		for _, n := range s.Nodes() {
			n.Kill()
			n.Fill(0)
		}
		s.start(s.Nodes()...)
		leader := s.AwaitLeader(group)
		_, err := s.fetch(leader.ID, 0)
		s.want("the fetch's error", err, nil)
		s.operate(controller.Request{Delete: []uuid.UUID{leader.Controller().Topic("story", uuid.Nil).ID}})
		s.RunFor(2 * time.Second)
		s.wantAllKept(s.keepWriting(anonymous, s.CreatePartition("later", 1, 2, 3)))
	})
}
