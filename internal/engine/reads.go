package engine

import (
	"slices"
	"time"

	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/wire"
)

// reads are a replica's linearizable reads: its own, in one batch for each
// turn, and, on a leader, the batches of any replica that it is confirming.
type reads struct {
	batches    []*readBatch
	confirming []confirmation
}

type readBatch struct {
	// id is zero until the batch is closed to further reads.
	id      uint64
	readers []reader
	// askedTerm and askedAt say when a leader was last asked.
	askedTerm raft.Term
	askedAt   raft.Time
	// index, once a leader has given it, is what must be applied.
	index raft.Index
}

type reader struct {
	deadline raft.Time
	done     func(error)
}

type confirmation struct {
	asker raft.NodeID
	id    uint64
	term  raft.Term
	round uint64
	index raft.Index
}

// Barrier calls done once the machine reflects every write that was
// acknowledged, on any member, before the call. It fails with ErrNoLeader if no
// leader confirms that within timeout, and with ErrBehind if the machine is too slow.
func (r *Replica) Barrier(timeout time.Duration, done func(error)) {
	if r.err != nil {
		done(r.err)
		return
	}
	batches := r.reads.batches
	if len(batches) == 0 || batches[len(batches)-1].id != 0 {
		r.reads.batches = append(batches, &readBatch{})
	}
	batch := r.reads.batches[len(r.reads.batches)-1]
	batch.readers = append(batch.readers, reader{deadline: r.engine.now + timeout, done: done})
	r.Touch()
}

// beginReads asks the leader about each batch that has no answer. Any answer
// will do, however late, since every request left after the batch's last read began.
func (r *Replica) beginReads() {
	if len(r.reads.batches) == 0 {
		return
	}
	e := r.engine
	leader, term := r.Route()
	for _, b := range r.reads.batches {
		if b.id == 0 {
			b.id = e.nextID()
		}
		remote := leader != e.self.Node
		overdue := remote && e.now-b.askedAt >= 3*e.options.Timing.Heartbeat
		if b.index != 0 || leader == 0 || (b.askedTerm == term && !overdue) {
			continue
		}
		b.askedTerm, b.askedAt = term, e.now
		if remote {
			e.link(leader).sendBytes(itemReadRequest, r.id, wire.AppendInt(nil, b.id))
		} else {
			r.confirmRead(leader, b.id)
			r.Touch() // a sole voter needs no answer
		}
	}
}

func (r *Replica) confirmRead(asker raft.NodeID, id uint64) {
	if round, index, err := r.raft.BeginRead(); err == nil {
		r.reads.confirming = append(r.reads.confirming, confirmation{asker, id, r.raft.Term(), round, index})
	}
}

func (r *Replica) onReadConfirmed(id uint64, index raft.Index) {
	for _, b := range r.reads.batches {
		if b.id == id && id != 0 && b.index == 0 {
			b.index = index
		}
	}
}

func (r *Replica) advanceReads() {
	e := r.engine
	for len(r.reads.confirming) > 0 {
		switch c := r.reads.confirming[0]; {
		case c.term != r.raft.Term() || r.raft.Role() != raft.Leader:
		case !r.raft.ReadConfirmed(c.round):
			r.releaseReads()
			return
		case c.asker == e.self.Node:
			r.onReadConfirmed(c.id, c.index)
		default:
			e.link(c.asker).sendBytes(itemReadReply, r.id, wire.AppendInt(wire.AppendInt(nil, c.id), c.index))
		}
		r.reads.confirming = r.reads.confirming[1:]
	}
	r.releaseReads()
}

func (r *Replica) releaseReads() {
	if len(r.reads.batches) == 0 {
		return
	}
	// The readers are called last, since they may start new reads.
	var served, unanswered, behind []reader
	r.reads.batches = slices.DeleteFunc(r.reads.batches, func(b *readBatch) bool {
		if b.index != 0 && b.index <= r.applied {
			served = append(served, b.readers...)
			return true
		}
		expired := &unanswered
		if b.index != 0 {
			expired = &behind
		}
		b.readers = slices.DeleteFunc(b.readers, func(waiting reader) bool {
			if waiting.deadline <= r.engine.now {
				*expired = append(*expired, waiting)
			}
			return waiting.deadline <= r.engine.now
		})
		return len(b.readers) == 0
	})
	endReads(served, nil)
	endReads(unanswered, ErrNoLeader)
	endReads(behind, ErrBehind)
}

func (r *Replica) failReads(cause error) {
	batches := r.reads.batches
	r.reads = reads{}
	for _, b := range batches {
		endReads(b.readers, cause)
	}
}

func endReads(readers []reader, err error) {
	for _, waiting := range readers {
		waiting.done(err)
	}
}
