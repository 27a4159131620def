package raft

// following is what a follower knows of its leader.
type following struct {
	leader    Member
	inContact bool
	heard     Time
	nudgeAt   Time

	// matched is how far the log in memory is known to equal the leader's.
	matched Index
	// reported is the durable match that the leader was last told of.
	reported Index
	// seq is the newest append accepted.
	seq      uint64
	replyDue bool
}

func (r *Raft) follow(leader Member) {
	r.become(Follower)
	r.following = &following{leader: leader, nudgeAt: Never}
}

// hearLeader notes direct contact with this term's leader, and reports whether
// it still leads.
func (r *Raft) hearLeader(leader Member) bool {
	if r.termOver || r.role == Leader {
		return false
	}
	if r.role != Follower {
		r.follow(leader)
	}
	r.quiet = false
	r.heardLeaderAt(r.host.Now())
	return true
}

func (r *Raft) heardLeaderAt(heard Time) {
	f := r.following
	f.inContact, f.heard, f.nudgeAt = true, heard, heard+3*r.options.Timing.Heartbeat
	r.awaitLeader(heard)
}

func (r *Raft) onAppend(m Message) {
	if !r.hearLeader(m.From) {
		return
	}
	f := r.following
	if r.contradictsCommit(m) {
		r.err = ErrDiverged
		return
	}
	// Whatever is committed here equals the leader's log, and may be trimmed.
	if m.At.Index > r.commit && !r.log.Holds(m.At) {
		r.send(Message{Type: MsgAppendReply, To: m.From, Flags: Refused, Seq: m.Seq, At: r.log.lastAtMost(m.At)})
		return
	}
	matched, fresh := max(m.At.Index, r.commit), m.Entries.From(r.commit+1)
	for len(fresh) > 0 && r.log.Holds(fresh.First().Position()) {
		matched, fresh = fresh.First().Index(), fresh[fresh.First().Size():]
	}
	if len(fresh) > 0 {
		r.disk.overwrite(matched)
		r.log.extend(fresh)
		matched = r.log.Last
	} else {
		// Answer now: a heartbeat must not wait for the disk, and a batch that
		// was already held must still move the leader on.
		f.replyDue = true
	}
	// Only a leader that contradicts itself can have cut the log below matched.
	f.matched, f.seq = min(max(f.matched, matched), r.log.Last), max(f.seq, m.Seq)
	r.commit = max(r.commit, min(m.Commit, f.matched))
	if m.has(Quiet) && m.Seq == f.seq && m.At.Index == r.commit && r.commit == r.disk.durable {
		r.fallQuiet()
	}
}

// contradictsCommit checks the last entry that m and the committed log both name.
func (r *Raft) contradictsCommit(m Message) bool {
	last := m.At
	if known := m.Entries.Through(r.commit, len(m.Entries)); len(known) > 0 {
		last = known.Last().Position()
	}
	return last.Index >= r.log.Base.Index && last.Index <= r.commit && !r.log.Holds(last)
}

func (r *Raft) onCommit(m Message) {
	if r.role == Follower {
		r.LearnCommit(m.At)
	}
}

// acknowledge tells the leader how much of its log is durable here.
func (r *Raft) acknowledge() {
	f := r.following
	durable := min(f.matched, r.disk.durable)
	if (!f.replyDue && durable <= f.reported) || !r.ballotDurable() {
		return
	}
	f.replyDue, f.reported = false, durable
	reply := Message{Type: MsgAppendReply, To: f.leader, Seq: f.seq, At: Position{Index: durable}}
	if r.quiet {
		reply.Flags = Quiet
	}
	r.send(reply)
}
