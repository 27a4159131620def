package engine

import (
	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/store"
)

// diskQueue follows each write from the store into the cache and out again,
// and rations reads. Its bounds are the node's, however many groups there are.
type diskQueue struct {
	// writes are in order. The first cached of them are durable.
	writes     []queuedWrite
	cached     int
	cacheBytes int
	// unstaged is the entry bytes that replicas have taken since their last flush.
	unstaged int
	// refused are the replicas that Append turned away.
	refused []*Replica
	// staged is the latest write, and durable the latest that is durable.
	staged, durable raft.WriteSeq
	watchers        []durableWatcher

	reading      int
	waitingReads []func()
}

type queuedWrite struct {
	seq   raft.WriteSeq
	group raft.GroupID
	// replica is dropped once the write is durable, or the cache would keep a deleted group's machine alive.
	replica *Replica
	last    raft.Index
	bytes   int
}

type durableWatcher struct {
	seq  raft.WriteSeq
	done func()
}

const (
	maxConcurrentReads = 8
	// runOverheadBytes is what the cache spends on a run beside its entries.
	runOverheadBytes = 128
)

func (e *Engine) stage(id raft.GroupID, w raft.Write) raft.WriteSeq {
	e.disk.staged = e.store.Write(id, w)
	return e.disk.staged
}

// afterDurable calls done once all that is staged is durable, or the node stops.
func (e *Engine) afterDurable(done func()) {
	e.disk.watchers = append(e.disk.watchers, durableWatcher{seq: e.disk.staged, done: done})
	e.callWatchers()
}

func (e *Engine) callWatchers() {
	for d := &e.disk; len(d.watchers) > 0 && (d.watchers[0].seq <= d.durable || e.err != nil); {
		done := d.watchers[0].done
		d.watchers = d.watchers[1:]
		done()
	}
}

func (e *Engine) write(r *Replica, w raft.Write) raft.WriteSeq {
	queued := queuedWrite{seq: e.stage(r.id, w), group: r.id, replica: r, last: r.raft.Log().Last, bytes: runOverheadBytes}
	for _, run := range w.Entries {
		queued.bytes += len(run) + runOverheadBytes
	}
	e.disk.writes = append(e.disk.writes, queued)
	return queued.seq
}

func (e *Engine) onDurable(seq raft.WriteSeq) {
	d := &e.disk
	for ; d.cached < len(d.writes) && d.writes[d.cached].seq <= seq; d.cached++ {
		w := d.writes[d.cached]
		if d.cacheBytes += w.bytes; w.replica.err == nil {
			w.replica.raft.Persisted(w.seq)
			w.replica.Touch()
		}
		d.writes[d.cached].replica = nil
	}
	for ; d.cacheBytes > e.limits.CacheBytes; d.cached-- {
		oldest := d.writes[0]
		if r := e.replicas[oldest.group]; r != nil {
			r.raft.Evict(oldest.last)
		}
		d.writes[0], d.writes, d.cacheBytes = queuedWrite{}, d.writes[1:], d.cacheBytes-oldest.bytes
	}
	d.durable = seq
	d.resumeRefused()
	e.callWatchers()
}

func (d *diskQueue) resumeRefused() {
	for _, r := range d.refused {
		r.refused = false
		r.Touch()
	}
	d.refused = nil
}

// backlog returns the entry bytes that are on their way to the disk.
func (e *Engine) backlog() int { return e.store.Backlog() + e.disk.unstaged }

// Strain returns the bytes a second that the disk takes while it holds writers back, and otherwise zero.
func (e *Engine) Strain() float64 {
	return float64(e.store.Strain()) / e.options.Timing.Heartbeat.Seconds()
}

func (r *Replica) addUnstaged(bytes int) {
	r.unstaged += bytes
	r.engine.disk.unstaged += bytes
}

// Read calls done with some committed entries, starting at from: at least one,
// and no more than fit in maxBytes. It may call done before it returns. The
// errors store.ErrTrimmed and store.ErrPastEnd say that from is out of range.
func (r *Replica) Read(from, through raft.Index, maxBytes int, done func(raft.Entries, error)) {
	r.ReadOnLoan(nil, from, through, maxBytes, done)
}

// ReadOnLoan is Read whose entries may last only until loan, unless that is nil, is repaid.
func (r *Replica) ReadOnLoan(loan *store.Loan, from, through raft.Index, maxBytes int, done func(raft.Entries, error)) {
	through = min(through, r.raft.Commit())
	switch {
	case r.err != nil:
		done(nil, r.err)
	case from <= r.raft.Log().Base.Index:
		done(nil, store.ErrTrimmed)
	case from > through:
		done(nil, store.ErrPastEnd)
	default:
		if entries := r.raft.Cached(from, through, maxBytes); entries != nil {
			done(entries, nil)
		} else {
			r.readDiskOnLoan(loan, from, through, maxBytes, done)
		}
	}
}

func (r *Replica) readDisk(from, through raft.Index, maxBytes int, done func(raft.Entries, error)) {
	r.readDiskOnLoan(nil, from, through, maxBytes, done)
}

func (r *Replica) readDiskOnLoan(loan *store.Loan, from, through raft.Index, maxBytes int, done func(raft.Entries, error)) {
	d := &r.engine.disk
	d.waitingReads = append(d.waitingReads, func() {
		finish := func(entries raft.Entries, err error) {
			d.reading--
			d.startReads()
			if r.err != nil {
				entries, err = nil, r.err
			}
			done(entries, err)
		}
		switch durable := r.raft.Durable(); {
		case r.err != nil || from <= r.raft.Log().Base.Index:
			r.engine.Run(func() {}, func() { finish(nil, store.ErrTrimmed) })
		case from > durable:
			r.engine.Run(func() {}, func() { finish(nil, store.ErrPastEnd) })
		default:
			r.engine.store.ReadOnLoan(loan, r.id, from, min(through, durable), maxBytes, finish)
		}
	})
	d.startReads()
}

func (d *diskQueue) startReads() {
	for d.reading < maxConcurrentReads && len(d.waitingReads) > 0 {
		start := d.waitingReads[0]
		d.waitingReads[0], d.waitingReads = nil, d.waitingReads[1:]
		d.reading++
		start()
	}
}
