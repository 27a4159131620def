package raft

import "errors"

// ErrTransferring refuses a proposal while leadership is being handed over.
// Nothing was appended.
var ErrTransferring = errors.New("leadership is being handed over")

// leading is all of a leader's state. It dies with the term.
type leading struct {
	// start is the index of the entry that opened the term.
	start     Index
	followers []*progress
	// seq numbers the appends sent in this term.
	seq          uint64
	heartbeatAt  Time
	heartbeatDue bool
	// readRound is the latest that BeginRead has given.
	readRound uint64
	// busy is set by any work since the last heartbeat.
	busy bool
	// quietSince is the first append of the present offer of quiet, or zero.
	quietSince uint64

	successor  Member
	transferBy Time
}

func (l *leading) follower(m Member) *progress {
	for _, p := range l.followers {
		if p.member == m {
			return p
		}
	}
	return nil
}

func (r *Raft) becomeLeader() {
	r.become(Leader)
	r.leading = &leading{start: r.log.Last + 1, busy: true}
	r.scheduleHeartbeat()
	r.trackMembers()
	if r.log.Last == 0 {
		// A later member's log starts with no membership, so the first entry carries it.
		r.log.add(r.term, KindConfig, AppendConfig(nil, r.Config()))
	} else {
		r.log.add(r.term, KindNoop)
	}
}

func (r *Raft) stopLeading() {
	for _, p := range r.leading.followers {
		r.forgetInFlight(p)
		// It may have accepted quiet, in this offer or an earlier one.
		r.send(Message{Type: MsgWake, To: p.member})
	}
	r.awaitLeader(r.host.Now())
}

// TermStart returns the index of the entry that opened the term if the replica
// leads, else zero. Once that is committed, so is everything that any earlier
// leader committed.
func (r *Raft) TermStart() Index {
	if r.role != Leader {
		return 0
	}
	return r.leading.start
}

// Accepting returns the error with which Propose would refuse, if any.
func (r *Raft) Accepting() error {
	switch {
	case r.role != Leader:
		return ErrNotLeader
	case r.leading.successor != Member{}:
		return ErrTransferring
	default:
		return nil
	}
}

// Propose appends an entry whose payload is parts, joined.
func (r *Raft) Propose(parts ...[]byte) (Index, error) {
	if err := r.Accepting(); err != nil {
		return 0, err
	}
	r.Wake()
	return r.log.add(r.term, KindData, parts...), nil
}

// scheduleHeartbeat aligns with the node's other groups, so that they share packets.
func (r *Raft) scheduleHeartbeat() {
	interval := r.options.Timing.Heartbeat
	r.leading.heartbeatAt = r.host.Now().Truncate(interval) + interval
}

func (r *Raft) tickLeader() {
	l, now := r.leading, r.host.Now()
	r.scheduleHeartbeat()
	heard := func(m Member) bool {
		return m == r.self || !r.overdue(m, l.follower(m).heard, r.options.Timing.quorumSilence())
	}
	alone := r.hasQuorum(func(m Member) bool { return m == r.self })
	if !r.hasQuorum(heard) || (r.diskHung() && !alone) {
		r.resign(Member{})
		return
	}
	if l.successor != (Member{}) && now >= l.transferBy {
		l.successor = Member{}
		if r.removed() {
			r.resign(Member{})
			return
		}
	}
	for _, p := range l.followers {
		if r.checkLag(p); !r.heartbeatWaits(p) {
			p.probeDue, p.beatSeq, p.beatAt = true, l.seq+1, now
		}
	}
	r.offerQuiet()
}

// resign gives up leadership and says so, which lets the voters elect at once.
func (r *Raft) resign(successor Member) {
	for _, p := range r.leading.followers {
		r.sendCommit(p)
		r.send(Message{Type: MsgResign, To: p.member, Leader: successor})
	}
	r.become(Resigned)
	r.termOver = true
}

// advanceCommit counts the leader's own log only as far as it is durable, and
// only an entry of its own term: an older one on a majority can still be lost.
func (r *Raft) advanceCommit() {
	l := r.leading
	reached := Index(r.quorumValue(func(m Member) uint64 {
		if m == r.self {
			return uint64(r.disk.durable)
		}
		return uint64(l.follower(m).match)
	}))
	if reached > r.commit && reached >= l.start {
		r.commit = reached
		r.continueChange()
	}
}

// BeginRead starts to confirm that the replica still leads. Once ReadConfirmed
// holds for the round in this same term, state that has applied index is
// linearizable. Reads begun before one Flush share a round.
func (r *Raft) BeginRead() (round uint64, index Index, err error) {
	if r.role != Leader {
		return 0, 0, ErrNotLeader
	}
	// A quiet group answers and stays quiet: whoever misses a message of that is woken. Only if the
	// last round has no answer must the leader's timer run, to find whether it has lost its majority.
	l := r.leading
	if !r.quiet || !r.ReadConfirmed(l.readRound) {
		r.Wake()
	}
	l.heartbeatDue, l.readRound = true, l.seq+1
	return l.readRound, max(r.commit, l.start), nil
}

// ReadConfirmed reports whether a majority has answered an append of round or later.
func (r *Raft) ReadConfirmed(round uint64) bool {
	l := r.leading
	return l != nil && r.commit >= l.start &&
		r.hasQuorum(func(m Member) bool { return m == r.self || l.follower(m).answered >= round })
}
