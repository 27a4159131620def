package partition

import (
	"errors"
	"io"
	"time"

	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/store"
	"github.com/quorlog/quorlog/internal/wire"
)

// ErrBehind fails a read that this replica can serve only once it has caught up
// with its own state: it lacks some of the log, or has yet to compact it.
var ErrBehind = errors.New("the replica is catching up")

// storage is how far this replica's disk has carried the orders out.
type storage struct {
	// cleaned is the summary of the snapshot in file, as loaded at loadedAt.
	cleaned  *cleaned
	file     uint64
	loadedAt raft.Time
	// readers wait for the summary of a newer snapshot.
	readers []func(error)

	// finished says when this run carried out each of the state's cleanings, by its end.
	finished map[Offset]raft.Time

	// saving is set while a snapshot is asked for. The next is not, until saveAfter.
	saving    bool
	saveAfter raft.Time
	// told is how far the leader has said that the log is deleted, by an order that has not come.
	told raft.Index
}

// current reports whether p.cleaned describes the latest snapshot.
func (p *Partition) current() bool {
	snapshot := p.replica.LatestSnapshot()
	if snapshot.File == 0 || (p.clean.offset == 0 && p.replica.Applied() >= snapshot.Index) {
		p.cleaned, p.file = nothingCleaned, snapshot.File
	}
	return p.file == snapshot.File
}

// whenCurrent calls done, perhaps at once, when current holds or cannot be made to.
func (p *Partition) whenCurrent(done func(error)) {
	if p.current() {
		done(nil)
	} else if p.readers = append(p.readers, done); len(p.readers) == 1 {
		p.load()
	}
}

func (p *Partition) load() {
	r, snapshot := p.replica, p.replica.LatestSnapshot()
	var loaded *cleaned
	var err error
	r.ReadSnapshot(func(file io.ReaderAt) { loaded, err = readCleaned(file, snapshot.Bytes) }, func() {
		if err == nil {
			p.cleaned, p.file, p.loadedAt = loaded, snapshot.File, r.Engine().Now()
			err = r.Err()
		}
		readers := p.readers
		p.readers = nil
		for _, done := range readers {
			if err != nil {
				done(err)
			} else {
				p.whenCurrent(done)
			}
		}
	})
}

// whole reports whether the state and the log are in step. A new replica's
// state is at first behind its snapshot, and then ahead of its log.
func (p *Partition) whole() bool {
	r := p.replica
	return r.LatestSnapshot().Index <= r.Applied() && r.Applied() <= r.Raft().Commit()
}

// read is Replica.Read over the snapshot's entries and then the log. The
// former have gaps, and may go past through and maxBytes.
func (p *Partition) read(from, through raft.Index, maxBytes int, done func(raft.Entries, error)) {
	p.readOnLoan(nil, from, through, maxBytes, done)
}

func (p *Partition) readOnLoan(loan *store.Loan, from, through raft.Index, maxBytes int, done func(raft.Entries, error)) {
	switch {
	case !p.whole():
		done(nil, ErrBehind)
	case from <= p.start.index:
		done(nil, store.ErrTrimmed)
	case from > p.clean.index || (p.current() && from > p.cleaned.clean.index):
		p.replica.ReadOnLoan(loan, from, through, maxBytes, done)
	case p.current():
		var entries raft.Entries
		var err error
		source := p.cleaned
		p.replica.ReadSnapshot(func(file io.ReaderAt) { entries, err = source.read(file, from, maxBytes) }, func() { done(entries, err) })
	default:
		p.whenCurrent(func(err error) {
			if err != nil {
				done(nil, err)
			} else {
				p.readOnLoan(loan, from, through, maxBytes, done)
			}
		})
	}
}

// Redundant implements engine.Keeper. A deletion needs no snapshot of its own
// order: that stays in the log, for whoever starts from an older snapshot.
func (p *Partition) Redundant() raft.Index {
	if p.current() {
		return max(p.start.index, p.told, p.cleaned.clean.index)
	}
	return max(p.start.index, p.told)
}

// Rewrites implements engine.Keeper.
func (p *Partition) Rewrites() bool { return p.compacted() }

// Cleaning reports whether this replica may have a compaction yet to carry out.
func (p *Partition) Cleaning() bool {
	return p.compacted() && (!p.current() || p.cleaned.clean.offset != p.clean.offset || p.cleaned.tombstonesBefore != p.tombstonesBefore)
}

// snapshotIsStale lets a quarter of the snapshot expire, so that its rewrite costs in proportion to what it frees.
func (p *Partition) snapshotIsStale() bool {
	c := p.cleaned
	expired, all := c.bytesBefore(c.spanAt(p.start.index+1)), c.bytesBefore(len(c.spans))
	return p.Cleaning() || (expired > 0 && 4*expired >= all) || p.Redundant() > p.replica.LatestSnapshot().Index
}

// save asks for a snapshot when an order needs one. The engine then trims the log.
func (p *Partition) save() {
	r, e := p.replica, p.replica.Engine()
	if p.saving || !p.whole() || (p.current() && !p.snapshotIsStale()) {
		return
	}
	if e.Now() < p.saveAfter {
		p.wakeAt(p.saveAfter)
		return
	}
	began, step := e.Now(), r.Snapshot
	if !p.current() && !r.Damage().Snapshot {
		step = p.whenCurrent
	}
	p.saving = true
	step(func(err error) {
		if p.saving = false; err != nil {
			p.saveAfter = e.Now() + e.Timing().Election/2
		}
		if errors.Is(err, store.ErrDiskFull) {
			p.saveAfter += restAfterFilling(e.Now()-began, r.Bytes())
		}
		r.Touch()
	})
	p.wakeAt(e.Now())
}

// restAfterFilling spaces out attempts that each fill the disk for a moment. Time that the
// replica's size does not explain was a pause, which must not keep the room from being used once it is there.
func restAfterFilling(took time.Duration, bytes int64) time.Duration {
	return 4 * min(took, time.Duration(1+bytes/rewriteBytesPerSecond)*time.Second)
}

// tellLaggards lets a follower delete without the order. One whose disk is full
// is sent no entries, so it would otherwise never get the room to be sent them.
func (p *Partition) tellLaggards() {
	o, e := p.overlay, p.replica.Engine()
	if p.start.index == 0 || e.Now() < o.tellAt {
		return
	}
	o.tellAt = e.Now() + e.Timing().Election
	var room [8]raft.MemberStatus
	for _, m := range p.replica.Raft().AppendMembers(room[:0]) {
		if _, up := e.Node(m.Node); up && m.Match < o.deletedAt && m.Node != e.Self().Node {
			p.replica.Tell(m.Node, wire.AppendInt([]byte{typeOrder}, p.start.index))
		}
	}
}

func (p *Partition) received(_ raft.NodeID, message []byte) {
	r := wire.NewReader(message)
	if kind, through := wire.Int[uint8](r), wire.Int[raft.Index](r); kind == typeOrder && r.Err() == nil {
		p.told = max(p.told, min(through, p.replica.Applied()))
	}
}
