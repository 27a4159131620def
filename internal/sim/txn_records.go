package sim

import (
	"math"
	"slices"

	"github.com/quorlog/quorlog/internal/batch"
	"github.com/quorlog/quorlog/internal/partition"
	"github.com/quorlog/quorlog/internal/raft"
)

// noteMarker checks a marker when the first replica applies it.
func (w *World) noteMarker(group *history, index raft.Index, marker batch.Batch) {
	h := &group.records
	commit, sound := marker.Verdict()
	if !sound {
		w.violate("reads see what is committed", "group %d: offset %d is a control batch and no marker", group.id, marker.BaseOffset())
	}
	var ended *transaction
	for _, i := range h.open[marker.ProducerID()] {
		b := &h.batches[i]
		if b.endedAt, b.aborted = index, !commit; commit {
			h.noteKeys(b.Batch)
		}
		if b.transaction == nil {
			continue
		}
		if ended != nil && ended != b.transaction {
			w.violate("a transaction is all or nothing", "group %d: the marker at %d ends both %v and %v", group.id, marker.BaseOffset(), ended, b.transaction)
		}
		ended = b.transaction
		ended.decide(commit, "a marker")
	}
	delete(h.open, marker.ProducerID())
	h.batches = append(h.batches, w.newCommittedBatch(index, marker, marker.MaxTimestamp()))
}

// stableAt returns the last stable offset once the entries through an index are applied.
func (h *recordHistory) stableAt(applied raft.Index) (stable int64) {
	for _, b := range h.batches {
		if b.index > applied || (b.Transactional() && !b.Control() && (b.endedAt == 0 || b.endedAt > applied)) {
			break
		}
		stable = b.LastOffset() + 1
	}
	return stable
}

// fetchCommitted is fetchFrom for a consumer that reads only what is committed.
func (r *watchedReplica) fetchCommitted(offset int64, times int, done func(int64, error)) {
	w, p, h := r.process.node.world, r.partition, &r.history.records
	stable := max(h.stableAt(r.replica.Applied()), int64(p.Start()))
	if r.replica.Err() == nil && int64(p.Stable()) != stable {
		w.violate("no aborted read", "group %d: node %d is stable to %d, not %d", r.history.id, r.process.node.ID, p.Stable(), stable)
	}
	// With no transaction it would be fetchFrom again.
	if offset = max(offset, int64(p.Start())); times == 0 || offset >= stable || r.replica.Err() != nil || !slices.ContainsFunc(h.batches, committedBatch.Transactional) {
		done(offset, nil)
		return
	}
	read := r.beginReading()
	failed := func(err error) bool {
		if err != nil {
			read.checkFailure(err)
			done(offset, err)
		}
		return err != nil
	}
	p.Fetch(partition.Wanted{Offset: partition.Offset(offset), MaxBytes: w.rand.IntN(2 * maxWriteBytes), AtLeastOne: true, Stable: true}, func(batches [][]byte, err error) {
		if failed(err) {
			return
		}
		next := read.checkBatches(offset, batches)
		p.AbortedIn(batches, func(aborted []partition.Aborted, err error) {
			if !failed(err) {
				r.checkConsumed(batches, aborted)
				r.fetchCommitted(next, times-1, done)
			}
		})
	})
}

// checkConsumed passes over batches as Kafka's consumers do, and wants just the committed ones to be left.
func (r *watchedReplica) checkConsumed(batches [][]byte, aborted []partition.Aborted) {
	w, h := r.process.node.world, &r.history.records
	stable, skipping := h.stableAt(math.MaxUint64), map[int64]bool{}
	for _, b := range batches {
		b := batch.Batch(b)
		aborted = slices.DeleteFunc(aborted, func(a partition.Aborted) bool {
			begun := int64(a.First) <= b.LastOffset()
			skipping[a.ProducerID] = skipping[a.ProducerID] || begun
			return begun
		})
		switch written, skipped := h.at(b.BaseOffset()), b.Transactional() && skipping[b.ProducerID()]; {
		case b.Control():
			if commit, _ := b.Verdict(); !commit {
				delete(skipping, b.ProducerID())
			}
		case b.Count() == 0:
		case b.BaseOffset() >= stable || (written.aborted && !skipped):
			w.violate("no aborted read", "group %d: node %d gives a consumer offset %d", r.history.id, r.process.node.ID, b.BaseOffset())
		case skipped && !written.aborted:
			w.violate("a transaction is all or nothing", "group %d: node %d has a consumer skip offset %d", r.history.id, r.process.node.ID, b.BaseOffset())
		case skipped:
			w.Reached["aborted batch passed over"]++
		}
	}
}
