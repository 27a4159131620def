package raft

// An idle group stops its own heartbeats and timers, and relies on the one
// heartbeat that each pair of nodes exchanges. That is sound while the host
// keeps one promise: whenever it may have missed something that a node sent,
// or that node falls silent, restarts or returns, it calls Wake, PeerLost or
// PeerUp on each replica that has the node as a member.

// IsQuiet reports whether the replica needs no ticks.
func (r *Raft) IsQuiet() bool { return r.quiet }

// offerQuiet flags the coming heartbeat if the group has nothing left to do.
// A follower whose node is down does not keep the group awake.
func (r *Raft) offerQuiet() {
	l := r.leading
	idle := !l.busy && l.successor == Member{} && r.commit == r.log.Last && r.disk.durable == r.log.Last &&
		r.allLiveFollowers(func(p *progress) bool { return p.match == r.log.Last })
	l.busy = false
	if !idle {
		l.quietSince = 0
	} else if l.quietSince == 0 {
		l.quietSince = l.seq + 1
	}
	r.settleQuiet()
}

func (r *Raft) allLiveFollowers(holds func(*progress) bool) bool {
	for _, p := range r.leading.followers {
		if _, up := r.host.Contact(p.member); up && !holds(p) {
			return false
		}
	}
	return true
}

func (r *Raft) onQuietAccepted(p *progress, m Message) {
	if since := r.leading.quietSince; since != 0 && m.Seq >= since {
		p.quiet = true
		r.settleQuiet()
	}
}

func (r *Raft) settleQuiet() {
	l := r.leading
	if l.quietSince != 0 && r.allLiveFollowers(func(p *progress) bool { return p.quiet }) &&
		r.hasQuorum(func(m Member) bool { return m == r.self || l.follower(m).quiet }) {
		r.fallQuiet()
	}
}

func (r *Raft) fallQuiet() {
	r.quiet = true
	r.SaveCommit()
}

// Wake restarts the group's own heartbeats and timers. The time spent quiet
// counts as contact for as long as the other node was heard.
func (r *Raft) Wake() {
	wasQuiet := r.quiet
	r.quiet = false
	if l := r.leading; l != nil {
		if wasQuiet {
			r.scheduleHeartbeat()
		}
		l.busy, l.quietSince = true, 0
		for _, p := range l.followers {
			if p.quiet {
				heard, _ := r.host.Contact(p.member)
				p.quiet, p.heard, p.markedAt = false, max(p.heard, heard), r.host.Now()
			}
		}
	} else if f := r.following; wasQuiet {
		heard, _ := r.host.Contact(f.leader)
		r.heardLeaderAt(max(f.heard, heard))
	}
}

// nudgeLeader wakes a leader that may be quiet while this follower is not.
func (r *Raft) nudgeLeader() {
	f := r.following
	f.nudgeAt = r.host.Now() + r.options.Timing.Heartbeat
	r.send(Message{Type: MsgWake, To: f.leader})
}

// PeerLost reports that a node has closed its connection, restarted or fallen
// silent. Its followers campaign at once; pre-vote absorbs a false alarm.
func (r *Raft) PeerLost(node NodeID) {
	switch r.role {
	case Leader:
		for _, p := range r.leading.followers {
			if p.member.Node == node {
				r.Wake()
				r.loseFollower(p)
			}
		}
	case Follower:
		if f := r.following; f.leader.Node == node {
			r.Wake()
			f.inContact = false
			// Time spent quiet may have run the timer out, which would skip the stagger.
			r.awaitLeader(r.host.Now())
			r.hurry(0, f.leader)
		}
	case Candidate:
		r.tally()
	}
}

// PeerUp reports that a node can be reached again.
func (r *Raft) PeerUp(node NodeID) {
	switch r.role {
	case Leader:
		for _, p := range r.leading.followers {
			if p.member.Node == node {
				r.Wake()
				p.probeDue = true
			}
		}
	case Prospective:
		r.hurry(0)
	}
}
