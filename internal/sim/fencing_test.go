package sim_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/quorlog/quorlog/internal/controller"
	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/sim"
)

func TestSilentNodeIsFencedUntilItHasCaughtUp(t *testing.T) {
	tend(t, sim.Config{Nodes: 4}, func(s *script) {
		s.RunFor(time.Second)
		s.Node(4).CutPower()
		s.eventually("the fence", 6*time.Second, func() bool { return s.state(4).Fenced })

		s.Node(4).Start()
		s.Node(4).StallDisk(true) // so it is heard, and cannot replay the directory
		s.RunFor(2 * replaceAfter)
		_, up := s.Node(1).Engine().Node(4)
		s.want("whether it is up, listed", []bool{up, s.Node(1).Engine().Listed(4)}, []bool{true, false})
		s.want("its state", s.state(4), engine.NodeState{Fenced: true})
		for _, group := range s.createTopic("meanwhile", 8, 3) {
			s.want("whether it is given a replica", s.record(group).Hosts(4), false)
		}

		s.Node(4).StallDisk(false)
		s.Await("it to be listed", 2*time.Second, func() bool { return s.Node(1).Engine().Listed(4) })
		s.want("the topics that it knows", len(s.Node(4).Controller().Topics()), 1)
	})
}

// KAFKA-15019: heartbeats expired in an overloaded controller's queue.
func TestStalledControllerQueueFencesNobody(t *testing.T) {
	tend(t, sim.Config{Nodes: 5}, func(s *script) {
		s.RunFor(time.Second)
		leader, ended := s.controller(), 0
		for _, n := range s.Nodes() {
			n.StallDisk(n != leader)
		}
		for i := range 20 {
			leader.CreateTopic(s.NewTopic(fmt.Sprint("queued", i), 1, 3), func([]raft.GroupID, error) { ended++ })
		}
		s.RunFor(4500 * time.Millisecond)
		s.want("the requests that have ended", ended, 0)
		for _, n := range s.Nodes() {
			n.StallDisk(false)
		}
		s.RunFor(5 * time.Second)
		s.want("the nodes fenced", s.Reached["node fenced"], 0)
	})
}

func TestNodeWhoseReturnUnblocksTheControllerIsNotFenced(t *testing.T) {
	tend(t, sim.Config{Nodes: 3}, func(s *script) {
		s.RunFor(time.Second)
		leader := s.controller()
		stalled, away := s.Node(leader.ID%3+1), s.Node((leader.ID+1)%3+1)
		stalled.StallDisk(true)
		away.CutPower()
		leader.CreateTopic(s.NewTopic("queued", 1, 1), func([]raft.GroupID, error) {})
		s.RunFor(4010 * time.Millisecond)
		s.StartAll()
		s.RunFor(time.Second)
		s.want("the nodes fenced", s.Reached["node fenced"], 0)
	})
}

// Apache Kafka 3.3.1: a controller lost its majority while about to fence eight brokers, again and again.
func TestFoundingControllerThatIsCutOffFencesNoLiveNode(t *testing.T) {
	troubles := map[string]func(s *script, n *sim.Node){
		"cut off":                 func(s *script, n *sim.Node) { s.Isolate(n.ID) },
		"paused":                  func(_ *script, n *sim.Node) { n.Pause(true) },
		"cut off from a minority": func(s *script, n *sim.Node) { s.Cut(n.ID, n.ID%5+1, 6, 7, 8) },
		"with a clock that jumps": func(_ *script, n *sim.Node) { n.JumpClock(time.Hour) },
	}
	for name, trouble := range troubles {
		t.Run(name, func(t *testing.T) {
			tend(t, sim.Config{Nodes: 8}, func(s *script) {
				writers := s.keepWriting(anonymous, s.CreatePartition("story", 6, 7, 8))
				for round := range 2 {
					victim := s.controller()
					trouble(s, victim)
					var outcome error
					victim.CreateTopic(s.NewTopic(fmt.Sprint("queued", round), 1, 3), func(_ []raft.GroupID, err error) { outcome = err })
					for range 60 {
						s.RunFor(100 * time.Millisecond)
						for _, n := range s.Nodes() {
							for _, record := range n.Engine().Directory().Nodes {
								s.want("whether a live node is fenced", record.Fenced && record.Node != victim.ID, false)
							}
						}
					}
					if name == "cut off" {
						s.want("whether the queued operation has ended", errors.Is(outcome, engine.ErrOutcomeUnknown), true)
						s.want("the topics", len(s.controller().Controller().Topics()), 1)
					}
					s.Heal()
					victim.Pause(false)
					s.eventually("it to return", 5*time.Second, func() bool { return s.state(victim.ID).InService() })
					s.RunFor(100 * time.Millisecond) // for every node to hear of it
				}
				s.wantAllKept(writers)
				s.want("the failed writes", writers[0].failures, 0)
				s.want("the nodes given up", s.Reached["node lost"], 0)
			})
		})
	}
}

func TestPartitionsServeAndElectWithNoController(t *testing.T) {
	tend(t, sim.Config{Nodes: 8}, func(s *script) {
		lone := s.CreatePartition("lone", 5)
		writers := s.keepWriting(anonymous, s.CreatePartition("story", 6, 7, 8))
		s.Node(5).Kill()
		s.eventually("the fence", 6*time.Second, func() bool { return s.state(5).Fenced })
		s.RunFor(time.Second)
		for _, node := range []raft.NodeID{1, 2, 3, 6} {
			s.Node(node).Kill()
		}
		s.start(s.Node(5))
		s.RunFor(2 * time.Second)
		s.want("whether there is a controller", s.Directory() != nil, false)
		s.want("whether a fenced node that leads is listed", s.Node(7).Engine().Listed(5), true)
		s.wantAllKept(append(writers, s.keepWriting(anonymous, lone)...))
	})
}

func TestIdleControllerDoesNotPlan(t *testing.T) {
	tend(t, sim.Config{Nodes: 3}, func(s *script) {
		s.createTopic("idle", 6, 3)
		for _, down := range []bool{false, true} {
			if down {
				s.Node(3).Kill()
			}
			s.AwaitSettled()
			rounds, woken := s.controller().Controller().Rounds(), s.Reached["quiet group woken"]
			s.RunFor(time.Minute)
			s.want("the rounds of planning", s.controller().Controller().Rounds(), max(rounds, 1))
			s.want("the groups woken", s.Reached["quiet group woken"], woken)
		}
	})
}

func TestControllersLogIsTrimmedBehindSnapshots(t *testing.T) {
	tend(t, sim.Config{Nodes: 4, Founders: 3, Limits: engine.Limits{SnapshotAfterBytes: 8 << 10}}, func(s *script) {
		group := s.CreatePartition("story", 1, 2, 3)
		s.operate(controller.Request{Drain: &controller.Drain{Node: 3}})
		for range 300 {
			s.operate(controller.Request{ProducerIDs: true})
		}
		for _, n := range s.Nodes()[:3] {
			if log := n.Replica(engine.DirectoryGroup).Raft().Log(); log.Last-log.Base.Index > 100 {
				t.Fatalf("node %d keeps entries %d to %d", n.ID, log.Base.Index, log.Last)
			}
		}
		s.start(s.Node(4))
		d := s.Node(4).Engine().Directory()
		record, _ := d.Node(3)
		s.want("what the snapshot brought", []bool{record.Draining, d.Groups[group].Pinned}, []bool{true, true})
	})
}

func TestClusterVersionRisesOnceEveryNodeKnowsIt(t *testing.T) {
	const next = engine.LatestVersion + 1
	play(t, 1, three, func(s *script) {
		for _, n := range s.Nodes() {
			s.want("the version", s.controller().Engine().Version(), engine.LatestVersion)
			n.Kill()
			n.Version = next
			s.StartAll()
			s.RunFor(3 * time.Second)
			s.write(s.AwaitLeader(s.group).ID, anonymous)
		}
		s.want("the versions that are not raised", slices.ContainsFunc(s.Nodes(), func(n *sim.Node) bool { return n.Engine().Version() != next }), false)

		n := s.Node(3)
		n.Kill()
		n.Version = engine.LatestVersion
		n.ExpectStop()
		n.Start()
		s.Await("the old release to stop", 5*time.Second, func() bool { return !n.Up() })
		s.wantWarning("upgrade this node")
	})
}

func TestUnknownKindOfEntryStopsTheReplica(t *testing.T) {
	play(t, 1, three, func(s *script) {
		s.Isolate(3)
		s.Node(3).ExpectStop()
		r, end := s.Node(3).Replica(s.group), s.raft(3).Log().End()
		next := raft.Position{Term: end.Term, Index: end.Index + 1}
		s.Node(3).Do(func(e *engine.Engine) {
			r.Raft().Step(raft.Message{
				Type: raft.MsgAppend, From: r.Raft().Leader(), To: e.Self(), Term: end.Term, At: end, Commit: next.Index,
				Entries: raft.AppendEntry(nil, next, 9),
			})
			r.Touch()
		})
		s.Await("the replica to stop", time.Second, func() bool { return r.Err() != nil })
		s.want("what it has applied", r.Applied(), end.Index)
		s.wantWarning("of kind 9")
	})
}

func TestUnknownFieldInTheDirectoryStopsTheNode(t *testing.T) {
	for _, entry := range []json.RawMessage{[]byte(`{"version":1,"novelty":1}`), []byte(`{"version":1,"extension":{"novelty":1}}`)} {
		play(t, 1, sim.Config{Nodes: 1}, func(s *script) {
			s.Node(1).ExpectStop()
			s.Node(1).Do(func(e *engine.Engine) { _, _ = e.Replica(engine.DirectoryGroup).Append(entry) })
			s.Await("the node to stop", time.Second, func() bool { return !s.Node(1).Up() })
			s.wantWarning("novelty")
		})
	}
}
