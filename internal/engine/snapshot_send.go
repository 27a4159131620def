package engine

import (
	"slices"

	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/store"
	"github.com/quorlog/quorlog/internal/wire"
)

// A leader offers a snapshot at each tick, and the follower pulls it a piece
// at a time. So the follower sets the pace, either side holds two pieces at
// most, and a broken connection costs one piece.

// patientElections is how long, in election timeouts, an interrupted copy is kept.
const patientElections = 60

// piecesInLongTurn are read at once by a node whose turns are long, since each read costs it a turn.
const piecesInLongTurn = 8

type snapshotOffer struct {
	// term is zero if the snapshot is lent for a repair, by any member.
	term raft.Term
	base raft.Base
	// snapshot's File is the leader's, and names the copy.
	snapshot raft.Snapshot
}

type outgoingSnapshot struct {
	snapshotOffer
	replica *Replica
	to      raft.Member
	lent    bool
	// file is nil once the copy has been dropped.
	file     *store.SnapshotReader
	wantedAt raft.Time
	// offset is the piece asked for, while queued is set.
	offset  int64
	queued  bool
	reading bool
}

func (r *Replica) sendSnapshot(to raft.Member) raft.Position {
	s := r.outgoingTo(to, false, r.raft.Log().Base.Index)
	s.offer(r.raft.Term())
	return s.base.Position
}

// lendSnapshot offers a damaged replica a snapshot that reaches an index, or takes one that will.
func (r *Replica) lendSnapshot(l *link, reach raft.Index) {
	switch {
	case r.Damage().Snapshot || reach == 0:
	case r.snapshot.Index >= reach:
		r.outgoingTo(l.member(), true, reach).offer(0)
	case r.applied >= reach:
		r.taker.needed = true
	}
}

// outgoingTo returns the copy that was begun for a member if it still serves, or begins one.
func (r *Replica) outgoingTo(to raft.Member, lent bool, reach raft.Index) *outgoingSnapshot {
	same := func(s *outgoingSnapshot) bool { return s.to == to && s.lent == lent }
	r.dropOutgoing(func(s *outgoingSnapshot) bool { return same(s) && s.base.Index < reach })
	if i := slices.IndexFunc(r.outgoing, same); i >= 0 {
		return r.outgoing[i]
	}
	log := r.raft.Log()
	offer := snapshotOffer{base: log.Base, snapshot: r.snapshot}
	if lent {
		offer.base = raft.Base{Position: r.snapshot.Position}
	} else if !r.machineOptions.RetainLog {
		offer.base = log.BaseAt(min(r.snapshot.Index, log.Last))
	}
	r.outgoing = append(r.outgoing, &outgoingSnapshot{snapshotOffer: offer, replica: r, to: to, lent: lent, file: r.OpenSnapshot()})
	return r.outgoing[len(r.outgoing)-1]
}

func (s *outgoingSnapshot) offer(term raft.Term) {
	r := s.replica
	s.term, s.wantedAt = term, r.engine.now
	body := raft.AppendSnapshot(raft.AppendBase(wire.AppendInt(nil, s.term), s.base), s.snapshot)
	if l := r.engine.link(s.to.Node); l.member() == s.to {
		l.sendBytes(itemSnapshotOffer, r.id, body)
	}
}

func (r *Replica) tickSnapshots() {
	e := r.engine
	patience := patientElections * e.options.Timing.Election
	r.dropOutgoing(func(s *outgoingSnapshot) bool {
		switch {
		case s.lent:
			return e.now-s.wantedAt > patientRepairElections*e.options.Timing.Election
		case r.raft.WantsSnapshot(s.to, s.base.Position):
			s.offer(r.raft.Term())
			return false
		default:
			return r.raft.Role() != raft.Leader || r.raft.CaughtUp(s.to) || e.now-s.wantedAt > patience
		}
	})
	if in := r.incoming; in != nil && (!r.canUse(in.snapshotOffer) || e.now-in.offeredAt > patience) {
		r.dropIncoming()
	}
}

func (r *Replica) dropOutgoing(drop func(*outgoingSnapshot) bool) {
	r.outgoing = slices.DeleteFunc(r.outgoing, func(s *outgoingSnapshot) bool {
		if !drop(s) {
			return false
		}
		if !s.reading {
			s.file.Close()
		}
		s.file = nil
		return true
	})
}

func (r *Replica) onSnapshotRequest(l *link, body *wire.Reader) {
	term, file, offset := wire.Int[raft.Term](body), wire.Int[uint64](body), wire.Int[int64](body)
	if body.Err() != nil || (term != 0 && !r.raft.HeardSnapshot(l.member(), term)) {
		return
	}
	if l.refusesCopies() && r.copiesTo(l.member()) {
		return
	}
	e := r.engine
	for _, s := range r.outgoing {
		if s.to == l.member() && s.lent == (term == 0) && s.snapshot.File == file && offset >= 0 && offset < s.snapshot.Bytes && !s.reading {
			if s.offset, s.wantedAt = offset, e.now; !s.queued {
				s.queued, e.snapshots.requested = true, append(e.snapshots.requested, s)
			}
		}
	}
	e.sendNextPiece()
}

// sendNextPiece serves all the node's copies in turn, at the allowed rate.
func (e *Engine) sendNextPiece() {
	q := &e.snapshots
	for len(q.requested) > 0 && q.requested[0].file == nil {
		q.requested = q.requested[1:]
	}
	turn, atOnce := e.delay()/raft.TurnsPerAnswer, 1
	if turn > 0 {
		atOnce = piecesInLongTurn
	}
	if q.sending >= atOnce || len(q.requested) == 0 {
		return
	}
	q.sending++
	resume := func() {
		q.sending--
		e.sendNextPiece()
	}
	// The clock stands still in a turn, so a long one takes its share of the rate ahead.
	if e.now+turn < e.copies.sendAfter {
		e.After(e.copies.sendAfter-turn-e.now, resume)
		return
	}
	s := q.requested[0]
	q.requested, s.queued, s.reading = q.requested[1:], false, true
	size, file := min(s.snapshot.Bytes-s.offset, int64(e.limits.BatchBytes)), s.file
	// No window counts pieces. But if the last was of this file too, it has arrived, and no other copy is asking.
	if l := e.link(s.to.Node); s.snapshot.File != q.lastFile || !l.copiesFreely(int(size)) {
		l.spendCopyTime(int(size), s.replica.copiesTo(s.to))
	}
	q.lastFile = s.snapshot.File
	message := wire.AppendInt(wire.AppendInt(nil, s.snapshot.File), s.offset)
	var err error
	e.Run(func() {
		message = append(message, make([]byte, size)...)
		if n, failure := file.ReadAt(message[len(message)-int(size):], s.offset); int64(n) < size {
			err = failure
		}
	}, func() {
		switch s.reading = false; {
		case s.file == nil:
			file.Close()
		case isDamage(err):
			s.abandon()
		case err != nil:
			s.replica.fail(err)
		default:
			e.link(s.to.Node).sendBytes(itemSnapshotPiece, s.replica.id, message)
		}
		resume()
	})
	e.sendNextPiece()
}

// abandon drops a copy that cannot be read. A follower is then probed afresh,
// and offered whatever snapshot has replaced this one.
func (s *outgoingSnapshot) abandon() {
	r := s.replica
	r.dropOutgoing(func(other *outgoingSnapshot) bool { return other == s })
	if r.raft.WantsSnapshot(s.to, s.base.Position) {
		r.raft.PeerLost(s.to.Node)
		r.Touch()
	}
}
