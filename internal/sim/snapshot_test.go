package sim_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/sim"
)

// The directory's group serves these two, since it trims its log.
func TestSlowFollowerNeedsOneSnapshotHoweverOftenTheLeaderCompacts(t *testing.T) {
	limits := engine.Limits{BatchBytes: 256, SnapshotBytesPerSecond: 4 << 10, IdleCopyBytes: -1, SnapshotAfterBytes: 1 << 30}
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
	limits := engine.Limits{BatchBytes: 256, SnapshotBytesPerSecond: 2 << 10, IdleCopyBytes: -1}
	playOften(t, sim.Config{Nodes: 3, Limits: limits}, func(s *script) {
		leader := s.snapshotDirectoryWithoutNodeThree()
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

// snapshotDirectoryWithoutNodeThree kills that node, and returns the leader once it has a snapshot of several pieces.
func (s *script) snapshotDirectoryWithoutNodeThree() *engine.Replica {
	s.transfer(engine.DirectoryGroup, 1)
	s.Node(3).Kill()
	s.Node(1).CreateTopic(s.NewTopic("wide", 50, 2), func([]raft.GroupID, error) {})
	s.RunFor(2 * time.Second)
	leader := s.Node(1).Replica(engine.DirectoryGroup)
	s.Node(1).Do(func(*engine.Engine) { leader.Snapshot(func(error) {}) })
	s.RunFor(time.Second)
	return leader
}
