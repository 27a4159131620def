package raft

// Abstain keeps a replica from leading, or lets it again. It is for one that
// cannot read entries which may be uncommitted: as leader it could neither
// commit them nor, since they may be committed after all, drop them. It still
// votes with its whole log, so it helps no shorter one to win.
func (r *Raft) Abstain(abstain bool) {
	if abstain == r.abstaining {
		return
	}
	switch r.abstaining = abstain; {
	case abstain && r.role == Leader:
		r.resign(Member{})
	case abstain && r.campaign != nil:
		r.becomeProspective()
	case r.role == Unattached || r.role == Resigned:
		r.hurry(r.options.Timing.Heartbeat)
	}
}

// LearnCommit takes another member's word that an entry is committed, as its
// snapshot proves. A leader needs nobody's.
func (r *Raft) LearnCommit(at Position) {
	if r.role != Leader && r.log.Holds(at) {
		r.commit = max(r.commit, at.Index)
	}
}

// Rename makes the replica a new member that keeps its log. It is for a disk
// that has been caught forgetting: the old member's votes and acknowledgements
// may have been undone, so it must never count again, but its log is still a
// log that the group once had.
func (r *Raft) Rename(self Member) {
	r.become(Unattached)
	r.self, r.disk.held = self, nil
}
