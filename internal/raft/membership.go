package raft

import (
	"errors"
	"slices"
)

// Reasons to refuse a change of membership. Nothing was appended.
var (
	ErrChangePending = errors.New("an earlier change of membership or leader is not yet committed")
	ErrNotCaughtUp   = errors.New("a member must catch up as a learner before it votes")
	ErrBadConfig     = errors.New("a group needs at least one voter, and no member twice")
)

// Reconfigure starts a change to the given voters and learners. It takes
// effect on append. A change of voters passes through a joint configuration,
// which the leader leaves by itself.
func (r *Raft) Reconfigure(target Config) error {
	if err := r.Accepting(); err != nil {
		return err
	}
	if !target.hasVoters() || len(target.Members()) != len(target.Voters)+len(target.Learners) || target.IsJoint() {
		return ErrBadConfig
	}
	// Until its own term commits, a leader cannot know that the last change
	// in its log is the last that any leader made.
	if r.commit < r.leading.start || !r.ConfigSettled() {
		return ErrChangePending
	}
	current := r.Config()
	changesVoters := len(target.Voters) != len(current.Voters)
	for _, m := range target.Voters {
		if !current.IsVoter(m) {
			if !r.CaughtUp(m) {
				return ErrNotCaughtUp
			}
			changesVoters = true
		}
	}
	if changesVoters {
		target.Outgoing = current.Voters
	}
	r.appendConfig(target)
	return nil
}

// ConfigSettled reports whether the membership in force is committed and not joint.
func (r *Raft) ConfigSettled() bool {
	last := r.log.ConfigAt(r.log.Last)
	return last.Index <= r.commit && !last.Config.IsJoint()
}

// CaughtUp reports whether a leader knows m to be keeping up with its log.
func (r *Raft) CaughtUp(m Member) bool {
	if r.role != Leader {
		return false
	}
	p := r.leading.follower(m)
	return m == r.self || (p != nil && p.inSync && p.match >= r.leading.start)
}

func (r *Raft) appendConfig(config Config) {
	r.Wake()
	r.log.add(r.term, KindConfig, AppendConfig(nil, config))
	r.trackMembers()
}

// trackMembers gives the leader one progress for each other member.
func (r *Raft) trackMembers() {
	l, config, now := r.leading, r.Config(), r.host.Now()
	l.followers = slices.DeleteFunc(l.followers, func(p *progress) bool {
		if config.Contains(p.member) {
			return false
		}
		r.forgetInFlight(p)
		r.send(Message{Type: MsgWake, To: p.member})
		return true
	})
	for _, m := range config.Members() {
		if m == r.self || l.follower(m) != nil {
			continue
		}
		// A voter is presumed in sync until it has had the time to show it.
		_, up := r.host.Contact(m)
		next := max(r.log.Last, l.start)
		l.followers = append(l.followers, &progress{
			member: m, next: next, since: l.seq + 1, joined: l.seq + 1, heard: now,
			inSync: up && config.IsVoter(m), mark: next, markedAt: now,
		})
	}
}

// continueChange takes the next step of a change once its last is committed.
func (r *Raft) continueChange() {
	last := r.log.ConfigAt(r.log.Last)
	switch {
	case last.Index > r.commit:
	case last.Config.IsJoint():
		last.Config.Outgoing = nil
		r.appendConfig(last.Config)
	case r.removed() && r.leading.successor == Member{}:
		r.beginTransfer(r.bestSuccessor())
	}
}

// removed reports whether a committed change has taken this replica's vote away.
func (r *Raft) removed() bool { return r.ConfigSettled() && !r.Config().IsVoter(r.self) }
