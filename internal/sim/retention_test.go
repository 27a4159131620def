package sim_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/partition"
	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/sim"
)

// configure sets configs, each written name=value.
func (s *script) configure(through raft.NodeID, assignments ...string) {
	s.t.Helper()
	configs, ended := map[string]string{}, false
	for _, assignment := range assignments {
		name, value, _ := strings.Cut(assignment, "=")
		configs[name] = value
	}
	s.Node(through).Configure(s.group, configs, func(err error) {
		s.want("the edit's error", err, nil)
		ended = true
	})
	s.Await("the edit", 10*time.Second, func() bool { return ended })
}

// deleteBefore returns the new start, or the error's name.
func (s *script) deleteBefore(node raft.NodeID, offset partition.Offset) (result string) {
	s.Node(node).DeleteBefore(s.group, offset, func(start partition.Offset, err *kerr.Error) {
		if result = fmt.Sprint(start); err != nil {
			result = err.Message
		}
	})
	s.Await("the deletion", time.Minute, func() bool { return result != "" })
	return result
}

func (s *script) partition(node raft.NodeID) *partition.Partition {
	return s.Node(node).Partition(s.group)
}

func (s *script) awaitStart(node raft.NodeID, start partition.Offset, limit time.Duration) {
	s.Await(fmt.Sprint("the start to reach ", start), limit, func() bool { return s.partition(node).Start() >= start })
	s.want("the start", s.partition(node).Start(), start)
}

func (s *script) segmentBytes(node raft.NodeID) (bytes int64) {
	disk := s.Node(node).Disk()
	names, _ := disk.List()
	for _, name := range names {
		if strings.Contains(name, "segment") && strings.HasPrefix(name, fmt.Sprint(s.group, "-")) {
			bytes += disk.FileBytes(name)
		}
	}
	return bytes
}

func (s *script) offsetAt(node raft.NodeID, timestamp int64) int64 {
	offset := int64(-2)
	s.Node(node).Do(func(*engine.Engine) {
		note := func(found partition.Found, err error) {
			s.want("the lookup's error", err, nil)
			offset = found.Offset
		}
		if timestamp < 0 {
			s.partition(node).NewestOffset(note)
		} else {
			s.partition(node).OffsetAt(timestamp, note)
		}
	})
	s.Await("a lookup", time.Second, func() bool { return offset != -2 })
	return offset
}

// dated is a batch whose time is so long after the present.
func (s *script) dated(ahead time.Duration) sim.Batch {
	return sim.Batch{Producer: -1, Padding: 300, Timestamp: s.UnixMilli() + ahead.Milliseconds()}
}

func TestIdlePartitionIsFreedWithinSecondsOfFallingDue(t *testing.T) {
	play(t, 1, inSegments(3), func(s *script) {
		s.configure(1, "retention.ms=20000")
		s.write(1, s.dated(0))
		s.write(1, s.dated(5*time.Second))
		s.transfer(s.group, 2)
		s.RunFor(19 * time.Second)
		s.want("the start", s.partition(2).Start(), 0)
		s.want("whether it has been quiet", s.raft(2).IsQuiet(), true)
		s.want("whether there are segments", s.segmentBytes(3) > 0, true)
		s.awaitStart(2, 1, 2*time.Second)
		s.awaitStart(2, 2, 6*time.Second)
		s.RunFor(time.Second)
		for _, n := range s.Nodes() {
			s.want("the bytes in segments", s.segmentBytes(n.ID), 0)
		}
		s.want("the next offset", s.write(2, bulky), 2)
		s.wantUndisturbed()
	})
}

func TestWaitingPartitionsTakeNoTurns(t *testing.T) {
	play(t, 1, sim.Config{Nodes: 1}, func(s *script) {
		s.configure(1, "cleanup.policy=compact,delete", "retention.bytes=10000")
		s.write(1, put("a"))
		s.RunFor(time.Second)
		r, turns := s.Node(1).Replica(s.group), 0
		changed := r.Changed
		r.Changed = func() { turns++; changed() }
		s.RunFor(10 * time.Minute)
		s.want("the turns", turns, 0)
	})
}

func TestOldAndUndatedRecordsStayForTheWholeRetention(t *testing.T) {
	play(t, 1, sim.Config{Nodes: 1}, func(s *script) {
		inSeconds := s.UnixMilli() / 1000
		for _, timestamp := range []int64{1, inSeconds, partition.NoTimestamp} {
			s.write(1, sim.Batch{Producer: -1, Timestamp: timestamp})
		}
		s.RunFor(2 * time.Minute)
		s.want("the start by default", s.partition(1).Start(), 0)
		s.configure(1, "retention.ms=180000")
		s.RunFor(55 * time.Second)
		s.want("the start", s.partition(1).Start(), 0)
		s.awaitStart(1, 3, 10*time.Second)
	})
}

func TestRecordFromTheFutureHoldsNoneBackOnceItIsDeleted(t *testing.T) {
	play(t, 1, inSegments(1), func(s *script) {
		s.configure(1, "retention.ms=3000")
		for _, ahead := range []time.Duration{time.Hour, 0, 0, 0, 10 * time.Second} {
			s.write(1, s.dated(ahead))
		}
		s.RunFor(5 * time.Second)
		s.want("the start", s.deleteBefore(1, 1), 1)
		s.awaitStart(1, 4, 2*time.Second)
		s.awaitStart(1, 5, 10*time.Second)
	})
}

func TestSizeLimitKeepsJustEnough(t *testing.T) {
	play(t, 1, inSegments(3), func(s *script) {
		s.writeBulk(1, 400)
		before, size := s.segmentBytes(2), len(s.Batches(s.group)[0])
		s.configure(1, fmt.Sprint("retention.bytes=", 10*size))
		s.awaitStart(1, 390, 2*time.Second)
		s.write(1, bulky)
		s.awaitStart(1, 391, 2*time.Second)
		s.want("whether most space is free", s.segmentBytes(2) < before/2, true)
	})
}

func TestDeletingRecordsKeepsProducersEpochsAndTimes(t *testing.T) {
	play(t, 1, three, func(s *script) {
		now := s.UnixMilli()
		s.write(1, sim.Batch{Producer: 7, Records: 2, Timestamp: now + 900})
		s.transfer(s.group, 2)
		s.write(2, sim.Batch{Producer: -1, Records: 3, Timestamp: now + 100})
		s.write(2, sim.Batch{Producer: -1, Timestamp: now + 500})
		s.write(2, sim.Batch{Producer: -1, Timestamp: now})

		s.want("a follower's answer", s.deleteBefore(1, 1), kerr.NotLeaderForPartition.Message)
		s.want("the answer past the end", s.deleteBefore(2, 8), kerr.OffsetOutOfRange.Message)
		s.want("the start", s.deleteBefore(2, 3), 3)
		s.want("the start", s.deleteBefore(2, 1), 3)
		s.RunFor(time.Second)
		for _, n := range s.Nodes() {
			n.CutPower()
		}
		s.StartAll()
		leader := s.AwaitLeader(s.group).ID
		s.want("the start", s.partition(leader).Start(), 3)
		s.want("the first of any time", s.offsetAt(leader, 0), 3)
		s.want("the first of a later time", s.offsetAt(leader, now+200), 5)
		s.want("the first of a time that was deleted", s.offsetAt(leader, now+800), -1)
		s.want("the newest", s.offsetAt(leader, -1), 5)
		s.want("the end of a deleted epoch", fmt.Sprint(s.partition(leader).EpochEnd(1)), "1 3")
		s.want("the offset of a retry", s.write(leader, sim.Batch{Producer: 7, Records: 2}), 0)
		s.want("the producer's next offset", s.write(leader, sim.Batch{Producer: 7, Sequence: 2}), 7)
		s.want("the start", s.deleteBefore(leader, -1), 8)
		s.want("the newest", s.offsetAt(leader, -1), -1)

		s.configure(leader, "cleanup.policy=compact")
		s.want("the answer when only compacting", s.deleteBefore(leader, 8), kerr.PolicyViolation.Message)
	})
}

func TestLeaderWithAWrongClockExpiresNothing(t *testing.T) {
	playOften(t, three, func(s *script) {
		s.configure(1, "retention.ms=30000", "message.timestamp.type=LogAppendTime")
		s.write(1, anonymous)
		s.Node(1).SetWallError(365 * 24 * time.Hour)
		a := s.send(1, sim.Batch{Producer: 7})
		s.want("the error", s.outcome(a), (*kerr.Error)(nil))
		s.want("whether the time given is the majority's", (time.Duration(s.UnixMilli()-a.AppendTime)*time.Millisecond).Abs() < time.Second, true)
		s.RunFor(35 * time.Second)
		s.want("the start", s.partition(1).Start(), 0)
		s.wantWarning("clock differs")

		s.Node(1).SetWallError(-time.Hour)
		s.RunFor(2 * time.Second)
		s.want("the start", s.partition(1).Start(), 0)
		s.Node(1).SetWallError(0)
		s.awaitStart(1, 2, 2*time.Second)
		retry := s.send(1, sim.Batch{Producer: 7})
		s.want("the error", s.outcome(retry), (*kerr.Error)(nil))
		s.want("the time given to a retry", retry.AppendTime, a.AppendTime)
	})
}

func TestLeaderCutOffFromTheDirectoryDoesNotActOnOldSettings(t *testing.T) {
	play(t, 1, three, func(s *script) {
		s.transfer(engine.DirectoryGroup, 1)
		s.group = s.CreatePartition("alone", 3)
		s.configure(3, "retention.ms=5000")
		s.write(3, anonymous)
		s.Isolate(3)
		s.configure(1, "retention.ms=-1")
		s.RunFor(10 * time.Second)
		s.Heal()
		s.RunFor(5 * time.Second)
		s.want("the start", s.partition(3).Start(), 0)
	})
}

// smallJournals leaves most of each disk to the segments.
func smallJournals() sim.Config {
	config := inSegments(3)
	config.Store.JournalBytes = 16 << 10
	return config
}

func TestFullDisksAreFreedByExpiry(t *testing.T) {
	playOften(t, smallJournals(), func(s *script) {
		s.writeBulk(1, 100)
		for _, n := range s.Nodes() {
			n.Fill(60 << 10)
		}
		s.RunFor(2 * time.Second)
		s.want("the error", s.outcome(s.send(s.Leader(s.group).ID, bulky)).Message, kerr.KafkaStorageError.Message)
		s.configure(1, "retention.ms=1000")
		s.RunFor(3 * time.Second)
		s.want("the next offset", s.write(s.Leader(s.group).ID, bulky), 100)
	})
}

func TestFullFollowerThatWasLeftBehindIsFreedByExpiry(t *testing.T) {
	playOften(t, smallJournals(), func(s *script) {
		s.writeBulk(1, 200)
		s.Node(3).Fill(60 << 10)
		s.RunFor(2 * time.Second)
		s.writeBulk(1, 3)
		s.want("the full follower's end", s.partition(3).End(), 200)
		s.want("the start", s.deleteBefore(1, 190), 190)
		s.agree()
		s.want("the full follower's end", s.partition(3).End(), 203)
	})
}

func TestWriteUnderASlowClockDoesNotAgeEarlierRecords(t *testing.T) {
	// Neither a lone node nor one of two can be outvoted.
	for nodes := 1; nodes <= 2; nodes++ {
		playOften(t, sim.Config{Nodes: nodes}, func(s *script) {
			const month = 30 * 24 * time.Hour
			s.write(1, s.dated(-month))
			s.Node(1).SetWallError(-month)
			s.RunFor(time.Second)
			s.write(1, s.dated(-month))
			s.Node(1).SetWallError(0)
			s.RunFor(time.Minute)
			s.want("the start", s.partition(1).Start(), 0)
		})
	}
}
