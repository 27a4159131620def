package sim_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/sim"
)

// scrubbed finds damage within a second or two.
func scrubbed(nodes int) sim.Config {
	config := inSegments(nodes)
	config.Store.ScrubBytesPerTick, config.Store.ScrubPauseTicks = 64<<10, 1
	return config
}

func (s *script) awaitDamage(n *sim.Node) {
	s.Await("the damage to be found", 10*time.Second, func() bool { return n.Engine().Stats().Damaged > 0 })
}

func TestDamagedTailIsOverwrittenJustAsItsRepairIsDue(t *testing.T) {
	playOften(t, scrubbed(3), func(s *script) {
		s.Isolate(1)
		var doomed []*sim.Attempt
		for range 6 {
			doomed = append(doomed, s.send(1, bulky))
			s.RunFor(50 * time.Millisecond)
		}
		s.AwaitLeader(s.group, 2, 3)
		n := s.Node(1)
		s.damageBatch(1, doomed[3].Batch())
		n.CutPower()
		n.Start()
		s.awaitDamage(n)

		// Each pause makes the repair overdue when the next packet is read.
		for s.Heal(); s.raft(1).Log().End().Term == 1; {
			n.Pause(true)
			s.RunFor(110 * time.Millisecond)
			n.Pause(false)
			s.RunFor(time.Microsecond)
		}
		s.awaitRepair(1)
		s.wantIdentical()
	})
}

func TestDamageAcrossItsOwnSnapshotIsMadeUpForByAPeers(t *testing.T) {
	playOften(t, scrubbed(3), func(s *script) {
		s.writeBulk(1, 5)
		s.Node(3).Do(func(e *engine.Engine) { e.Replica(s.group).Snapshot(func(error) {}) })
		s.writeBulk(1, 5)
		s.Isolate(3)
		s.want("the start", s.deleteBefore(1, 9), "9")
		for offset := 2; offset < 8; offset++ {
			s.damage(3, offset)
		}
		s.Node(3).CutPower()
		s.Node(3).Start()
		s.RunFor(3 * time.Second)
		s.Heal()
		s.awaitRepair(3)
		s.agree()
	})
}

func TestLongRepairIsNotCalledHopeless(t *testing.T) {
	config := scrubbed(3)
	config.Limits.BatchBytes = 100
	play(t, 1, config, func(s *script) {
		s.writeBulk(1, 100)
		for offset := range 100 {
			s.damage(3, offset)
		}
		s.Node(3).DiskLatency = 300 * time.Millisecond
		s.awaitDamage(s.Node(3))
		began := s.Now()
		s.Await("the repair", 2*time.Minute, func() bool { return s.Node(3).Engine().Stats().Damaged == 0 })
		s.want("whether it took long", s.Now()-began > 6*time.Second, true)
		hopeless := func(line string) bool { return strings.Contains(line, "sound copy") }
		s.want("whether it was called hopeless", slices.ContainsFunc(s.Warnings, hopeless), false)
	})
}
