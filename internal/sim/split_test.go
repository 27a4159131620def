package sim_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/quorlog/quorlog/internal/diagnose"
	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/sim"
)

// split has nodes 1 and 2 recovered apart. They are joined by 3 and 4, which are empty, so neither recovery has given those up.
func split(t *testing.T, story func(s *script)) {
	s := &script{World: sim.NewWorld(1, sim.Config{Nodes: 4, Founders: 4, ReplaceAfter: time.Hour}), t: t}
	s.tell(1, func() {
		s.start(s.Nodes()...)
		s.beginStory()
		s.Node(2).Kill()
		other := s.Node(2).Backup()
		s.Recover(1)
		first := s.Node(1).Backup()
		s.Node(2).PutBack(other)
		s.Recover(2)
		s.Node(1).PutBack(first)

		s.Cut(1, 2, 4)
		s.Cut(3, 2, 4)
		s.Waive("one leader a term", "matching logs", "acknowledged stays", "equal state at equal index")
		s.start(s.Nodes()...)
		s.RunFor(5 * time.Second)
		story(s)
	})
}

func (s *script) wantSplit(report diagnose.Report) {
	s.t.Helper()
	if !slices.ContainsFunc(report.Findings, func(f diagnose.Finding) bool {
		return f.Verdict == diagnose.Unknown && strings.Contains(f.Problem, "two clusters")
	}) {
		s.t.Fatalf("the report is %+v", report)
	}
}

// recoverSome is Recover, but leaves the other nodes their disks. All are stopped.
func (s *script) recoverSome(survivors ...raft.NodeID) {
	others := map[raft.NodeID]sim.Backup{}
	for _, n := range s.Nodes() {
		if n.Kill(); !slices.Contains(survivors, n.ID) {
			others[n.ID] = n.Backup()
		}
	}
	s.Recover(survivors...)
	for _, n := range s.Nodes() {
		if !slices.Contains(survivors, n.ID) {
			n.PutBack(others[n.ID])
		}
	}
}

func TestClustersThatWereRecoveredApartNeverMixAndSaySo(t *testing.T) {
	split(t, func(s *script) {
		state := func() (all []any) {
			for _, n := range s.Nodes() {
				r := n.Replica(engine.DirectoryGroup).Raft()
				all = append(all, r.Leader(), r.Log().End(), r.Config())
			}
			return all
		}
		apart := state()
		s.Warnings = nil
		s.Heal()
		s.RunFor(5 * time.Second)
		for _, pair := range [][2]raft.NodeID{{1, 2}, {1, 4}, {3, 2}, {3, 4}} {
			_, there := s.Node(pair[0]).Engine().Node(pair[1])
			_, back := s.Node(pair[1]).Engine().Node(pair[0])
			s.want("whether either of two rivals listens to the other", there || back, false)
		}
		s.want("the nodes' directories", state(), apart)
		s.wantWarning("two clusters")
		s.want("whether anyone is told to empty a disk", strings.Contains(strings.Join(s.Warnings, ""), "empty its data directory and restart"), false)
		s.wantSplit(s.Check())
		s.wantSplit(s.CheckAmong(1, 3))
	})
}

func TestASplitStillShowsWhenOneSideIsRecoveredAgain(t *testing.T) {
	split(t, func(s *script) {
		s.recoverSome(1)
		s.start(s.Node(1), s.Node(2), s.Node(4))
		s.Heal()
		s.RunFor(3 * time.Second)
		s.wantSplit(s.CheckAmong(2, 4))
		s.wantSplit(s.Check())
	})
}

// Both sides have used the same terms, so Raft would take their different entries for the same.
func TestNoRecoveryJoinsTwoSidesThatWereRecoveredApart(t *testing.T) {
	split(t, func(s *script) {
		s.recoverSome(3)
		s.start(s.Node(3))
		s.recoverSome(3, 4)
		s.Heal()
		s.Node(3).Start()
		s.Node(4).Start()
		s.RunFor(5 * time.Second)
		s.want("the eras", []int{s.Node(3).Engine().Era(), s.Node(4).Engine().Era()}, []int{2, 1})
		s.wantWarning("no survivor")
	})
}

func TestASurvivorThatMissedASecondSettlementHasAPartInTheNext(t *testing.T) {
	tend(t, sim.Config{Nodes: 5}, func(s *script) {
		s.beginStory()
		s.Recover(1, 2)
		s.start(s.Node(1), s.Node(2))
		s.Recover(1, 2)
		s.Node(1).Start()
		s.Node(2).Start()
		s.RunFor(700 * time.Millisecond)
		s.Node(2).Kill()
		s.Await("the settlement", 5*time.Second, func() bool { return s.Node(1).Engine().Era() == 2 })
		s.Recover(1, 2)
		s.start(s.Nodes()...)
		s.writeSome(1)
		s.want("the era of a node that joined", s.Node(5).Engine().Era(), 3)
	})
}
