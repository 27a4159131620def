package partition

import (
	"slices"

	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/wire"
)

// maxCleanings bounds the compactions that are remembered for their tombstones' sake.
const maxCleanings = 32

// bounds are what the committed orders add up to. With the batches, they alone
// decide what a partition holds, so a replica may skip to the latest.
//
//	deleted | compacted, no tombstones | compacted | dirty |
//	      start               tombstonesBefore   clean    end
type bounds struct {
	start, clean     cut
	tombstonesBefore Offset
	// cleanings say when the records from tombstonesBefore to clean were first compacted.
	cleanings []cleaning
}

type cleaning struct {
	end Offset
	at  int64
}

// compacted reports whether any record that is kept has been ordered compacted.
func (b *bounds) compacted() bool { return b.clean.offset > b.start.offset }

// dirty returns where the records begin that no compaction has covered.
func (b *bounds) dirty() cut {
	if b.compacted() {
		return b.clean
	}
	return b.start
}

func (s *state) applyOrder(o Order, index raft.Index) {
	switch {
	case o.Reason == Idle, o.Reason == Crowded:
		s.producers.forget(Forgotten{Before: o.cut.offset, Below: o.forgottenBelow})
	case o.Reason == Compaction:
		s.compact(o)
	case o.cut.offset > s.start.offset:
		o.cut.index, o.cut.total = max(o.cut.index, s.start.index), max(o.cut.total, s.start.total)
		if s.start = o.cut; s.start.offset == s.end {
			s.start.index, s.start.total, s.newest = index, s.total, NoTimestamp
		}
		s.forgetEpochs()
		s.aborts.trim(s.start.offset)
	}
	if !s.compacted() { // what compaction has trimmed is then gone for good
		s.start.index, s.start.total = max(s.start.index, s.clean.index), max(s.start.total, s.clean.total)
	}
}

func (b *bounds) compact(o Order) {
	b.tombstonesBefore = max(b.tombstonesBefore, o.TombstonesBefore)
	b.cleanings = slices.DeleteFunc(b.cleanings, func(c cleaning) bool { return c.end <= b.tombstonesBefore })
	if o.cut.offset <= b.clean.offset {
		return
	}
	added := cleaning{end: o.cut.offset, at: o.At}
	if n := len(b.cleanings); n > 0 {
		added.at = max(added.at, b.cleanings[n-1].at)
	}
	if b.clean, b.cleanings = o.cut, append(b.cleanings, added); len(b.cleanings) > maxCleanings {
		b.forgetCleaning()
	}
}

// forgetCleaning merges one compaction into the next, where that delays its tombstones least.
func (b *bounds) forgetCleaning() {
	gap := func(i int) int64 { return b.cleanings[i+1].at - b.cleanings[i-1].at }
	least := 1
	for i := 2; i < len(b.cleanings)-1; i++ {
		if gap(i) < gap(least) {
			least = i
		}
	}
	b.cleanings = slices.Delete(b.cleanings, least, least+1)
}

func appendBounds(encoded []byte, b bounds) []byte {
	encoded = wire.AppendInt(appendCut(appendCut(encoded, b.start), b.clean), b.tombstonesBefore)
	return wire.AppendList(encoded, b.cleanings, func(encoded []byte, c cleaning) []byte {
		return wire.AppendInt(wire.AppendInt(encoded, c.end), c.at)
	})
}

func readBounds(r *wire.Reader) bounds {
	return bounds{
		start: readCut(r), clean: readCut(r), tombstonesBefore: wire.Int[Offset](r),
		cleanings: wire.List(r, func(r *wire.Reader) cleaning {
			return cleaning{end: wire.Int[Offset](r), at: wire.Int[int64](r)}
		}),
	}
}
