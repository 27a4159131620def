package witness

import (
	"encoding/binary"
	"errors"
	"hash"
	"hash/crc32"
	"hash/fnv"
	"io"
	"time"

	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/operator"
	"github.com/quorlog/quorlog/internal/partition"
	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/store"
)

const (
	// readBytes is one read. An inquiry has one under way at a time, which leaves the disk to clients.
	readBytes = 1 << 20
	// maxReading ends the reads of an inquiry whose asker has long stopped waiting.
	maxReading = 15 * time.Second
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// A digester reads one span.
type digester struct {
	*operator.Digest
	span    operator.Span
	replica *engine.Replica
	// partition is nil for any other group.
	partition *partition.Partition
	sum       hash.Hash64
	deadline  raft.Time
	done      func()
}

func (w *Witness) digestAll(spans []operator.Span, digests []operator.Digest, deadline raft.Time, done func()) {
	if len(digests) == 0 {
		done()
		return
	}
	span := spans[0]
	span.From, digests[0].Through = max(span.From, 1), max(span.From, 1)-1
	d := &digester{
		Digest: &digests[0], span: span, replica: w.engine.Replica(span.Group), partition: w.partition(span.Group), sum: fnv.New64a(),
		deadline: deadline, done: func() { w.digestAll(spans[1:], digests[1:], deadline, done) },
	}
	if d.replica == nil || d.replica.Err() != nil {
		d.end(operator.Absent)
	} else {
		d.readSnapshot()
	}
}

func (d *digester) overdue() bool { return d.replica.Engine().Now() > d.deadline }

func (d *digester) end(problem string) {
	d.Problem, d.Sum = problem, d.sum.Sum64()
	d.done()
}

// readSnapshot leaves out one that holds compacted records, which are read by and by.
func (d *digester) readSnapshot() {
	bytes := d.replica.LatestSnapshot().Bytes
	if !d.span.Snapshot || bytes == 0 || d.overdue() || (d.partition != nil && d.partition.Rewrites()) {
		d.step()
		return
	}
	var err error
	d.replica.ReadSnapshot(func(file io.ReaderAt) { _, err = io.Copy(io.Discard, io.NewSectionReader(file, 0, bytes)) }, func() {
		if err != nil {
			d.fail(err)
		} else {
			d.step()
		}
	})
}

func (d *digester) fail(err error) {
	if _, damaged := errors.AsType[*store.DamageError](err); damaged {
		d.end(operator.Damaged)
	} else {
		d.end(operator.Busy) // it was trimmed or replaced just now, and is asked about again
	}
}

// step judges afresh before each read, since retention and compaction go on meanwhile.
func (d *digester) step() {
	r, next, first := d.replica, d.Through+1, d.Through+1 == d.span.From
	var expired, compacted raft.Index
	var shape string
	if d.partition != nil {
		expired = d.partition.Expired()
		if compacted, shape = d.partition.Compacted(); next > compacted {
			shape = ""
		}
	}
	if next > compacted {
		expired = max(expired, r.Raft().Log().Base.Index)
	}
	if first {
		d.Shape = shape
	}
	switch mayStop := d.span.Bytes > 0 && !first; {
	case d.overdue():
		d.end(operator.Busy)
	case next > d.span.Through || (mayStop && (d.Bytes >= d.span.Bytes || shape != d.Shape)):
		d.end("")
	case next <= expired:
		d.Through = expired
		d.end(operator.Trimmed)
	case r.Err() != nil:
		d.end(operator.Absent)
	case shape != d.Shape || (next <= compacted && shape == "") || next > min(r.Raft().Commit(), r.Raft().Durable()):
		d.end(operator.Busy)
	case next <= compacted:
		d.partition.ReadCompacted(next, readBytes, d.add)
	default:
		r.ReadStored(next, d.span.Through, readBytes, d.add)
	}
}

func (d *digester) add(entries raft.Entries, err error) {
	if err != nil {
		d.fail(err)
		return
	}
	var start int64
	if d.partition != nil {
		start = int64(d.partition.Start())
	}
	d.replica.Engine().Run(func() {
		for entry := range entries.All() {
			if d.Through = min(entry.Index(), d.span.Through); entry.Index() > d.span.Through {
				return
			}
			d.addEntry(entry, start)
		}
	}, d.step)
}

// addEntry takes an entry's own checksum, which the read has verified. Replicas may have
// compacted in different steps, and so packed the same records differently: there it takes the records.
func (d *digester) addEntry(entry raft.Entry, start int64) {
	var scratch [16]byte
	d.Bytes += int64(len(entry))
	if d.Shape == "" {
		d.sum.Write(entry[:raft.EntryHeaderBytes])
	}
	b := partition.BatchIn(entry)
	if d.partition == nil || b == nil {
		return
	}
	if d.End == 0 {
		d.First = b.BaseOffset()
	}
	if d.End = b.LastOffset() + 1; d.Shape == "" {
		return
	}
	for record := range b.Records() {
		if record.Offset >= start {
			fields := binary.LittleEndian.AppendUint64(scratch[:0], uint64(record.Offset))
			fields = binary.LittleEndian.AppendUint32(fields, crc32.Checksum(record.Key, castagnoli))
			d.sum.Write(binary.LittleEndian.AppendUint32(fields, crc32.Checksum(record.Value, castagnoli)))
		}
	}
}
