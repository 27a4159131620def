package sim_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/quorlog/quorlog/internal/controller"
	"github.com/quorlog/quorlog/internal/diagnose"
	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/operator"
	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/sim"
)

// wantVerdict also wants the story's offsets in the worst finding, as in "2-4" or "2-".
func (s *script) wantVerdict(verdict diagnose.Verdict, offsets string) diagnose.Report {
	s.t.Helper()
	report, found := s.Check(), ""
	if report.Verdict != verdict {
		s.t.Fatalf("the verdict is not %s: %+v", verdict, report)
	}
	for _, f := range report.Findings {
		for _, p := range f.Partitions {
			if f.Verdict == verdict && p.Name == story && p.From != nil {
				if found += fmt.Sprint(*p.From, "-"); p.Through != nil {
					found += fmt.Sprint(*p.Through)
				}
			}
		}
	}
	s.want("the offsets", found, offsets)
	return report
}

func (s *script) acknowledge(report diagnose.Report) {
	for i := range report.Losses {
		report.Losses[i].Acknowledged = true
	}
	s.operate(controller.Request{Losses: report.Losses})
}

func TestALossOutlastsNewRecordsAndNewDisksUntilItIsAcknowledged(t *testing.T) {
	tend(t, sim.Config{Nodes: 5}, func(s *script) {
		s.beginStory()
		s.wantVerdict(diagnose.Intact, "")
		s.Node(1).Kill()
		s.writeSome(3)
		s.RunFor(2 * time.Second)
		s.wantVerdict(diagnose.Degraded, "")
		s.Node(2).Kill()
		s.Node(3).Kill()
		s.start(s.Node(1))
		s.wantVerdict(diagnose.Unknown, "")

		s.Recover(1, 4)
		s.comeBack(1, 4)
		s.wantVerdict(diagnose.Lost, "2-4")
		s.wantStoryToGoOn(2)
		s.writeSome(5)
		for _, survivor := range []raft.NodeID{1, 4} {
			s.Node(survivor).Kill()
			s.Node(survivor).Wipe()
			s.start(s.Node(survivor))
			s.RunFor(5 * time.Second)
		}
		s.acknowledge(s.wantVerdict(diagnose.Lost, "2-4"))
		s.AwaitSettled()
		s.wantVerdict(diagnose.Intact, "")
	})
}

func TestALossThatNoSurvivorSawIsNotCalledIntact(t *testing.T) {
	tend(t, sim.Config{Nodes: 3}, func(s *script) {
		s.beginStory()
		s.Node(1).Kill()
		s.writeSome(3)
		s.Recover(1)
		s.comeBack(1)
		s.wantStoryToGoOn(2)
		s.wantVerdict(diagnose.Unknown, "2-")
	})
}

func TestEmptyingEveryReplicaIsALossBeforeAndAfterARecovery(t *testing.T) {
	tend(t, sim.Config{Nodes: 5}, func(s *script) {
		s.beginStory()
		s.RunFor(2 * time.Second)
		for _, n := range s.Nodes()[:3] {
			n.Wipe()
			n.Start()
		}
		s.RunFor(3 * time.Second)
		s.wantVerdict(diagnose.Lost, "0-1")
		s.Recover(4, 5)
		s.comeBack(4, 5)
		s.wantStoryToGoOn(0)
		s.wantVerdict(diagnose.Lost, "0-1")
	})
}

func TestDamageIsALossOnlyIfEveryReplicaHasIt(t *testing.T) {
	tend(t, sim.Config{Nodes: 3}, func(s *script) {
		s.group = s.CreatePartition("story", 1, 2, 3)
		s.writeBulk(s.AwaitLeader(s.group).ID, 6)
		for _, n := range s.Nodes() {
			n.Kill()
			s.damage(n.ID, 2)
		}
		s.start(s.Nodes()[:2]...)
		s.RunFor(2 * time.Second)
		s.wantVerdict(diagnose.Unknown, "2-2")
		s.start(s.Node(3))
		s.RunFor(2 * time.Second)
		s.wantVerdict(diagnose.Lost, "2-2")
	})
}

func TestAnInquiryStopsReadingOnceItsAskerHasGone(t *testing.T) {
	tend(t, sim.Config{Nodes: 3}, func(s *script) {
		s.beginStory()
		var digests []operator.Digest
		span := operator.Span{Group: s.group, From: 1, Through: 2}
		s.Node(1).Testify(operator.Inquiry{Spans: []operator.Span{span, span}}, func(t operator.Testimony) { digests = t.Digests })
		s.Node(1).Pause(true)
		s.RunFor(20 * time.Second)
		s.Node(1).Pause(false)
		s.Await("the testimony", time.Second, func() bool { return digests != nil })
		s.want("the second span's problem", digests[1].Problem, operator.Busy)
	})
}

func TestEachCauseIsOneIncidentWhateverTheClocksSay(t *testing.T) {
	during := func(s *script, set func(bool)) {
		set(true)
		for range 70 {
			s.send(2, anonymous)
			s.RunFor(100 * time.Millisecond)
		}
		set(false)
	}
	away := func(leave func(*sim.Node)) func(*script, *sim.Node) {
		return func(s *script, n *sim.Node) {
			leave(n)
			s.RunFor(5 * time.Second)
			n.Start()
		}
	}
	for cause, provoke := range map[diagnose.Cause]func(*script, *sim.Node){
		diagnose.ProcessCrashed: away((*sim.Node).CutPower),
		diagnose.Shutdown:       away((*sim.Node).Shutdown),
		diagnose.DiskReplaced:   away((*sim.Node).Wipe),
		diagnose.ProcessPaused: func(s *script, n *sim.Node) {
			n.Pause(true)
			s.RunFor(5 * time.Second)
			n.Pause(false)
		},
		diagnose.DiskSlow: func(s *script, n *sim.Node) { during(s, n.StallDisk) },
		diagnose.DiskFull: func(s *script, n *sim.Node) {
			during(s, func(full bool) { n.Fill(map[bool]int64{true: 8 << 10, false: -1}[full]) })
		},
		diagnose.Network: func(s *script, _ *sim.Node) {
			during(s, func(cut bool) {
				if s.Heal(); cut {
					s.Isolate(2)
				}
			})
		},
		diagnose.DiskDamaged: func(s *script, n *sim.Node) {
			s.writeBulk(2, 6)
			n.Kill()
			s.damage(2, 2)
			n.Start()
		},
		diagnose.Rebalance: func(s *script, _ *sim.Node) { s.operate(controller.Request{Drain: &controller.Drain{Node: 2}}) },
	} {
		t.Run(string(cause), func(t *testing.T) {
			tend(t, sim.Config{Nodes: 3}, func(s *script) {
				s.Node(3).SetWallError(time.Hour)
				s.createTopic("many", 12, 3)
				s.group = s.CreatePartition("story", 2, 1, 3)
				s.AwaitLeader(s.group, 2)
				s.transfer(engine.DirectoryGroup, 2)
				s.RunFor(time.Minute)
				s.Node(2).SetWallError(-time.Minute)
				provoke(s, s.Node(2))
				s.RunFor(15 * time.Second)
				incidents := s.Explain(diagnose.ExplainOptions{Since: 45 * time.Second, Topic: "story"}).Incidents
				if cause == diagnose.DiskDamaged {
					incidents = slices.DeleteFunc(incidents, func(in diagnose.Incident) bool { return in.Cause == diagnose.ProcessCrashed })
				}
				if len(incidents) != 1 || incidents[0].Cause != cause || !slices.Equal(incidents[0].Nodes, []int32{2}) {
					t.Fatalf("the incidents are %+v", incidents)
				}
				in := incidents[0]
				t.Log(in.What, in.Discarded)
				s.want("whether elections are counted", in.Elections > 0, cause != diagnose.DiskDamaged)
				if cause == diagnose.Network {
					s.want("whether entries were discarded", in.DiscardedEntries > 0, true)
					s.want("whether they had been acknowledged", in.Acknowledged, "no")
				}
			})
		})
	}
}

func TestAPauseWhoseRecordIsGoneIsNotPutDownToTheNetwork(t *testing.T) {
	tend(t, three, func(s *script) {
		s.RunFor(20 * time.Second)
		n := s.Node(2)
		n.Pause(true)
		s.RunFor(5 * time.Second)
		n.Pause(false)
		s.RunFor(40 * time.Second)
		want := func(want ...diagnose.Cause) {
			s.RunFor(5 * time.Second)
			var causes []diagnose.Cause
			for _, in := range s.Explain(diagnose.ExplainOptions{}).Incidents {
				causes = append(causes, in.Cause)
			}
			s.want("the causes", causes, want)
		}
		n.Kill()
		want(diagnose.UnknownCause, diagnose.ProcessCrashed)
		n.Wipe()
		n.Start()
		want(diagnose.UnknownCause, diagnose.DiskReplaced)
	})
}
