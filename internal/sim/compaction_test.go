package sim_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/partition"
	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/sim"
)

// put is a batch with a record for each key. "-k" deletes k.
func put(keys ...string) sim.Batch { return sim.Batch{Producer: -1, Keys: keys, Padding: 300} }

func (s *script) compactEagerly(more ...string) {
	s.configure(1, append([]string{"cleanup.policy=compact", "segment.ms=1", "min.cleanable.dirty.ratio=0"}, more...)...)
}

// writeKeys writes so many batches, to so many keys in turn.
func (s *script) writeKeys(node raft.NodeID, count, keys int) {
	for i := range count {
		s.write(node, put(fmt.Sprint("k", i%keys)))
	}
}

// content lists the key and offset of each record, as a consumer that goes to the end sees them.
func (s *script) content(node raft.NodeID) string {
	s.t.Helper()
	var seen []string
	for offset := s.partition(node).Start(); offset < s.partition(node).End(); {
		b, err := s.fetch(node, offset)
		s.want("the fetch's error", err, nil)
		for record := range b.Records() {
			if record.Value == nil {
				record.Key = append([]byte("-"), record.Key...)
			}
			seen = append(seen, fmt.Sprintf("%s@%d", record.Key, record.Offset))
		}
		offset = partition.Offset(b.LastOffset()) + 1
	}
	return strings.Join(seen, " ")
}

// wantContent waits a little for orders to be carried out, and then reads every replica.
func (s *script) wantContent(want string) {
	s.t.Helper()
	s.RunFor(2 * time.Second)
	s.Await("the space to be freed", 10*time.Second, func() bool { return s.Freed(s.group) })
	for _, n := range s.Nodes() {
		if s.partition(n.ID) != nil {
			s.want(fmt.Sprint("the content of node ", n.ID), s.content(n.ID), want)
		}
	}
}

func TestCompactionKeepsTheLatestAndThenDropsTombstones(t *testing.T) {
	play(t, 1, inSegments(3), func(s *script) {
		now := s.UnixMilli()
		s.write(1, sim.Batch{Producer: 7, Keys: []string{"a", "b"}, Timestamp: now + 900})
		s.write(1, sim.Batch{Producer: -1, Timestamp: now})
		s.write(1, sim.Batch{Producer: -1, Keys: []string{"a", "c", "b"}, Timestamp: now + 100})
		s.write(1, sim.Batch{Producer: -1, Keys: []string{"-c"}, Timestamp: now})
		s.compactEagerly("delete.retention.ms=10000")
		s.wantContent("@2 a@3 b@5 -c@6")
		s.want("the bytes in segments", s.segmentBytes(2), 0)
		s.RunFor(5 * time.Second)
		s.wantContent("@2 a@3 b@5 -c@6")
		s.wantContent("@2 a@3 b@5")

		s.want("the start", s.partition(1).Start(), 0)
		s.want("the first of a time", s.offsetAt(1, now+101), 5)
		s.want("the newest", s.offsetAt(1, -1), 5)
		s.want("the offset of a retry", s.write(1, sim.Batch{Producer: 7, Records: 2}), 0)
		s.wantUndisturbed()
	})
}

func TestEachSettingHoldsCompactionBackOrBringsItOn(t *testing.T) {
	play(t, 1, sim.Config{Nodes: 1}, func(s *script) {
		s.configure(1, "cleanup.policy=compact", "segment.ms=10000")
		s.writeKeys(1, 4, 3)
		s.RunFor(7 * time.Second)
		s.wantContent("k0@0 k1@1 k2@2 k0@3")
		s.wantContent("k1@1 k2@2 k0@3")

		// A quarter is dirty, which is too little until the greatest lag has passed.
		s.configure(1, "segment.ms=1", "max.compaction.lag.ms=10000")
		s.write(1, put("k1"))
		s.RunFor(7 * time.Second)
		s.wantContent("k1@1 k2@2 k0@3 k1@4")
		s.wantContent("k2@2 k0@3 k1@4")

		// The least lag spares the younger of two writes.
		s.configure(1, "min.cleanable.dirty.ratio=0.2", "min.compaction.lag.ms=5000")
		s.write(1, put("k2"))
		s.wantContent("k2@2 k0@3 k1@4 k2@5")
		s.write(1, put("k0"))
		s.wantContent("k2@2 k0@3 k1@4 k2@5 k0@6")
		s.wantContent("k0@3 k1@4 k2@5 k0@6")
		s.wantContent("k1@4 k2@5 k0@6")

		s.configure(1, "min.compaction.lag.ms=0", "max.compaction.lag.ms=3600000", "segment.ms=3600000", "segment.bytes=1048576")
		half := sim.Batch{Producer: -1, Keys: []string{"k1"}, Padding: 600 << 10}
		s.write(1, half)
		s.wantContent("k1@4 k2@5 k0@6 k1@7")
		s.write(1, half)
		s.wantContent("k2@5 k0@6 k1@8")
	})
}

func TestKeysThatDoNotFitInMemoryAreCompactedOnDisk(t *testing.T) {
	play(t, 1, sim.Config{Nodes: 1, Limits: engine.Limits{RewriteBytes: 100}}, func(s *script) {
		s.writeKeys(1, 17, 7)
		s.compactEagerly()
		s.wantContent("k3@10 k4@11 k5@12 k6@13 k0@14 k1@15 k2@16")
		s.write(1, put("k4", "x", "y"))
		s.write(1, put("k1", "x", "z"))
		s.wantContent("k3@10 k5@12 k6@13 k0@14 k2@16 k4@17 y@19 k1@20 x@21 z@22")
	})
}

func TestSmallDeletionDoesNotRewriteWhatIsCompacted(t *testing.T) {
	play(t, 1, inSegments(1), func(s *script) {
		s.writeKeys(1, 100, 100)
		s.compactEagerly("cleanup.policy=compact,delete")
		s.RunFor(2 * time.Second)
		whole := s.Node(1).Replica(s.group).LatestSnapshot()
		s.deleteBefore(1, 5)
		s.RunFor(2 * time.Second)
		s.want("the snapshot", s.Node(1).Replica(s.group).LatestSnapshot(), whole)
		s.deleteBefore(1, 98)
		s.wantContent("k98@98 k99@99")
		s.want("whether the space is free", s.partition(1).Bytes() < whole.Bytes/10, true)
		s.configure(1, "retention.bytes=1")
		s.wantContent("k99@99")
		s.configure(1, "retention.ms=1")
		s.wantContent("")
		s.want("whether the space is free", s.partition(1).Bytes() < 200, true)
	})
}

func TestPowerCutAtEachDiskOperationOfACompaction(t *testing.T) {
	config := inSegments(1)
	config.Limits.RewriteBytes = 100
	for operations, finished := 1, false; !finished; operations++ {
		play(t, uint64(operations), config, func(s *script) {
			s.writeKeys(1, 6, 4)
			s.compactEagerly("delete.retention.ms=0", "segment.ms=500")
			s.RunFor(time.Second)
			s.write(1, put("k2", "-k3"))
			s.write(1, put("k4"))
			n := s.Node(1)
			n.CutPowerAt(operations)
			s.RunFor(4 * time.Second)
			finished = n.Disarm()
			s.want("whether it took many operations", !finished || operations > 30, true)
			s.StartAll()
			s.RunFor(2 * time.Second)
			s.wantContent("k0@4 k1@5 k2@6 k4@8")
			s.want("the snapshot files", len(s.snapshotFiles(1)), 1)
		})
	}
}

func (s *script) snapshotFiles(node raft.NodeID) (found []string) {
	names, _ := s.Node(node).Disk().List()
	for _, name := range names {
		if strings.Contains(name, "snapshot") {
			found = append(found, name)
		}
	}
	return found
}

func TestNewReplicaOfACompactedPartition(t *testing.T) {
	config := inSegments(3)
	config.Limits.BatchBytes = 500
	playOften(t, config, func(s *script) {
		s.want("the error of removing", s.place(3, engine.Outsider), nil)
		s.write(1, sim.Batch{Producer: 7, Keys: []string{"k0"}})
		s.writeKeys(1, 20, 3)
		s.compactEagerly()
		s.RunFor(2 * time.Second)
		s.configure(1, "segment.ms=3600000")
		s.writeKeys(1, 2, 3)
		s.Node(1).Do(func(e *engine.Engine) { e.Replica(s.group).Snapshot(func(error) {}) })
		s.want("the error of adding", s.place(3, engine.Voter), nil)
		s.transfer(s.group, 3)
		s.want("the snapshots installed", s.Node(3).Engine().Stats().SnapshotsInstalled, 1)
		s.wantContent("k2@18 k0@19 k1@20 k0@21 k1@22")
		s.want("the offset of a retry", s.write(3, sim.Batch{Producer: 7}), 0)
		s.compactEagerly()
		s.wantContent("k2@18 k0@21 k1@22")
	})
}

func TestReplicaThatWasAwayWhileAKeyWasDeletedIsElected(t *testing.T) {
	playOften(t, inSegments(3), func(s *script) {
		s.write(1, put("gone", "kept"))
		s.agree()
		s.Node(3).Kill()
		s.write(1, put("-gone"))
		s.compactEagerly("delete.retention.ms=1000")
		s.RunFor(10 * time.Second)
		s.StartAll()
		s.transfer(s.group, 3)
		s.want("the new leader's content", s.content(3), "kept@1")
	})
}

func TestReplicaThatIsElectedBeforeItHasCompactedServesNoDeletedKey(t *testing.T) {
	playOften(t, inSegments(3), func(s *script) {
		s.write(1, put("gone", "kept"))
		s.write(1, put("-gone"))
		s.agree()
		// It replays both orders, but its compaction never begins.
		resume := s.Node(3).OccupyRewriters()
		s.compactEagerly("delete.retention.ms=1000")
		s.RunFor(5 * time.Second)
		s.transfer(s.group, 3)
		_, err := s.fetch(3, 0)
		s.want("whether it refuses", errors.Is(err, partition.ErrBehind), true)
		s.write(3, put("new"))
		resume()
		s.wantContent("kept@1 new@3")
	})
}

func TestTombstonesTimeRunsFromWhenASlowCompactionEnds(t *testing.T) {
	play(t, 1, inSegments(1), func(s *script) {
		s.write(1, put("gone"))
		s.write(1, put("-gone"))
		resume := s.Node(1).OccupyRewriters()
		s.compactEagerly("delete.retention.ms=3000")
		s.RunFor(10 * time.Second)
		s.want("the content", s.content(1), "gone@0 -gone@1")
		resume()
		s.wantContent("-gone@1")
		s.wantContent("")
	})
}

func TestDamageToWhatIsCompactedIsRepairedFromAPeer(t *testing.T) {
	playOften(t, scrubbed(3), func(s *script) {
		s.writeKeys(1, 6, 2)
		s.compactEagerly()
		s.wantContent("k0@4 k1@5")
		s.damage(1, 5)
		s.awaitDamage(s.Node(1))
		s.awaitRepair(1)
		s.wantContent("k0@4 k1@5")
	})
}

func TestDamageThatPeersHaveCompactedAwayLosesNoKey(t *testing.T) {
	playOften(t, inSegments(3), func(s *script) {
		s.writeKeys(1, 6, 4)
		s.Node(3).Do(func(e *engine.Engine) { e.Replica(s.group).Snapshot(func(error) {}) })
		s.RunFor(time.Second)
		s.damage(3, 2)
		resume := s.Node(3).OccupyRewriters()
		s.compactEagerly()
		s.RunFor(2 * time.Second)
		resume()
		s.wantContent("k2@2 k3@3 k0@4 k1@5")
		s.awaitRepair(3)
	})
}
