package engine

import (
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
}

func (r *Replica) onSnapshotOffer(l *link, body *wire.Reader) {
	offer := snapshotOffer{term: wire.Int[raft.Term](body), base: raft.ReadBase(body), snapshot: raft.ReadSnapshot(body)}
	if offer.snapshot.Index < offer.base.Index || offer.snapshot.Bytes < 0 {
		body.Fail()
	}
	if body.Err() != nil || !r.raft.HeardSnapshot(l.member(), offer.term) ||
		offer.base.Index <= r.raft.Commit() || r.raft.Log().Holds(offer.base.Position) {
		return
	}
	e, in := r.engine, r.incoming
	fresh := in == nil || in.from != l.member() || in.snapshot != offer.snapshot
	if fresh {
		r.dropIncoming()
		in = &incomingSnapshot{from: l.member(), file: e.store.NewSnapshot(r.id)}
		r.incoming = in
	}
	in.snapshotOffer, in.offeredAt = offer, e.now
	if fresh || e.now-in.askedAt >= 5*e.options.Timing.Heartbeat {
		r.pullSnapshot()
	}
}

func (r *Replica) onSnapshotPiece(l *link, body *wire.Reader) {
	file, offset, piece, in := wire.Int[uint64](body), wire.Int[int64](body), body.Rest(), r.incoming
	if in == nil || in.from != l.member() || in.snapshot.File != file || in.received != offset || in.next != nil ||
		len(piece) == 0 || offset+int64(len(piece)) > in.snapshot.Bytes {
		return
	}
	r.raft.HeardSnapshot(in.from, in.term)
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
			r.install(in, local)
		case in.next != nil:
			r.pullSnapshot()
		}
	})
}

func (r *Replica) install(in *incomingSnapshot, local raft.Snapshot) {
	if !r.raft.Install(in.from, in.term, in.base, local) {
		r.dropIncoming()
		return
	}
	r.incoming, r.snapshot, r.taker.recent = nil, local, []raft.Index{local.Index}
	r.engine.stats.SnapshotsInstalled++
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
