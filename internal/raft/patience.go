package raft

import (
	"math"
	"slices"
	"time"
)

// A node whose turns are long answers late. If its groups took that for a
// failure, their elections would keep its turns long for ever. So each timeout
// grows by the Host.Delay of the members that it waits for. That is zero for
// a node that is down, and no delay holds up the campaign that follows a lost leader.

// TurnsPerAnswer is how many of a node's turns an answer may take: the one that
// is under way, one to read the question, one after the disk, and one to spare.
const TurnsPerAnswer = 4

// overdue reports whether m has had its delay and a timeout, both, since some time.
func (r *Raft) overdue(m Member, since Time, timeout time.Duration) bool {
	late := r.host.Now() - since - timeout
	return late > 0 && late > r.host.Delay(m)
}

// majorityDelay is the delay of the promptest majority that could elect this
// replica, or zero if there is none. So nobody waits for a slow minority.
func (r *Raft) majorityDelay() time.Duration {
	haste := r.quorumValue(func(m Member) uint64 {
		if !r.mayYetVote(m) {
			return 0
		}
		return uint64(math.MaxInt64 - r.host.Delay(m))
	})
	if haste == 0 {
		return 0
	}
	return math.MaxInt64 - time.Duration(haste)
}

// worthAskingAgain reports whether m has refused this campaign, which has waited for a slower voter since.
func (r *Raft) worthAskingAgain(m Member) bool {
	return r.campaign != nil && slices.Contains(r.campaign.refused, m) && r.host.Delay(m) < r.majorityDelay()
}

// electionDue looks at the delay only once the usual time is up, which keeps it off the write path.
func (r *Raft) electionDue() Time {
	if r.hurried || r.host.Now() < r.electionAt {
		return r.electionAt
	}
	return r.electionAt + r.majorityDelay()
}

func (r *Raft) nudgeDue() Time {
	f := r.following
	if r.host.Now() < f.nudgeAt {
		return f.nudgeAt
	}
	return f.nudgeAt + r.host.Delay(f.leader)
}

// heartbeatWaits keeps heartbeats from piling up faster than a slow follower reads them.
func (r *Raft) heartbeatWaits(p *progress) bool {
	return p.answered < p.beatSeq && r.host.Now()-p.beatAt < r.host.Delay(p.member)/TurnsPerAnswer
}
