package raft

// Compact records a new snapshot, if there is one, and trims the log through
// trim. Neither may pass what is committed and durable, and trim may not pass
// the latest snapshot.
func (r *Raft) Compact(snapshot *Snapshot, trim Index) {
	if limit := min(r.commit, r.disk.durable); (trim > limit && trim > r.log.Base.Index) || (snapshot != nil && snapshot.Index > limit) {
		panic("raft: compacting past what is committed and durable")
	}
	r.write(Write{Snapshot: snapshot, Trim: trim})
	r.log.Trim(trim)
	r.Evict(trim)
}

// Needed returns the index through which the log can be trimmed without
// sending a follower that is catching up back to a snapshot.
func (r *Raft) Needed() Index {
	needed := r.log.Last
	if r.role != Leader {
		return needed
	}
	for _, p := range r.leading.followers {
		if p.mode == snapshotting {
			needed = min(needed, p.snapshotBase.Index)
		} else if r.host.Now()-p.heard <= r.options.Timing.Election || p.quiet {
			needed = min(needed, p.next-1)
		}
	}
	return needed
}

// WantsSnapshot reports whether a copy that Host.SendSnapshot began for base
// should go on.
func (r *Raft) WantsSnapshot(to Member, base Position) bool {
	if r.role != Leader {
		return false
	}
	p := r.leading.follower(to)
	return p != nil && p.mode == snapshotting && p.snapshotBase == base
}

// HeardSnapshot counts a snapshot's traffic, in either direction, as contact.
// It reports whether the sender is this term's leader or one of its followers.
func (r *Raft) HeardSnapshot(from Member, term Term) bool {
	switch {
	case term != r.term:
		return false
	case r.role == Leader:
		p := r.leading.follower(from)
		if p != nil {
			p.heard = r.host.Now()
		}
		return p != nil
	default:
		return r.Leader() == from && r.hearLeader(from)
	}
}

// Install replaces the whole log by a snapshot that the leader of term has
// sent, and reports whether it did. The two change in one write: entries left
// behind the snapshot would be of a dead history, with terms running backwards.
//
// The base may be older than the snapshot. The entries between them then
// arrive as appends, which is how a new replica gets a retained log.
func (r *Raft) Install(from Member, term Term, base Base, snapshot Snapshot) bool {
	if r.role != Follower || !r.HeardSnapshot(from, term) {
		return false
	}
	f := r.following
	f.matched, f.replyDue = max(f.matched, base.Index), true
	if base.Index <= r.commit || r.log.Holds(base.Position) {
		return false
	}
	r.disk.overwrite(r.commit)
	r.log, r.commit, f.matched = log{Outline: NewOutline(base)}, base.Index, base.Index
	r.write(Write{Snapshot: &snapshot, Reset: &base})
	return true
}
