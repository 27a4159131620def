package sim_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/controller"
	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/partition"
	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/sim"
)

const story = "story/0"

// beginStory makes a partition on the first three nodes, with two records.
func (s *script) beginStory() {
	s.group = s.CreatePartition("story", 1, 2, 3)
	s.writeSome(2)
	s.RunFor(time.Second)
}

func (s *script) writeSome(records int) {
	s.t.Helper()
	for range records {
		s.RunFor(200 * time.Millisecond)
		s.write(s.AwaitLeader(s.group).ID, anonymous)
	}
}

func (s *script) moveStory(to ...int32) {
	s.t.Helper()
	s.reassign(controller.Reassignment{Group: s.group, Replicas: to})
}

// comeBack starts the survivors one by one, and allows no two of them to lead the partition apart.
func (s *script) comeBack(survivors ...raft.NodeID) {
	s.t.Helper()
	for _, id := range survivors {
		s.Node(id).Start()
		for range 300 {
			s.RunFor(10 * time.Millisecond)
			var leaders []raft.NodeID
			for _, n := range s.Nodes() {
				if r := n.Replica(s.group); r != nil && r.Leading() != 0 {
					leaders = append(leaders, n.ID)
				}
			}
			if len(leaders) > 1 || (len(leaders) == 1 && id != survivors[len(survivors)-1]) {
				s.t.Fatalf("with survivors up to node %d of %v started, the partition is led by %v", id, survivors, leaders)
			}
		}
	}
}

// wantStoryToGoOn wants the next record at an offset, and then three replicas once the lost nodes are back, empty.
func (s *script) wantStoryToGoOn(from partition.Offset) {
	s.t.Helper()
	record, _ := s.controller().Engine().Directory().Group(story)
	s.group = record.ID
	s.want("the next offset", s.write(s.AwaitLeader(s.group).ID, anonymous), from)
	s.ListFounders(len(s.Nodes())) // or the founders, if all are empty, would found another cluster
	s.StartAll()
	s.AwaitSettled()
	s.agree()
	leader := s.AwaitLeader(s.group)
	s.want("the voters", len(s.raft(leader.ID).Config().Voters), 3)
	s.want("the end", leader.Partition(s.group).End(), from+1)
}

func (s *script) wantHolders(report []engine.Casualty, want ...raft.NodeID) {
	s.t.Helper()
	i := slices.IndexFunc(report, func(c engine.Casualty) bool { return c.Name == story })
	s.want("whether the partition is reported", i >= 0, true)
	s.want("the survivors that are said to hold it", report[i].Survivors, want)
}

func TestSurvivorThatMissedAMoveDoesNotLead(t *testing.T) {
	for _, founders := range []int{5, 3} { // With three, node 1 has never heard of node 4.
		for _, order := range [][]raft.NodeID{{1, 4}, {4, 1}} {
			tend(t, sim.Config{Nodes: 5, Founders: founders}, func(s *script) {
				s.beginStory()
				s.Node(1).Kill()
				s.start(s.Nodes()[3:]...)
				s.RunFor(2 * time.Second)
				s.moveStory(3, 4, 5)
				s.awaitVoters(s.group, 10*time.Second, 3, 4, 5)
				s.writeSome(3)
				s.RunFor(time.Second)
				s.Recover(1, 4)
				s.comeBack(order...)
				s.wantStoryToGoOn(5)
			})
		}
	}
}

func TestSurvivorThatMissedAMoveLeavesAMajorityAlone(t *testing.T) {
	tend(t, sim.Config{Nodes: 5}, func(s *script) {
		s.beginStory()
		s.Node(1).Kill()
		s.RunFor(2 * time.Second)
		s.moveStory(3, 4, 5)
		s.awaitVoters(s.group, 10*time.Second, 3, 4, 5)
		s.writeSome(3)
		s.Recover(1, 4, 5)
		s.comeBack(1, 4, 5)
		s.wantStoryToGoOn(5)
	})
}

func TestReplicaThatWasMovedAwayIsUsedIfNoOtherSurvives(t *testing.T) {
	tend(t, sim.Config{Nodes: 5}, func(s *script) {
		s.beginStory()
		s.Node(1).Kill()
		s.RunFor(2 * time.Second)
		s.moveStory(2, 3, 5)
		s.awaitVoters(s.group, 10*time.Second, 2, 3, 5)
		s.writeSome(3)
		s.Recover(1, 4)
		s.comeBack(1, 4)
		s.wantStoryToGoOn(2)
	})
}

func TestPartitionGoesOnFromTheSurvivorThatItWasMovingTo(t *testing.T) {
	tend(t, sim.Config{Nodes: 5}, func(s *script) {
		s.beginStory()
		s.transfer(engine.DirectoryGroup, 2)
		s.Cut(1, 5) // so that the move cannot end
		s.moveStory(1, 4, 5)
		s.RunFor(time.Second)
		reports := s.Recover(4)
		s.Heal()
		s.comeBack(4)
		s.wantStoryToGoOn(2)
		s.wantHolders(reports[4], 4)
	})
}

func TestPartitionStartsEmptyIfTheSurvivorThatItWasMovingToGotNothing(t *testing.T) {
	tend(t, sim.Config{Nodes: 5}, func(s *script) {
		s.beginStory()
		s.transfer(engine.DirectoryGroup, 2)
		s.Cut(1, 4)
		s.moveStory(1, 2, 4)
		s.RunFor(time.Second)
		reports := s.Recover(4)
		s.Heal()
		s.comeBack(4)
		s.wantStoryToGoOn(0)
		s.wantHolders(reports[4])
	})
}

func TestPartitionWithNoSurvivorStartsEmpty(t *testing.T) {
	tend(t, sim.Config{Nodes: 5}, func(s *script) {
		s.beginStory()
		reports := s.Recover(4, 5)
		s.comeBack(4, 5)
		s.wantStoryToGoOn(0)
		s.wantHolders(reports[5])
	})
}

// A copy of a trimmed log begins with a snapshot, and is of no use until the log has caught up with that.
func TestUnfinishedCopyIsGivenUp(t *testing.T) {
	config := sim.Config{Nodes: 5, Limits: engine.Limits{BatchBytes: 100, WindowBytes: 1 << 10}}
	for _, survivors := range [][]raft.NodeID{{4}, {3, 4}} {
		tend(t, config, func(s *script) {
			s.beginStory()
			s.Node(3).Kill()
			s.writeSome(20)
			s.Node(1).DeleteBefore(s.group, 4, func(partition.Offset, *kerr.Error) {})
			s.Await("a trim", time.Minute, func() bool { return s.raft(1).Log().Base.Index > 0 })
			s.Node(2).Operate(controller.Request{Reassign: []controller.Reassignment{{Group: s.group, Replicas: []int32{1, 2, 4}}}}, func(controller.Reply, error) {})
			s.Await("a snapshot ahead of the log", 10*time.Second, func() bool {
				r := s.Node(4).Replica(s.group)
				return r != nil && r.LatestSnapshot().Index > r.Raft().Log().Last
			})
			s.Isolate(4)
			s.RunFor(100 * time.Millisecond)
			reports := s.Recover(survivors...)
			s.Heal()
			s.comeBack(survivors...)
			if len(survivors) == 1 {
				s.wantHolders(reports[4])
				s.wantStoryToGoOn(0)
			} else {
				s.wantStoryToGoOn(2)
			}
		})
	}
}

func TestSurvivorsWaitForOneThatIsMissingUntilItIsGivenUp(t *testing.T) {
	tend(t, sim.Config{Nodes: 5}, func(s *script) {
		s.beginStory()
		s.Recover(3, 4, 5)
		s.Node(3).Start()
		s.Node(4).Start()
		s.RunFor(11 * time.Second)
		s.want("the directory's leader", s.Leader(engine.DirectoryGroup), (*sim.Node)(nil))
		s.wantWarning("the recovery waits for other survivors")
		s.Recover(3, 4)
		s.comeBack(3, 4)
		s.wantStoryToGoOn(2)
	})
}

// Nodes miss moves at random, any of them survive, and the power fails while they agree.
// The world's invariants demand that the most recent log is kept.
func TestAnySurvivorsGoOn(t *testing.T) {
	for seed := range uint64(30) {
		s := &script{World: sim.NewWorld(seed, sim.Config{Nodes: 6, Founders: 3, ReplaceAfter: replaceAfter}), t: t}
		random := rand.New(rand.NewPCG(seed, 0))
		some := func(count int) (nodes []raft.NodeID) {
			for _, i := range random.Perm(6)[:count] {
				nodes = append(nodes, raft.NodeID(i+1))
			}
			return nodes
		}
		s.tell(seed, func() {
			s.StartAll()
			s.beginStory()
			for range 1 + random.IntN(4) {
				s.Node(some(1)[0]).Kill()
				move := controller.Reassignment{Group: s.group}
				for _, node := range some(3) {
					move.Replicas = append(move.Replicas, int32(node))
				}
				s.anyNode().Operate(controller.Request{Reassign: []controller.Reassignment{move}}, func(controller.Reply, error) {})
				for range random.IntN(30) {
					if leader := s.Leader(s.group); leader != nil {
						s.send(leader.ID, anonymous)
					}
					s.RunFor(time.Millisecond << random.IntN(7))
				}
			}
			survivors := some(1 + random.IntN(4))
			s.Recover(survivors...)
			for range random.IntN(4) {
				for _, id := range survivors {
					s.Node(id).Start()
				}
				s.RunFor(time.Millisecond << random.IntN(9))
				s.Node(survivors[random.IntN(len(survivors))]).CutPower()
			}
			if random.IntN(3) == 0 {
				s.Recover(survivors...)
			}
			for _, id := range survivors {
				s.Node(id).Start()
			}
			s.RunFor(3 * time.Second)
			record, _ := s.controller().Engine().Directory().Group(story)
			s.wantStoryToGoOn(s.AwaitLeader(record.ID).Partition(record.ID).End())
		})
	}
}

// Node 1 takes node 2 for the voter that it was, so only node 2 can tell that the majority is gone.
func TestSurvivorWithANewDiskReportsWhatItHasYetToCopy(t *testing.T) {
	tend(t, sim.Config{Nodes: 5}, func(s *script) {
		s.beginStory()
		s.Node(1).Kill()
		s.writeSome(3)
		s.Node(2).Kill()
		s.Node(2).Wipe()
		s.start(s.Node(2))
		s.RunFor(time.Second)
		reports := s.Recover(1, 2, 4)
		s.wantHolders(reports[2], 1)
		s.comeBack(1, 2, 4)
		s.wantStoryToGoOn(2)
	})
}
