package engine

import (
	"github.com/quorlog/quorlog/internal/event"
	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/store"
	"github.com/quorlog/quorlog/internal/wire"
)

type incomingSnapshot struct {
	snapshotOffer
	from raft.Member
	file *store.SnapshotWriter
	// received counts the bytes that are written, being written or in next.
	received           int64
	next               []byte
	writing            bool
	offeredAt, askedAt raft.Time
	// stored is the whole copy, once it is on disk.
	stored *raft.Snapshot
}

func (r *Replica) onSnapshotOffer(l *link, body *wire.Reader) {
	offer := snapshotOffer{term: wire.Int[raft.Term](body), base: raft.ReadBase(body), snapshot: raft.ReadSnapshot(body)}
	if offer.snapshot.Index < offer.base.Index || offer.snapshot.Bytes < 0 {
		body.Fail()
	}
	e, in, lent := r.engine, r.incoming, offer.term == 0
	if body.Err() != nil || (!lent && !r.raft.HeardSnapshot(l.member(), offer.term)) || !r.canUse(offer) {
		return
	}
	fresh := in == nil || in.from != l.member() || in.snapshot != offer.snapshot
	if lent && in != nil && (in.term != 0 || fresh) && in.isMoving(e) {
		return
	}
	if fresh {
		r.dropIncoming()
		in = &incomingSnapshot{from: l.member(), file: e.store.NewSnapshot(r.id)}
		r.incoming = in
	}
	in.snapshotOffer, in.offeredAt = offer, e.now
	if in.stored != nil {
		r.install(in)
	} else if fresh || e.now-in.askedAt >= 5*e.options.Timing.Heartbeat {
		r.pullSnapshot()
	}
}

func (in *incomingSnapshot) isMoving(e *Engine) bool {
	return e.now-in.offeredAt < e.options.Timing.Election
}

func (r *Replica) canUse(offer snapshotOffer) bool {
	switch {
	case r.barredBy(r.engine.fullness) && !r.freesSpace(offer):
		return false
	case offer.term == 0:
		return r.repair.damaged && r.taker.written == nil && r.improvedBy(offer.snapshot.Index)
	default:
		return offer.base.Index > r.raft.Commit() && !r.raft.Log().Holds(offer.base.Position)
	}
}

// borrowSnapshot asks a peer, or the one that is already lending, for a snapshot that reaches an index.
func (r *Replica) borrowSnapshot(peer *link, reach raft.Index) {
	if in := r.incoming; in != nil && in.term == 0 && in.isMoving(r.engine) {
		peer = r.engine.link(in.from.Node)
	}
	if peer != nil && r.taker.written == nil {
		peer.sendBytes(itemSnapshotWanted, r.id, wire.AppendInt(nil, reach))
	}
}

func (r *Replica) onSnapshotPiece(l *link, body *wire.Reader) {
	file, offset, piece, in := wire.Int[uint64](body), wire.Int[int64](body), body.Rest(), r.incoming
	if in == nil || in.from != l.member() || in.snapshot.File != file || in.received != offset || in.next != nil ||
		len(piece) == 0 || offset+int64(len(piece)) > in.snapshot.Bytes {
		return
	}
	if in.term != 0 {
		r.raft.HeardSnapshot(in.from, in.term)
	}
	r.repair.bePatient(r.engine)
	in.next, in.received = piece, offset+int64(len(piece))
	r.pullSnapshot()
}

// pullSnapshot writes the piece in hand, and meanwhile asks for the next.
func (r *Replica) pullSnapshot() {
	e, in := r.engine, r.incoming
	if !in.writing && (in.next != nil || in.snapshot.Bytes == 0) {
		r.writePiece(in)
	}
	if in.next == nil && in.received < in.snapshot.Bytes {
		in.askedAt = e.now
		request := wire.AppendInt(wire.AppendInt(wire.AppendInt(nil, in.term), in.snapshot.File), in.received)
		e.link(in.from.Node).sendBytes(itemSnapshotRequest, r.id, request)
	}
}

func (r *Replica) writePiece(in *incomingSnapshot) {
	e, piece, last := r.engine, in.next, in.received == in.snapshot.Bytes
	in.next, in.writing = nil, true
	local := raft.Snapshot{Position: in.snapshot.Position}
	var err error
	e.Run(func() {
		if _, err = in.file.Write(piece); err == nil && last {
			local.File, local.Bytes, err = in.file.Finish()
		}
	}, func() {
		in.writing = false
		r.Touch()
		switch {
		case r.incoming != in:
			in.abort(e)
		case err != nil:
			e.link(in.from.Node).warn("cannot store a snapshot from a peer", "group", r.id, "cause", err)
			r.dropIncoming()
		case last:
			in.stored = &local
			r.install(in)
		case in.next != nil:
			r.pullSnapshot()
		}
	})
}

// install leaves a copy that it cannot use just now, as in an election, for the next offer.
func (r *Replica) install(in *incomingSnapshot) {
	local := *in.stored
	if in.term == 0 && r.taker.written == nil && !r.taker.writing {
		// A borrowed snapshot takes the place of the replica's own, and the log stays.
		r.incoming, r.taker.written = nil, &writtenSnapshot{Snapshot: local, file: in.file}
		return
	}
	if in.term == 0 || !r.raft.Install(in.from, in.term, in.base, local) {
		return
	}
	r.incoming, r.snapshot, r.taker.recent = nil, local, []raft.Index{local.Index}
	r.engine.stats.SnapshotsInstalled++
	r.note(event.SnapshotInstalled, "", in.from.Node)
	r.engine.logger.Debug("installed a snapshot", "group", r.id, "index", local.Index, "bytes", local.Bytes)
}

func (r *Replica) dropIncoming() {
	if in := r.incoming; in != nil {
		if r.incoming = nil; !in.writing {
			in.abort(r.engine)
		}
	}
}

func (in *incomingSnapshot) abort(e *Engine) { e.Run(func() { in.file.Abort() }, func() {}) }
