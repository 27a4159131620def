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

// Nodes 1 and 2 are recovered apart, and each is joined by an empty node, which neither recovery has given up.
func TestClustersThatWereRecoveredApartNeverMixAndSaySo(t *testing.T) {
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
		state := func() (all []any) {
			for _, n := range s.Nodes() {
				r := n.Replica(engine.DirectoryGroup).Raft()
				all = append(all, r.Leader(), r.Log().End(), r.Config())
			}
			return all
		}
		wantSplit := func(report diagnose.Report) {
			t.Helper()
			if !slices.ContainsFunc(report.Findings, func(f diagnose.Finding) bool {
				return f.Verdict == diagnose.Unknown && strings.Contains(f.Problem, "two clusters")
			}) {
				t.Fatalf("the report is %+v", report)
			}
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
		wantSplit(s.Check())
		wantSplit(s.CheckAmong(1, 3))
	})
}
