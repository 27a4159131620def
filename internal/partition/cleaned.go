package partition

import (
	"cmp"
	"encoding/binary"
	"io"
	"slices"
	"sort"

	"github.com/quorlog/quorlog/internal/batch"
	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/wire"
)

// A snapshot holds the state, and what compaction has left of the log as far as
// the state's clean cut. Sizes are little-endian.
//
//	+---------+----------+-------+---------+---------+----------+
//	| version | size (4) | state | entries | summary | size (4) |
//	+---------+----------+-------+---------+---------+----------+
//
// The entries keep their indexes, with gaps, and the last is at the cut's index.
// Their totals count from the first of them. If nothing is compacted, there are
// no entries and the summary is empty.
const (
	snapshotVersion = 1
	sizeBytes       = 4
	maxSpanBytes    = 128 << 10
	// noTombstone is the first tombstone of a snapshot that has none.
	noTombstone Offset = -1
)

// cleaned is the summary of a snapshot's entries. It never changes.
type cleaned struct {
	// clean and tombstonesBefore are the bounds that the entries meet.
	clean            cut
	tombstonesBefore Offset
	firstTombstone   Offset
	// total is the bytes of the batches.
	total int64
	// begin is where the entries are in the snapshot, and spans a sparse index of them.
	begin int64
	spans []span
}

type span struct {
	last raft.Index
	// end counts from begin.
	end int64
}

func (c *cleaned) spanAt(index raft.Index) int {
	return sort.Search(len(c.spans), func(i int) bool { return c.spans[i].last >= index })
}

// bytesBefore returns the size of the spans before the nth.
func (c *cleaned) bytesBefore(n int) int64 {
	if n == 0 {
		return 0
	}
	return c.spans[n-1].end
}

// read returns about maxBytes of the entries at or after from, and at least
// one. From may not pass the clean cut. It blocks.
func (c *cleaned) read(file io.ReaderAt, from raft.Index, maxBytes int) (raft.Entries, error) {
	n := c.spanAt(from)
	begin := c.bytesBefore(n)
	for n < len(c.spans)-1 && c.spans[n].end-begin < int64(maxBytes) {
		n++
	}
	entries := make(raft.Entries, c.spans[n].end-begin)
	if _, err := file.ReadAt(entries, c.begin+begin); err != nil {
		return nil, err
	}
	// The entries have gaps, and the snapshot's blocks have checksums, so only their lengths are checked.
	for rest := entries; len(rest) > 0; rest = rest[raft.Entry(rest).Size():] {
		if len(rest) < raft.EntryHeaderBytes || raft.Entry(rest).Size() > len(rest) {
			return nil, wire.ErrMalformed
		}
	}
	if entries = entries.From(from); len(entries) == 0 {
		return nil, wire.ErrMalformed
	}
	return entries, nil
}

// readCleaned reads the summary of a snapshot of so many bytes. It blocks.
func readCleaned(file io.ReaderAt, bytes int64) (*cleaned, error) {
	if bytes == 0 {
		return nothingCleaned, nil
	}
	var size [sizeBytes]byte
	if _, err := file.ReadAt(size[:], bytes-sizeBytes); err != nil {
		return nil, err
	}
	encoded := make([]byte, min(int64(binary.LittleEndian.Uint32(size[:])), bytes-sizeBytes))
	if len(encoded) == 0 {
		return nothingCleaned, nil
	}
	if _, err := file.ReadAt(encoded, bytes-sizeBytes-int64(len(encoded))); err != nil {
		return nil, err
	}
	r := wire.NewReader(encoded)
	c := &cleaned{
		clean: readCut(r), tombstonesBefore: wire.Int[Offset](r), firstTombstone: wire.Int[Offset](r),
		total: wire.Int[int64](r), begin: wire.Int[int64](r),
		spans: wire.List(r, func(r *wire.Reader) span { return span{last: wire.Int[raft.Index](r), end: wire.Int[int64](r)} }),
	}
	for n, s := range c.spans {
		if c.begin < 0 || c.begin > bytes || s.end <= c.bytesBefore(n) || s.end > bytes-c.begin {
			r.Fail()
		}
	}
	if c.spanAt(c.clean.index) == len(c.spans) || !slices.IsSortedFunc(c.spans, func(a, b span) int { return cmp.Compare(a.last, b.last) }) {
		r.Fail()
	}
	return c, r.End("the summary of a partition's compacted records")
}

var nothingCleaned = &cleaned{firstTombstone: noTombstone}

// A cleanedWriter writes what follows the state. Its methods block.
type cleanedWriter struct {
	cleaned
	to      io.Writer
	scratch raft.Entries
}

func (w *cleanedWriter) writeBatch(at raft.Position, a age, b batch.Batch) error {
	w.total += int64(len(b))
	prefix := tally{age: a, total: w.total}.prefix()
	return w.writeEntry(at, raft.KindData, prefix[:], b)
}

func (w *cleanedWriter) writeEntry(at raft.Position, kind raft.Kind, parts ...[]byte) error {
	w.scratch = raft.AppendEntry(w.scratch[:0], at, kind, parts...)
	// The first spans are small, so that even a small snapshot shows what share of it has expired.
	n := len(w.spans)
	written := w.bytesBefore(n)
	if n == 0 || written-w.bytesBefore(n-1) > min(written/8, maxSpanBytes) {
		w.spans, n = append(w.spans, span{}), n+1
	}
	w.spans[n-1] = span{last: at.Index, end: written + int64(len(w.scratch))}
	_, err := w.to.Write(w.scratch)
	return err
}

func (w *cleanedWriter) finish() error {
	if w.spanAt(w.clean.index) == len(w.spans) {
		if err := w.writeEntry(raft.Position{Index: w.clean.index}, raft.KindNoop); err != nil {
			return err
		}
	}
	b := wire.AppendInt(wire.AppendInt(appendCut(nil, w.clean), w.tombstonesBefore), w.firstTombstone)
	b = wire.AppendList(wire.AppendInt(wire.AppendInt(b, w.total), w.begin), w.spans, func(b []byte, s span) []byte {
		return wire.AppendInt(wire.AppendInt(b, s.last), s.end)
	})
	_, err := w.to.Write(binary.LittleEndian.AppendUint32(b, uint32(len(b))))
	return err
}
