package store

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/quorlog/quorlog/internal/raft"
)

// An appender makes one group's rounds. It reuses its buffer, and leaves the
// checksums stale, so that the store's work is all that is measured.
type appender struct {
	id   raft.GroupID
	runs []raft.Entries
	last raft.Index
}

func newAppender(id raft.GroupID, count, entryBytes int) *appender {
	var entries raft.Entries
	for range count {
		entries = raft.AppendEntry(entries, raft.Position{Term: 1}, raft.KindData, make([]byte, entryBytes-raft.EntryHeaderBytes))
	}
	return &appender{id: id, runs: []raft.Entries{entries}}
}

func (a *appender) stage(s *Store) {
	for entry := range a.runs[0].All() {
		a.last++
		le.PutUint64(entry[16:], uint64(a.last))
	}
	s.Write(a.id, raft.Write{Entries: a.runs})
}

func (n *realNode) round(appenders []*appender) {
	for _, a := range appenders {
		a.stage(n.Store)
	}
	for n.Flush(); n.Backlog() > 0; n.Flush() {
		n.step()
	}
}

func benchmarkRounds(b *testing.B, groups, count, entryBytes int) {
	n := mustOpenReal(b, b.TempDir(), Options{})
	var appenders []*appender
	for id := range raft.GroupID(groups) {
		appenders = append(appenders, newAppender(id, count, entryBytes))
	}
	b.SetBytes(int64(groups * count * entryBytes))
	b.ReportAllocs()
	for b.Loop() {
		n.round(appenders)
	}
}

func BenchmarkSmallEntries(b *testing.B) {
	for _, count := range []int{1, 64, 1000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) { benchmarkRounds(b, 1, count, 170) })
	}
}

func BenchmarkSixteenPartitions(b *testing.B) {
	for _, kib := range []int{16, 64, 256, 1024} {
		b.Run(fmt.Sprintf("%dKiB", kib), func(b *testing.B) { benchmarkRounds(b, 16, 1, kib<<10) })
	}
}

func BenchmarkTenThousandGroups(b *testing.B) { benchmarkRounds(b, 10_000, 1, 170) }

func BenchmarkRead(b *testing.B) {
	const last = 8192
	n, source := mustOpenReal(b, b.TempDir(), Options{}), newNode(b, 1, Options{})
	for first := raft.Index(1); first < last; first += 16 {
		n.Write(1, raft.Write{Entries: []raft.Entries{source.entries(raft.Position{Term: 1, Index: first}, 16, 16<<10)}})
		n.settle()
	}
	for _, maxBytes := range []int{1, 1 << 20} {
		b.Run(fmt.Sprintf("%dB", maxBytes), func(b *testing.B) {
			for b.Loop() {
				b.SetBytes(int64(len(n.read(b, 1, 1+rand.N[raft.Index](last-64), maxBytes))))
			}
		})
	}
}

func BenchmarkOpenNew(b *testing.B) {
	for b.Loop() {
		mustOpenReal(b, b.TempDir(), Options{}).close(b)
	}
}

func TestRoundAllocatesNothingPerEntry(t *testing.T) {
	n := mustOpenReal(t, t.TempDir(), Options{})
	appenders := []*appender{newAppender(1, 300, 170)}
	if allocations := testing.AllocsPerRun(10, func() { n.round(appenders) }); allocations > 30 {
		t.Fatalf("%v allocations for a round of 300 entries", allocations)
	}
}
