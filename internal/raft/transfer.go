package raft

import (
	"errors"
	"slices"
)

// ErrNoSuccessor refuses a transfer to a member that is not a voter, or not up.
var ErrNoSuccessor = errors.New("no such voter is up to take over")

// Transfer starts to hand leadership to a voter, or to the best one if to is
// zero. The leader refuses proposals, lets the successor catch up and resigns
// in its favour. If that takes an election timeout, it carries on leading.
func (r *Raft) Transfer(to Member) error {
	if err := r.Accepting(); err != nil || to == r.self {
		return err
	}
	if to == (Member{}) {
		to = r.bestSuccessor()
	}
	if _, up := r.host.Contact(to); !up || !slices.Contains(r.Config().Voters, to) {
		return ErrNoSuccessor
	}
	r.beginTransfer(to)
	return nil
}

func (r *Raft) beginTransfer(to Member) {
	r.Wake()
	r.leading.successor, r.leading.transferBy = to, r.host.Now()+r.options.Timing.Election
}

// bestSuccessor prefers a voter that is up, then the longer log, then rank.
func (r *Raft) bestSuccessor() Member {
	var best *progress
	bestUp := false
	for _, m := range r.Config().Voters {
		if p := r.leading.follower(m); p != nil {
			_, up := r.host.Contact(m)
			if best == nil || (up && !bestUp) || (up == bestUp && p.match > best.match) {
				best, bestUp = p, up
			}
		}
	}
	if best == nil {
		return Member{}
	}
	return best.member
}

// continueTransfer waits for the last commit too, so that no write is left in doubt.
func (r *Raft) continueTransfer() {
	l := r.leading
	if p := l.follower(l.successor); p != nil && p.match == r.log.Last && r.commit == r.log.Last {
		r.resign(l.successor)
	}
}
