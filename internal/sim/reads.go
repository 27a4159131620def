package sim

import (
	"bytes"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/quorlog/quorlog/internal/batch"
	"github.com/quorlog/quorlog/internal/partition"
	"github.com/quorlog/quorlog/internal/store"
)

// hasLater reports whether a record's key comes again before an offset. If
// deleting is set, only a tombstone counts.
func (h *recordHistory) hasLater(record batch.Record, before int64, deleting bool) bool {
	return record.Key != nil && slices.ContainsFunc(h.byKey[string(record.Key)], func(later keyedRecord) bool {
		return record.Offset < later.offset && later.offset < before && (later.tombstone || !deleting)
	})
}

// kept returns the records of a batch that compaction spares.
func (h *recordHistory) kept(b committedBatch, r removed) (records []batch.Record) {
	if (b.aborted && b.LastOffset() < r.clean) || (b.Control() && b.LastOffset() < r.clean-1) {
		return nil
	}
	for record := range b.Records() {
		if !h.hasLater(record, r.clean, false) && (record.Key == nil || record.Value != nil || record.Offset >= r.tombstones) {
			records = append(records, record)
		}
	}
	return records
}

func sameRecord(a, b batch.Record) bool {
	return a.Offset == b.Offset && a.Timestamp == b.Timestamp && bytes.Equal(a.Key, b.Key) &&
		bytes.Equal(a.Value, b.Value) && (a.Value == nil) == (b.Value == nil)
}

// A reading knows what a replica had been ordered to remove when a read began.
type reading struct {
	*watchedReplica
	ordered removed
	// done is as much of that as the replica had done.
	done removed
}

func (r *watchedReplica) beginReading() reading {
	read := reading{watchedReplica: r, ordered: r.removedHere()}
	if !r.partition.Cleaning() {
		read.done = read.ordered
	}
	return read
}

func (r *watchedReplica) removedHere() removed {
	return r.history.removals.removedAt(r.replica.Applied())
}

// removedAnywhere counts every order, since a replica may be lent a snapshot from ahead of it.
func (r *watchedReplica) removedAnywhere() removed {
	return r.history.removals.removedAt(math.MaxUint64)
}

// checkBatches checks a fetch, and returns the offset at which the next begins.
func (r reading) checkBatches(offset int64, batches [][]byte) int64 {
	w, h := r.process.node.world, &r.history.records
	if len(batches) == 0 {
		w.violate("a consumer reaches the end", "group %d: nothing at offset %d", r.history.id, offset)
	}
	next := h.search(offset)
	for _, got := range batches {
		got := batch.Batch(got)
		for ; next < len(h.batches) && h.batches[next].BaseOffset() < got.BaseOffset(); next++ {
			r.checkRecords(h.batches[next], nil)
		}
		if next == len(h.batches) || h.batches[next].BaseOffset() != got.BaseOffset() || h.batches[next].LastOffset() != got.LastOffset() ||
			(got.Count() == h.batches[next].Count() && !r.unchanged(got, h.batches[next].Batch)) {
			w.violate("reads see what is committed", "group %d: a fetch at %d gives a wrong batch at %d", r.history.id, offset, got.BaseOffset())
		}
		r.checkRecords(h.batches[next], slices.Collect(got.Records()))
		next++
	}
	return h.batches[next-1].LastOffset() + 1
}

// unchanged lets a compacted batch cease to be part of its transaction.
func (r reading) unchanged(got, written batch.Batch) bool {
	return bytes.Equal(got, written) || (got.LastOffset() < r.removedAnywhere().clean && bytes.Equal(got, written.Settled()))
}

func (r reading) checkRecords(written committedBatch, got []batch.Record) {
	w, h := r.process.node.world, &r.history.records
	among := func(records []batch.Record, wanted batch.Record) bool {
		return slices.ContainsFunc(records, func(record batch.Record) bool { return sameRecord(record, wanted) })
	}
	for _, record := range h.kept(written, r.removedAnywhere()) {
		if !among(got, record) {
			w.violate("the latest value stays, at its offset", "group %d: node %d lacks offset %d", r.history.id, r.process.node.ID, record.Offset)
		}
	}
	allowed := h.kept(written, r.done)
	for _, record := range got {
		if h.hasLater(record, r.ordered.tombstones, true) {
			w.violate("no deleted key returns", "group %d: node %d serves %q at %d", r.history.id, r.process.node.ID, record.Key, record.Offset)
		}
		if !among(allowed, record) {
			w.violate("compaction removes what it should", "group %d: node %d serves offset %d after %+v", r.history.id, r.process.node.ID, record.Offset, r.done)
		}
	}
}

// fetchAndCheck reads somewhere in a partition, by offset and by time.
func (r *watchedReplica) fetchAndCheck() {
	w, p := r.process.node.world, r.partition
	if int64(p.Start()) != r.removedHere().start {
		w.violate("reads see what is committed", "group %d: the start is %d after %+v", r.history.id, p.Start(), r.removedHere())
	}
	if p.End() > p.Start() {
		offset := int64(p.Start()) + w.rand.Int64N(int64(p.End()-p.Start()))
		r.fetchFrom(offset, 3, func(int64, error) {})
		r.fetchCommitted(offset, 3, func(int64, error) {})
		r.lookUpAndCheck(max(r.history.records.at(offset).MaxTimestamp(), 0), w.rand.IntN(4) == 0)
	}
}

// fetchFrom fetches on from an offset, so many times or to the end, and tells done how far it got.
func (r *watchedReplica) fetchFrom(offset int64, times int, done func(int64, error)) {
	w, p := r.process.node.world, r.partition
	if offset = max(offset, int64(p.Start())); times == 0 || offset >= int64(p.End()) || r.replica.Err() != nil {
		done(offset, nil)
		return
	}
	read := r.beginReading()
	p.Fetch(partition.Wanted{Offset: partition.Offset(offset), MaxBytes: w.rand.IntN(2 * maxWriteBytes), AtLeastOne: true}, func(batches [][]byte, err error) {
		if err != nil {
			read.checkFailure(err)
			done(offset, err)
			return
		}
		w.Reached["fetch"]++
		r.fetchFrom(read.checkBatches(offset, batches), times-1, done)
	})
}

// lookUpAndCheck looks for a time, or else for the greatest.
func (r *watchedReplica) lookUpAndCheck(timestamp int64, greatest bool) {
	w, h, read, end := r.process.node.world, &r.history.records, r.beginReading(), int64(r.partition.End())
	check := func(found partition.Found, err error) {
		if err != nil {
			read.checkFailure(err)
			return
		}
		better := func(record batch.Record) bool {
			if greatest {
				return record.Timestamp > found.Timestamp
			}
			return record.Timestamp >= timestamp && (found.Offset < 0 || record.Offset < found.Offset)
		}
		wrong := found.Offset >= 0 && (found.Offset < read.ordered.start || (!greatest && found.Timestamp < timestamp) ||
			!slices.ContainsFunc(h.kept(h.at(found.Offset), read.done), func(record batch.Record) bool {
				return record.Offset == found.Offset && record.Timestamp == found.Timestamp
			}))
		now := r.removedAnywhere()
		for _, b := range h.batches[h.search(now.start):] {
			wrong = wrong || (better(batch.Record{Offset: b.BaseOffset(), Timestamp: b.MaxTimestamp()}) &&
				slices.ContainsFunc(h.kept(b, now), func(record batch.Record) bool {
					return record.Offset >= now.start && record.Offset < end && better(record)
				}))
		}
		if wrong {
			w.violate("reads see what is committed", "group %d: %+v is wrong for time %d, or the greatest (%t)", r.history.id, found, timestamp, greatest)
		}
	}
	if greatest {
		r.partition.NewestOffset(check)
	} else {
		r.partition.OffsetAt(timestamp, check)
	}
}

// checkFailure checks that a read had a reason to fail.
func (r reading) checkFailure(err error) {
	n := r.process.node
	switch {
	case r.replica.Err() != nil || n.mayStop || n.damaged || r.partition.Epoch() < 0:
	case errors.Is(err, store.ErrTrimmed) && (r.removedHere() != r.ordered || r.done != r.ordered):
	case errors.Is(err, partition.ErrBehind) && r.done != r.removedHere():
		n.world.Reached["read refused until a deleted key is gone"]++
	default:
		n.world.violate("reads see what is committed", "group %d on node %d: %v", r.history.id, n.ID, err)
	}
}

// barrierAndCheck makes a linearizable read.
func (r *watchedReplica) barrierAndCheck() {
	w, h := r.process.node.world, r.history
	floor := h.acknowledged
	r.replica.Barrier(3*time.Second, func(err error) {
		if err != nil {
			return
		}
		if w.Reached["linearizable read"]++; r.replica.Applied() < floor {
			w.violate("linearizable reads", "group %d: node %d reads at %d after %d was acknowledged", h.id, r.process.node.ID, r.replica.Applied(), floor)
		}
		// No later read may see less than this one has.
		h.acknowledged = max(h.acknowledged, r.replica.Applied())
	})
}
