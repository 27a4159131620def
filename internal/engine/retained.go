package engine

import (
	"errors"
	"io"

	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/store"
	"github.com/quorlog/quorlog/internal/store/vfs"
)

const (
	// maxConcurrentRewrites leaves room for the quick snapshots on which trims wait.
	maxConcurrentRewrites = maxConcurrentSnapshots / 2
	// stalledElections is how long, in election timeouts, a trim waits for a follower that makes no progress.
	stalledElections = 3
)

// A Keeper is an inline machine with a retained log, which it shortens by
// committed orders. It may keep some of what it trims in its snapshots, so long
// as a later snapshot never needs more of the log than an earlier one.
type Keeper interface {
	// Redundant returns the index through which the log has expired or is in
	// the latest snapshot. The replica trims that far, and never further.
	Redundant() raft.Index
	// Rewrites reports whether the next snapshot must be built from the latest one and the log.
	Rewrites() bool
	// Rewrite then takes the place of Machine.Snapshot. It captures the state,
	// writes on workers, and calls done, though not before it returns.
	Rewrite(to io.Writer, done func(error))
}

// keeping is what a replica does for its Keeper.
type keeping struct {
	// queued is set while the replica waits for its turn to rewrite.
	queued bool
	// A trim has waited for followers since heldAt, and they last moved, to progress, at movedAt.
	held            bool
	heldAt, movedAt raft.Time
	progress        int64
}

// rewriteQueue rations a node's rewrites.
type rewriteQueue struct {
	running int
	waiting []*Replica
}

// Bytes returns the space that the replica's log and snapshot take.
func (r *Replica) Bytes() int64 { return r.engine.store.LogBytes(r.id) + r.snapshot.Bytes }

// NewScratch returns room on disk for a Keeper's rewrite, which must remove it.
func (r *Replica) NewScratch() *store.Scratch { return r.engine.store.NewScratch(r.id) }

// Space returns the size of the node's disk and its room, or zero if the system does not say.
func (e *Engine) Space() vfs.Space { return e.store.Space() }

// Replicas returns how many replicas the node hosts.
func (e *Engine) Replicas() int { return len(e.ordered) }

// AppendOrder is Append for a small entry that frees space, which a full or
// busy disk does not refuse.
func (r *Replica) AppendOrder(payload []byte) error {
	if r.err != nil {
		return r.err
	}
	r.Touch()
	_, err := r.raft.Propose(payload)
	return err
}

// ReadSnapshot calls read on a worker with the snapshot that is now the latest,
// and then done. It takes its turn among the node's other reads.
func (r *Replica) ReadSnapshot(read func(io.ReaderAt), done func()) {
	d, file := &r.engine.disk, r.OpenSnapshot()
	file.SkipReadAhead()
	d.waitingReads = append(d.waitingReads, func() {
		r.engine.Run(func() { read(file) }, func() {
			file.Close()
			d.reading--
			d.startReads()
			done()
		})
	})
	d.startReads()
}

// trimmable bounds a trim that a repair would like.
func (r *Replica) trimmable(through raft.Index) raft.Index {
	if keeper := r.machineOptions.Keeper; keeper != nil {
		return min(through, keeper.Redundant())
	}
	return through
}

// leastSubstitute returns the oldest snapshot that can stand in for a damaged
// one. An older one of a Keeper's may need entries that are trimmed here.
func (r *Replica) leastSubstitute() raft.Index {
	if r.machineOptions.Keeper != nil {
		return r.snapshot.Index
	}
	return r.raft.Log().Base.Index
}

// freesSpace reports whether a full disk would gain by a leader's snapshot, and can hold it meanwhile.
func (r *Replica) freesSpace(offer snapshotOffer) bool {
	bytes := offer.snapshot.Bytes
	return r.machineOptions.Keeper != nil && offer.term != 0 && bytes < r.Bytes() &&
		(r.incoming != nil || 2*bytes < r.engine.store.FreeBytes())
}

// trimRedundant runs at each flush.
func (r *Replica) trimRedundant() {
	keeper := r.machineOptions.Keeper
	if keeper == nil || r.taker.writing {
		return
	}
	through := min(keeper.Redundant(), r.snapshot.Index, r.raft.Commit(), r.raft.Durable())
	if through <= r.raft.Log().Base.Index || r.Damage().Snapshot {
		r.keeping.held = false
		return
	}
	if needed := r.raft.Needed(); needed < through && r.waitsForFollowers(needed) {
		through = needed
	}
	r.Trim(through)
}

// waitsForFollowers holds a trim back, for a bounded time, while it would send
// a follower that is catching up back to the start.
func (r *Replica) waitsForFollowers(needed raft.Index) bool {
	e, k, progress := r.engine, &r.keeping, int64(needed)
	for _, s := range r.outgoing {
		progress += s.offset
	}
	if !k.held {
		k.held, k.heldAt, k.movedAt = true, e.now, e.now
	}
	if progress != k.progress {
		k.progress, k.movedAt = progress, e.now
	}
	election := e.options.Timing.Election
	until := min(k.movedAt+stalledElections*election, k.heldAt+patientElections*election)
	if e.now >= until || e.DiskFull() {
		return false
	}
	e.schedule(&r.timer, until)
	return true
}

func (r *Replica) rewrites() bool {
	return r.machineOptions.Keeper != nil && r.machineOptions.Keeper.Rewrites()
}

// rewriteMustWait also waits out damage, since a rewrite would keep a borrowed snapshot from being adopted.
func (r *Replica) rewriteMustWait() bool {
	if !r.rewrites() {
		return false
	}
	damage, queue := r.Damage(), &r.engine.rewrites
	if n := len(damage.Entries); damage.Snapshot || (n > 0 && damage.Entries[n-1].Through > r.machineOptions.Keeper.Redundant()) {
		return true
	}
	if queue.running < maxConcurrentRewrites {
		return false
	}
	if !r.keeping.queued {
		r.keeping.queued, queue.waiting = true, append(queue.waiting, r)
	}
	return true
}

// resumeWaiting gives a turn to the replica that has waited longest, if it may rewrite now, and reports whether there was one.
func (q *rewriteQueue) resumeWaiting() bool {
	if len(q.waiting) == 0 || q.running >= maxConcurrentRewrites {
		return false
	}
	r := q.waiting[0]
	q.waiting[0], q.waiting, r.keeping.queued = nil, q.waiting[1:], false
	r.Touch()
	return true
}

func (r *Replica) rewrite(at raft.Position, finish func(*writtenSnapshot, error)) {
	e := r.engine
	written := &writtenSnapshot{Snapshot: raft.Snapshot{Position: at}, file: e.store.NewSnapshot(r.id)}
	e.rewrites.running++
	r.machineOptions.Keeper.Rewrite(cancellable{Writer: written.file, cancelled: &r.cancelled}, func(err error) {
		e.Run(func() {
			if err == nil {
				written.File, written.Bytes, err = written.file.Finish()
			}
			if err != nil {
				written.file.Abort()
				written = nil
			}
		}, func() {
			e.rewrites.running--
			// Damage has its own report, and a log that was replaced meanwhile needs none.
			if isDamage(err) || errors.Is(err, store.ErrTrimmed) || errors.Is(err, store.ErrPastEnd) {
				r.taker.answer(err)
				err = nil
			}
			finish(written, err)
		})
	})
}
