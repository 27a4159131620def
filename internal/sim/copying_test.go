package sim_test

import (
	"testing"
	"time"

	"github.com/quorlog/quorlog/internal/controller"
	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/sim"
)

// quickWhenIdle is slowCopies, but as shipped while nobody writes.
func quickWhenIdle(nodes int) sim.Config {
	config := slowCopies(nodes)
	config.Limits.IdleCopyBytes = 0
	return config
}

func (s *script) moveToFour(groups ...raft.GroupID) {
	for _, group := range groups {
		s.reassign(controller.Reassignment{Group: group, Replicas: []int32{1, 2, 4}})
	}
}

// copiedIn returns the bytes that node 4 gains of a group while some time passes.
func (s *script) copiedIn(d time.Duration, group raft.GroupID) int {
	before := s.Node(4).Replica(group).Bytes()
	s.RunFor(d)
	return int(s.Node(4).Replica(group).Bytes() - before)
}

func TestIdleClusterCopiesAsFastAsItIsAcknowledged(t *testing.T) {
	tend(t, quickWhenIdle(4), func(s *script) {
		group := s.fillPartition("story")
		s.moveToFour(group)
		s.awaitVoters(group, 2*time.Second, 1, 2, 4)
	})
}

func TestIdleClusterSendsALoneSnapshotAsFastAsItIsPulled(t *testing.T) {
	limits := engine.Limits{BatchBytes: 256, SnapshotBytesPerSecond: 512}
	play(t, 1, sim.Config{Nodes: 3, Limits: limits}, func(s *script) {
		leader := s.snapshotDirectoryWithoutNodeThree()
		s.want("whether it would take long at the rate", leader.LatestSnapshot().Bytes > 8*512, true)
		s.Node(3).Start()
		s.Await("the snapshot", 2*time.Second, func() bool { return s.Reached["snapshot installed"] > 0 })
	})
}

func TestCopyFallsBackToItsRateWhenAnyNodeTakesWrites(t *testing.T) {
	for leader, rate := range map[raft.NodeID]int{1: copyRate / 4, 4: copyRate} {
		tend(t, quickWhenIdle(4), func(s *script) {
			other, group := s.CreatePartition("other", leader), s.fillPartition("story")
			s.SlowNetwork(4 * copyRate)
			s.moveToFour(group)
			s.eventually("the copy to begin", 2*time.Second, func() bool { return s.Node(4).Replica(group) != nil })
			s.RunFor(time.Second)
			s.want("whether it is ahead of its rate", s.copiedIn(500*time.Millisecond, group) > copyRate, true)
			s.keepWriting(anonymous, other)
			s.RunFor(300 * time.Millisecond)
			if copied := s.copiedIn(3*time.Second, group) / 3; copied < rate/2 || copied > rate*5/4 {
				t.Fatalf("beside a writer on node %d it copied %d bytes a second, at a rate of %d", leader, copied, rate)
			}
		})
	}
}

func TestCopiesTakeTurnsOnASlowLinkAndDoNotFloodIt(t *testing.T) {
	const speed = copyRate / 2
	tend(t, quickWhenIdle(4), func(s *script) {
		first, second := s.fillPartition("first"), s.fillPartition("second")
		s.SlowNetwork(speed)
		s.moveToFour(first, second)
		var longest time.Duration
		for range 500 {
			s.RunFor(20 * time.Millisecond)
			longest = max(longest, s.Queued(1, 4))
		}
		// A batch alone takes a fifth of a second, and a window two seconds.
		if longest > 700*time.Millisecond {
			t.Errorf("a heartbeat could wait for %v", longest)
		}
		for _, group := range []raft.GroupID{first, second} {
			if copied := int(s.Node(4).Replica(group).Bytes()) / 10; copied < speed/3 {
				t.Errorf("one of two copies got %d bytes a second, of %d", copied, speed)
			}
		}
	})
}

func TestCopyDoesNotFloodAStalledDisk(t *testing.T) {
	config := quickWhenIdle(4)
	config.Limits.WindowBytes = 256 << 10
	tend(t, config, func(s *script) {
		group := s.fillPartition("story")
		s.Node(4).DiskLatency = 20 * time.Millisecond
		s.moveToFour(group)
		s.Await("the copy to begin", 2*time.Second, func() bool { return s.Node(4).Replica(group) != nil && s.Node(4).Replica(group).Raft().Durable() > 0 })
		s.Node(4).StallDisk(true)
		s.RunFor(3 * time.Second)
		if backlog := s.Node(4).Engine().Stats().BacklogBytes; backlog > 6*config.Limits.BatchBytes {
			t.Errorf("%d bytes wait for the disk", backlog)
		}
		s.Node(4).StallDisk(false)
		s.awaitVoters(group, 10*time.Second, 1, 2, 4)
	})
}
