package raft

import (
	"slices"
	"time"
)

// A campaign is one round of pre-votes or votes.
type campaign struct {
	round            uint64
	granted, refused []Member
}

func (r *Raft) jitter(limit time.Duration) time.Duration {
	return time.Duration(r.options.Rand.Int64N(int64(limit) + 1))
}

// awaitLeader puts the next campaign a whole election timeout after since.
func (r *Raft) awaitLeader(since Time) {
	election := r.options.Timing.Election
	r.electionAt, r.backoff, r.hurried = since+election+r.jitter(election/2), 0, false
}

// hurry brings the next campaign forward, for when the leader is known to be
// gone. Voters take turns by rank, so the first usually runs unopposed.
func (r *Raft) hurry(delay time.Duration, absent ...Member) {
	for _, m := range r.Config().Voters {
		if m == r.self {
			break
		}
		if !slices.Contains(absent, m) {
			delay += r.options.Timing.retry()
		}
	}
	r.electionAt, r.backoff, r.hurried = min(r.electionDue(), r.host.Now()+delay), 0, true
}

func (r *Raft) retryCampaign() {
	timing := r.options.Timing
	r.backoff = min(max(2*r.backoff, timing.retry()), timing.Election/2)
	r.electionAt, r.hurried = r.host.Now()+r.backoff+r.jitter(r.backoff), false
}

// mayCampaign also admits a voter whose removal is not yet committed: it may
// hold the only copy of the entry that removes it, and nobody else could win.
func (r *Raft) mayCampaign() bool {
	return !r.abstaining && !r.log.End().Before(r.floor) &&
		(r.Config().IsVoter(r.self) || (r.Config().hasVoters() && r.log.ConfigAt(r.commit).Config.IsVoter(r.self)))
}

// Campaign starts a pre-vote now, unless the replica leads or may not stand.
func (r *Raft) Campaign() {
	if r.role != Leader {
		r.becomeProspective()
	}
}

func (r *Raft) becomeProspective() {
	if !r.mayCampaign() {
		if r.role == Follower {
			r.nudgeLeader() // as a pre-vote would, in case it lives and is quiet
		}
		r.become(Unattached)
		r.electionAt = Never
		return
	}
	r.become(Prospective)
	r.retryCampaign()
	r.canvass(MsgPreVote)
}

func (r *Raft) becomeCandidate() {
	backoff := r.backoff
	r.enterTerm(r.term + 1)
	r.role, r.vote = Candidate, r.self
	// Votes wait for disks, so only a sure defeat cuts this wait short.
	r.awaitLeader(r.host.Now())
	r.backoff = backoff
	r.canvass(MsgVote)
}

// onElectionTimeout lets a candidate whom nobody has refused ask again in the
// same term. A new term would void the votes that are waiting for a disk, so a
// group whose syncs outlast the timeout would never elect.
func (r *Raft) onElectionTimeout() {
	if r.role != Candidate || len(r.campaign.refused) > 0 {
		r.becomeProspective()
		return
	}
	r.awaitLeader(r.host.Now())
	if r.ballotDurable() {
		r.askVoters(MsgVote)
	}
}

func (r *Raft) canvass(ask MessageType) {
	r.rounds++
	r.campaign = &campaign{round: r.rounds}
	r.askVoters(ask)
	r.tally()
}

func (r *Raft) askVoters(ask MessageType) {
	request := Message{Type: ask, Seq: r.campaign.round, At: r.log.End()}
	if r.termOver {
		request.Flags = AfterResignation
	}
	config := r.Config()
	for _, request.To = range config.Members() {
		if request.To != r.self && config.IsVoter(request.To) {
			r.send(request)
		}
	}
}

func (r *Raft) onBallot(m Message, newTerm bool) {
	if newTerm && m.Leader.Node != 0 && m.Leader != r.self {
		r.follow(m.Leader)
		r.awaitLeader(r.host.Now())
		return
	}
	c := r.campaign
	if c == nil || m.Seq != c.round || (m.Type == MsgVoteReply) != (r.role == Candidate) ||
		slices.Contains(c.granted, m.From) || slices.Contains(c.refused, m.From) {
		return
	}
	if m.has(Refused) {
		c.refused = append(c.refused, m.From)
	} else {
		c.granted = append(c.granted, m.From)
	}
	r.tally()
}

func (r *Raft) tally() {
	c := r.campaign
	won := r.hasQuorum(func(m Member) bool { return m == r.self || slices.Contains(c.granted, m) })
	switch {
	case r.role == Prospective:
		if won {
			r.becomeCandidate()
		}
	case won:
		if r.ballotDurable() {
			r.becomeLeader()
		}
	case len(c.refused) > 0 && !r.hasQuorum(r.mayYetVote):
		r.become(Unattached)
		r.retryCampaign()
		if delay := r.majorityDelay(); delay > 0 { // rivals must start whole turns apart
			r.electionAt, r.hurried = r.electionAt+r.jitter(delay), true
		}
	}
}

func (r *Raft) mayYetVote(m Member) bool {
	c := r.campaign
	if m == r.self || (c != nil && slices.Contains(c.granted, m)) {
		return true
	}
	_, up := r.host.Contact(m)
	return up && (c == nil || !slices.Contains(c.refused, m))
}

// vouchedEnd is the newest log that this member may have helped to commit.
func (r *Raft) vouchedEnd() Position {
	if end := r.log.End(); !end.Before(r.floor) {
		return end
	}
	return r.floor
}

// hasLiveLeader counts only what this replica has heard for itself. If hearsay
// counted, two followers could assure each other of a dead leader for ever.
func (r *Raft) hasLiveLeader() bool {
	f := r.following
	return r.role == Leader || (f != nil && f.inContact && r.host.Now()-f.heard < r.options.Timing.Election+r.majorityDelay())
}

func (r *Raft) onPreVote(m Message, newTerm bool) {
	if r.role == Follower && (m.has(AfterResignation) || m.From == r.following.leader) {
		r.onResign(Message{From: r.following.leader, Leader: m.From})
	}
	grant := !r.hasLiveLeader() && !m.At.Before(r.vouchedEnd())
	if !grant && (newTerm || r.worthAskingAgain(m.From)) {
		// The sender has ended our term or lost its leader, but cannot win, so someone else must.
		r.hurry(0, m.From)
	}
	r.answerBallot(m, grant)
}

// onVote does not ask whether either side is a voter: a learner may not yet
// know of its promotion, and the candidate counts only the votes that matter.
func (r *Raft) onVote(m Message) {
	free := r.vote == m.From || (r.vote == Member{} && r.Leader() == Member{})
	grant := free && !m.At.Before(r.vouchedEnd())
	if grant && r.vote != m.From {
		r.become(Unattached)
		r.vote = m.From
		r.awaitLeader(r.host.Now())
	}
	r.answerBallot(m, grant)
}

func (r *Raft) answerBallot(m Message, grant bool) {
	reply := Message{Type: m.Type + 1, To: m.From, Seq: m.Seq}
	if !grant {
		reply.Flags, reply.Leader = Refused, r.Leader()
	}
	r.send(reply)
}

func (r *Raft) onResign(m Message) {
	if r.termOver || r.role == Leader {
		return
	}
	r.termOver = true
	r.become(Unattached)
	switch m.Leader {
	case r.self:
		r.becomeProspective()
	case Member{}:
		r.hurry(0, m.From)
	default:
		r.hurry(r.options.Timing.Election/4, m.From, m.Leader)
	}
}
