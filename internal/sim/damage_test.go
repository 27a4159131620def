package sim_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/batch"
	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/partition"
	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/sim"
	"github.com/quorlog/quorlog/internal/store"
)

// inSegments sends every batch straight to a segment, and keeps none in memory.
func inSegments(nodes int) sim.Config {
	return sim.Config{
		Nodes: nodes, Limits: engine.Limits{CacheBytes: 1},
		Store: store.Options{BulkBytes: 256, SegmentBytes: 64 << 10, ScrubBytesPerTick: -1, ReserveBytes: 64 << 10},
	}
}

var bulky = sim.Batch{Producer: -1, Padding: 300}

func (s *script) writeBulk(node raft.NodeID, count int) {
	for range count {
		s.write(node, bulky)
	}
	s.RunFor(time.Second)
}

// damage flips a bit in every stored copy of the batch at an offset.
func (s *script) damage(node raft.NodeID, offset int) {
	s.t.Helper()
	s.damageBatch(node, s.Batches(s.group)[offset])
}

func (s *script) damageBatch(node raft.NodeID, b batch.Batch) {
	s.t.Helper()
	disk, flipped := s.Node(node).Disk(), 0
	for name, content := range s.files(node) {
		if at := bytes.Index(content, b); at >= 0 && disk.FlipBit(name, int64(at+100)*8) {
			flipped++
		}
	}
	if flipped == 0 {
		s.t.Fatalf("node %d has no copy of offset %d", node, b.BaseOffset())
	}
}

func (s *script) files(node raft.NodeID) map[string][]byte {
	disk, files := s.Node(node).Disk().Clone(), map[string][]byte{}
	names, _ := disk.List()
	dir, err := disk.Lock()
	s.want("the lock's error", err, nil)
	for _, name := range names {
		file, err := dir.Open(name)
		s.want("the error of opening "+name, err, nil)
		files[name] = make([]byte, disk.FileBytes(name))
		_, _ = file.ReadAt(files[name], 0)
	}
	return files
}

func (s *script) fetch(node raft.NodeID, offset partition.Offset) (first batch.Batch, result error) {
	ended := false
	s.Node(node).Do(func(*engine.Engine) {
		s.Node(node).Partition(s.group).Fetch(partition.Wanted{Offset: offset, MaxBytes: 1, AtLeastOne: true}, func(batches [][]byte, err error) {
			if ended, result = true, err; err == nil {
				first = batches[0]
			}
		})
	})
	s.Await("a fetch", time.Second, func() bool { return ended })
	return first, result
}

func (s *script) wantWarning(phrase string) {
	s.t.Helper()
	if !slices.ContainsFunc(s.Warnings, func(line string) bool { return strings.Contains(line, phrase) }) {
		s.t.Fatalf("no warning says %q: %q", phrase, s.Warnings)
	}
}

func (s *script) awaitRepair(node raft.NodeID) {
	s.Await("the repair", 10*time.Second, func() bool {
		stats := s.Node(node).Engine().Stats()
		return stats.Repairs > 0 && stats.Damaged == 0
	})
}

func TestFlippedBitOnAMinorityLosesNothing(t *testing.T) {
	for name, config := range map[string]sim.Config{"in the journal": three, "in a segment": inSegments(3)} {
		t.Run(name, func(t *testing.T) {
			playOften(t, config, func(s *script) {
				s.Node(3).Kill()
				s.writeBulk(1, 10)
				s.Node(1).CutPower()
				s.Node(2).CutPower()
				s.damage(1, 4)

				// Were the log cut at the damage, these two would carry on without the rest.
				s.Node(1).Start()
				s.Node(3).Start()
				s.RunFor(20 * time.Second)
				s.want("whether anyone serves", s.Leader(s.group) != nil, false)
				s.wantWarning("offsets 4 to")

				s.Node(2).Start()
				s.awaitRepair(1)
				s.wantIdentical()
				s.want("the next offset", s.write(s.Leader(s.group).ID, anonymous), 10)
			})
		})
	}
}

func TestReplicasDamagedInDifferentPlacesRepairEachOther(t *testing.T) {
	playOften(t, inSegments(3), func(s *script) {
		s.writeBulk(1, 12)
		for _, n := range s.Nodes() {
			n.CutPower()
			s.damage(n.ID, 3*int(n.ID))
		}
		s.StartAll()
		s.wantIdentical()
		s.want("the repairs", s.Reached["damage repaired"], 3)
	})
}

func TestReadThatMeetsDamageFailsAndThenSucceeds(t *testing.T) {
	playOften(t, inSegments(3), func(s *script) {
		s.writeBulk(1, 10)
		s.damage(1, 4)
		_, err := s.fetch(1, 4)
		s.want("whether the fetch failed", err != nil, true)
		s.awaitRepair(1)
		got, err := s.fetch(1, 4)
		s.want("the batch", got, s.Batches(s.group)[4])
		s.want("the error", err, nil)
		s.want("the term", s.raft(1).Term(), 1)
	})
}

func TestScrubRepairsWhatNobodyReads(t *testing.T) {
	config := inSegments(3)
	config.Store.ScrubBytesPerTick, config.Store.ScrubPauseTicks = 4<<10, 10
	playOften(t, config, func(s *script) {
		s.writeBulk(1, 10)
		s.damage(3, 4)
		s.awaitRepair(3)
		s.Node(3).CutPower()
		s.StartAll()
		s.wantIdentical()
		s.want("the repairs after a restart", s.Node(3).Engine().Stats().Repairs, 0)
	})
}

func TestOnlyCopyNamesItsDamagedOffsetsAndServesTheRest(t *testing.T) {
	playOften(t, inSegments(1), func(s *script) {
		s.writeBulk(1, 10)
		s.damage(1, 4)
		for offset := range partition.Offset(10) {
			got, err := s.fetch(1, 9-offset)
			if s.want("whether the fetch failed", err != nil, offset == 5); err == nil {
				s.want("the offset read", got.BaseOffset(), 9-offset)
			}
		}
		s.RunFor(10 * time.Second)
		s.wantWarning("offsets 4 to 4 are damaged")
		s.want("the next offset", s.write(1, anonymous), 10)
	})
}

func TestDamagedDirectorySnapshotDeletesNothing(t *testing.T) {
	playOften(t, sim.Config{Nodes: 5}, func(s *script) {
		s.write(1, anonymous)
		s.RunFor(time.Second)
		for _, n := range s.Nodes() {
			n.Do(func(e *engine.Engine) { e.Replica(engine.DirectoryGroup).Snapshot(func(error) {}) })
		}
		s.RunFor(time.Second)
		for _, n := range s.Nodes() {
			n.CutPower()
			for name := range s.files(n.ID) {
				if n.ID <= 2 && strings.HasSuffix(name, ".snapshot") {
					s.want("whether a bit was flipped", n.Disk().FlipBit(name, 800), true)
				}
			}
		}
		s.StartAll()
		s.awaitRepair(1)
		s.awaitRepair(2)
		s.wantIdentical()
		s.want("the next offset", s.write(s.Leader(s.group).ID, anonymous), 1)
	})
}

func TestFailedSyncStopsTheNodeAndItAcknowledgesNothing(t *testing.T) {
	playOften(t, sim.Config{Nodes: 1, Store: store.Options{ScrubBytesPerTick: -1}}, func(s *script) {
		s.write(1, anonymous)
		s.Node(1).FailDiskAt(2) // the write, then its sync
		s.want("the outcome", s.outcome(s.send(1, anonymous)), kerr.RequestTimedOut)
		s.Await("the node to stop", time.Second, func() bool { return !s.Node(1).Up() })
		s.wantWarning("sync")
		s.Node(1).CutPower()
		s.StartAll()
		s.AwaitLeader(s.group)
		s.want("the next offset", s.write(1, anonymous), 1)
	})
}

func TestPowerCutOfOneWhileOthersSleepSplitsNothing(t *testing.T) {
	playOften(t, sim.Config{Nodes: 5}, func(s *script) {
		s.Isolate(4)
		s.Isolate(5)
		for range 5 {
			s.write(1, anonymous)
		}
		s.Node(1).CutPower()
		s.Node(1).Start()
		s.Heal()
		s.Isolate(2)
		s.Isolate(3)
		s.want("the next offset", s.write(s.AwaitLeader(s.group, 1).ID, anonymous), 5)
		s.Heal()
		s.wantIdentical()
	})
}

func TestOlderCopyOfADiskRejoinsAsANewMember(t *testing.T) {
	playOften(t, three, func(s *script) {
		backup, old := s.Node(3).Backup(), s.Node(3).Engine().Self()
		s.writeBulk(1, 3)
		s.Isolate(2)
		s.write(1, anonymous)
		s.Node(1).Kill()
		s.Heal()

		// Only node 1 still has the last write, so these two must not elect.
		s.Node(3).PutBack(backup)
		s.Node(3).Start()
		s.RunFor(20 * time.Second)
		s.want("whether anyone leads", s.Leader(s.group) != nil, false)
		s.wantWarning("older copy")

		s.StartAll()
		s.wantIdentical()
		s.want("whether the old member is left", s.raft(1).Config().Contains(old), false)
		s.want("the batches", len(s.Batches(s.group)), 4)
	})
}

func TestDirectoryThatLostItsVotesRejoinsAsANewMember(t *testing.T) {
	playOften(t, three, func(s *script) {
		old := s.Node(1).Engine().Self()
		s.writeBulk(1, 3)
		s.Node(1).CutPower()
		for _, name := range []string{"journal-0", "journal-1"} {
			for sector := range s.Node(1).Disk().FileBytes(name) / 512 {
				s.Node(1).Disk().FlipBit(name, sector*512*8)
			}
		}
		s.StartAll()
		s.wantWarning("set aside")
		s.wantIdentical()
		s.want("whether it is the same member", s.Node(1).Engine().Self() == old, false)
	})
}
