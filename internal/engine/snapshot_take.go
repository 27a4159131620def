package engine

import (
	"fmt"
	"io"
	"sync/atomic"

	"github.com/quorlog/quorlog/internal/event"
	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/store"
)

const (
	maxConcurrentSnapshots = 4
	// pinnedSnapshots bounds, in snapshots, how far back a follower that is
	// catching up can hold the log.
	pinnedSnapshots = 8
	// A retained log that has been idle for idleElections is snapshotted at a
	// fraction of the usual size, so that many idle groups restart quickly.
	idleElections, idleFraction = 30, 128
	// A ShortLog is kept to a fraction of its usual length while it is written out of the disk's
	// reserve, or if the last snapshot is staleElections old. A trickle would otherwise grow for hours.
	smallFraction, staleElections = 64, 60
)

// snapshotQueue rations a node's snapshot work.
type snapshotQueue struct {
	taking  int
	waiting []*Replica

	// sending counts the pieces that are being read, or wait for the rate.
	sending   int
	requested []*outgoingSnapshot
	// lastFile is the snapshot of which a piece was last sent.
	lastFile uint64
}

// snapshotTaker decides when a replica's machine is saved, and sees it through.
type snapshotTaker struct {
	unsavedBytes int
	lastApply    raft.Time
	lastTaken    raft.Time
	wantsIdle    bool
	// needed is set when a repair, here or on a peer, waits for a snapshot.
	needed bool
	// asked wait for the next snapshot, and served for the one under way.
	asked, served []func(error)
	queued        bool
	writing       bool
	// written is a finished file that waits for the log to be durable as far.
	written *writtenSnapshot
	// recent are the indexes of the latest snapshots, oldest first.
	recent []raft.Index
}

type writtenSnapshot struct {
	raft.Snapshot
	file *store.SnapshotWriter
}

// Snapshot saves the machine's present state, and trims the log behind it
// unless the log is retained. The replica must have a machine.
func (r *Replica) Snapshot(done func(error)) {
	if r.err != nil {
		done(r.err)
		return
	}
	r.taker.asked = append(r.taker.asked, done)
	r.Touch()
}

// Trim discards this replica's log through an index, as far as the latest
// snapshot allows, and returns the new base. It is for a retained log.
func (r *Replica) Trim(through raft.Index) raft.Index {
	if through = min(through, r.snapshot.Index, r.raft.Commit(), r.raft.Durable()); r.err == nil && through > r.raft.Log().Base.Index {
		r.settleWaiters()
		r.raft.Compact(nil, through)
		r.Touch()
	}
	return r.raft.Log().Base.Index
}

// LatestSnapshot returns the zero Snapshot if there is none.
func (r *Replica) LatestSnapshot() raft.Snapshot { return r.snapshot }

// OpenSnapshot opens the latest snapshot, which must exist. It must be closed
// on the engine's goroutine.
func (r *Replica) OpenSnapshot() *store.SnapshotReader { return r.engine.store.OpenSnapshot(r.id) }

func (t *snapshotTaker) idleDeadline(e *Engine) raft.Time {
	if due := t.lastApply + idleElections*e.options.Timing.Election; t.wantsIdle && due > e.now {
		return due
	}
	return raft.Never
}

// snapshotDue waits for as much log as the last snapshot had bytes, so that
// snapshots never cost more than the writes that they replace.
func (r *Replica) snapshotDue() bool {
	t, after := &r.taker, r.machineOptions.SnapshotAfterBytes
	if r.machineOptions.ShortLog && (r.engine.DiskFull() || t.stale(r.engine)) {
		after /= smallFraction
	}
	worthwhile := int64(t.unsavedBytes) >= r.snapshot.Bytes
	t.wantsIdle = worthwhile && r.machineOptions.RetainLog && t.unsavedBytes > after/idleFraction
	return len(t.asked) > 0 || t.needed || (worthwhile && t.unsavedBytes >= after) || (t.wantsIdle && t.idleDeadline(r.engine) == raft.Never)
}

func (r *Replica) advanceSnapshot() {
	t, queue := &r.taker, &r.engine.snapshots
	switch {
	case t.writing || t.written != nil || r.applied < r.machineOptions.SnapshotFrom || !r.snapshotDue():
	case r.applied == r.snapshot.Index && !r.Damage().Snapshot:
		t.served, t.asked, t.needed = t.asked, nil, false
		r.compact(nil)
	case r.applied > max(r.snapshot.Index, r.raft.Commit()): // a later leader sent an older snapshot, and the log is yet to come
	case r.rewriteMustWait():
	case queue.taking < maxConcurrentSnapshots:
		r.takeSnapshot()
	case !t.queued:
		t.queued, queue.waiting = true, append(queue.waiting, r)
	}
}

func (r *Replica) takeSnapshot() {
	e, t := r.engine, &r.taker
	at := r.snapshot.Position // which may be past the log's end
	if r.applied > at.Index {
		at = raft.Position{Term: r.raft.Log().TermAt(r.applied), Index: r.applied}
	}
	t.writing, t.served, t.asked, t.unsavedBytes, t.wantsIdle, t.needed = true, t.asked, nil, 0, false, false
	t.lastTaken = e.now
	e.snapshots.taking++
	finish := func(written *writtenSnapshot, err error) {
		t.writing, t.written = false, written
		e.snapshots.taking--
		if r.err != nil {
			r.dropWrittenSnapshot()
		} else if err != nil {
			r.logger().Warn("cannot take a snapshot, so the log will grow", "cause", err)
			t.answer(fmt.Errorf("snapshot: %w", err))
		}
		r.afterWorker()
	}
	if r.rewrites() {
		r.rewrite(at, finish)
		return
	}
	var write func(io.Writer) error
	var err error
	r.callMachine(r.machineOptions.Inline, func() { write, err = r.machine.Snapshot() }, func() {
		if err != nil {
			finish(nil, err)
		} else {
			e.writeSnapshot(r.id, at, write, &r.cancelled, finish)
		}
	})
}

// resumeWaiting gives a turn to the replica that has waited longest to take a
// snapshot, if it may now, and reports whether there was one.
func (q *snapshotQueue) resumeWaiting() bool {
	if len(q.waiting) == 0 || q.taking >= maxConcurrentSnapshots {
		return false
	}
	r := q.waiting[0]
	q.waiting[0], q.waiting, r.taker.queued = nil, q.waiting[1:], false
	r.Touch()
	return true
}

func (e *Engine) writeSnapshot(id raft.GroupID, at raft.Position, write func(io.Writer) error, cancelled *atomic.Bool, done func(*writtenSnapshot, error)) {
	written := &writtenSnapshot{Snapshot: raft.Snapshot{Position: at}, file: e.store.NewSnapshot(id)}
	var err error
	e.Run(func() {
		if err = write(cancellable{Writer: written.file, cancelled: cancelled}); err == nil {
			written.File, written.Bytes, err = written.file.Finish()
		}
		if err != nil {
			written.file.Abort()
			written = nil
		}
	}, func() { done(written, err) })
}

// improvedBy reports whether a snapshot at index should replace the latest.
func (r *Replica) improvedBy(index raft.Index) bool {
	return index > r.snapshot.Index || (r.Damage().Snapshot && index >= r.leastSubstitute())
}

func (r *Replica) recordSnapshot() {
	t := &r.taker
	if t.written == nil {
		return
	}
	switch r.raft.LearnCommit(t.written.Position); {
	case !r.improvedBy(t.written.Index): // a peer has sent a newer one
		r.dropWrittenSnapshot()
		t.answer(nil)
	case t.written.Index <= min(r.raft.Commit(), r.raft.Durable()):
		snapshot := t.written.Snapshot
		r.snapshot, t.written = snapshot, nil
		t.recent = append(t.recent[max(len(t.recent)-pinnedSnapshots, 0):], snapshot.Index)
		r.engine.stats.SnapshotsTaken++
		r.note(event.SnapshotTaken, "", 0)
		r.compact(&snapshot)
	}
}

// compact keeps the log since the snapshot before, so that a follower that is
// a little behind needs none. A snapshot that was asked for keeps nothing.
func (r *Replica) compact(snapshot *raft.Snapshot) {
	t := &r.taker
	var trim raft.Index
	if r.machine != nil && !r.machineOptions.RetainLog {
		trim = t.recent[max(len(t.recent)-2, 0)]
		r.engine.store.Recycle(r.id, len(t.served) == 0)
		if len(t.served) > 0 {
			trim = r.snapshot.Index
		}
		if trim = min(trim, r.raft.Needed()); len(t.recent) > pinnedSnapshots {
			trim = max(trim, t.recent[0])
		}
	}
	r.settleWaiters() // while the log can still say what became of them
	r.raft.Compact(snapshot, min(trim, r.snapshot.Index, r.raft.Commit(), r.raft.Durable()))
	served := t.served
	t.served = nil
	r.engine.afterDurable(func() { endAll(served, r.err) })
}

func (t *snapshotTaker) answer(err error) {
	served := t.served
	t.served = nil
	endAll(served, err)
}

func endAll(callbacks []func(error), err error) {
	for _, done := range callbacks {
		done(err)
	}
}

func (r *Replica) dropWrittenSnapshot() {
	if written := r.taker.written; written != nil {
		r.taker.written = nil
		r.engine.Run(func() { written.file.Abort() }, func() {})
	}
}

func (r *Replica) stopSnapshots(cause error) {
	t := &r.taker
	t.served, t.asked = append(t.served, t.asked...), nil
	t.answer(cause)
	r.dropWrittenSnapshot()
	r.dropIncoming()
	r.dropOutgoing(func(*outgoingSnapshot) bool { return true })
}

// stale counts a snapshot from an earlier run as old, or a node that often restarts would never take another.
func (t *snapshotTaker) stale(e *Engine) bool {
	return t.lastTaken == 0 || e.now >= t.lastTaken+staleElections*e.options.Timing.Election
}
