package sim_test

import (
	"slices"
	"testing"
	"time"

	"github.com/quorlog/quorlog/internal/diagnose"
	"github.com/quorlog/quorlog/internal/operator"
	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/sim"
)

// Neither has node 1, nor a majority of the controller.
var oneHolder, threeHolders = []raft.NodeID{7}, []raft.NodeID{5, 6, 7}

func tendOn(t *testing.T, holders []raft.NodeID, story func(s *script)) {
	t.Parallel()
	s := &script{World: sim.NewWorld(1, sim.Config{Nodes: 7, Founders: 7, ReplaceAfter: time.Hour}), t: t}
	s.tell(1, func() {
		s.start(s.Nodes()...)
		s.group = s.CreatePartition("story", holders...)
		s.writeSome(2)
		story(s)
	})
}

func (s *script) marksOn(node raft.NodeID) (count int) {
	var testimony *operator.Testimony
	s.Node(node).Testify(operator.Inquiry{Marks: true}, func(t operator.Testimony) { testimony = &t })
	s.Await("the testimony", time.Second, func() bool { return testimony != nil })
	return len(slices.DeleteFunc(testimony.Marks, func(m operator.Mark) bool { return m.Group != s.group }))
}

// copyDisks returns what stops every node, so that none remembers the newer disks, and puts the copies back.
func (s *script) copyDisks(holders []raft.NodeID) (putBack func()) {
	s.RunFor(2 * time.Second)
	log, copies := s.raft(holders[0]).Log().Clone(), map[raft.NodeID]sim.Backup{}
	for _, id := range holders {
		copies[id] = s.Node(id).Backup()
	}
	return func() {
		s.RunFor(2 * time.Second)
		for _, n := range s.Nodes() {
			n.Kill()
		}
		for _, id := range holders {
			s.Node(id).PutBack(copies[id])
		}
		s.Rewind(s.group, log)
		s.Heal()
	}
}

func (s *script) restartTogether(nodes []raft.NodeID) {
	for _, id := range nodes {
		s.Node(id).Kill()
	}
	for _, id := range nodes {
		s.Node(id).Start()
	}
	s.AwaitLeader(s.group)
}

// After a restart the same term is led twice, once in each history, so a term and an index prove nothing.
func TestALossIsFoundHoweverLateItsOnlyWitnessReturns(t *testing.T) {
	for name, c := range map[string]struct {
		holders   []raft.NodeID
		restarted bool
		// written is how many records each leader writes while the witness is away.
		written []int
	}{
		"in the copy's term":         {threeHolders, false, []int{4, 1}},
		"in a term used again":       {threeHolders, true, []int{4, 1}},
		"written over exactly":       {oneHolder, true, []int{3, 0}},
		"written over by two":        {oneHolder, true, []int{1, 3, 1}},
		"followed by very many more": {oneHolder, true, append([]int{4}, slices.Repeat([]int{1}, 70)...)},
	} {
		t.Run(name, func(t *testing.T) {
			holders := c.holders
			tendOn(t, holders, func(s *script) {
				putBack := s.copyDisks(holders)
				for _, id := range holders {
					s.Cut(id, slices.DeleteFunc([]raft.NodeID{2, 3, 4, 5, 6}, func(other raft.NodeID) bool { return slices.Contains(holders, other) })...)
				}
				if c.restarted {
					s.restartTogether(holders)
				}
				s.writeSome(3)
				putBack()
				s.start(s.Nodes()[1:]...)
				for _, records := range c.written {
					s.writeSome(records)
					s.RunFor(200 * time.Millisecond)
					s.restartTogether(holders)
				}
				s.RunFor(2 * time.Second)
				s.wantVerdict(diagnose.Degraded, "")
				s.want("whether the marks are bounded", s.marksOn(2) <= 64, true)

				s.Node(1).Start()
				s.wantVerdict(diagnose.Lost, "2-4")
				s.RunFor(2 * time.Second)
				s.want("whether the controller has it", len(s.controller().Losses()) > 0, true)
				s.acknowledge(s.wantVerdict(diagnose.Lost, "2-4"))
				s.restartTogether([]raft.NodeID{1, 2, 3, 4, 5, 6, 7})
				s.writeSome(1)
				s.AwaitSettled()
				s.RunFor(3 * time.Second)
				s.wantVerdict(diagnose.Intact, "")
				s.want("the marks that are kept with every node back", s.marksOn(2), 1)
			})
		})
	}
}

func TestASecondLossCountsThoughItEndsNoLaterThanTheFirst(t *testing.T) {
	for records, offsets := range map[int]string{1: "2-2", 3: "2-4"} {
		t.Run(offsets, func(t *testing.T) {
			tendOn(t, threeHolders, func(s *script) {
				lose := func(records int, offsets string) {
					putBack := s.copyDisks(threeHolders)
					s.writeSome(records)
					putBack()
					s.start(s.Nodes()...)
					s.RunFor(5 * time.Second)
					s.acknowledge(s.wantVerdict(diagnose.Lost, offsets))
					s.AwaitSettled()
					s.wantVerdict(diagnose.Intact, "")
				}
				lose(3, "2-4")
				lose(records, offsets)
			})
		})
	}
}
