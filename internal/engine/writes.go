package engine

import (
	"errors"
	"fmt"

	"github.com/quorlog/quorlog/internal/raft"
)

// An Outcome is told how a write ended: nil once it is committed and applied
// here, or else an error that is ErrNotCommitted or ErrOutcomeUnknown.
type Outcome interface{ Ended(err error) }

// OutcomeFunc makes an Outcome of a function.
type OutcomeFunc func(error)

// Ended calls f.
func (f OutcomeFunc) Ended(err error) { f(err) }

type waiter struct {
	at       raft.Position
	deadline raft.Time
	outcome  Outcome
}

var (
	errReplaced    = fmt.Errorf("%w: another leader's entry took its place", ErrNotCommitted)
	errResigned    = errors.New("the leader lost its majority or its disk")
	errSnapshotted = fmt.Errorf("%w: a snapshot replaced the log", ErrOutcomeUnknown)
)

// Accepting returns the error with which Append would refuse, if any. Changed
// is called when the reason may have passed.
func (r *Replica) Accepting() error {
	if r.err != nil {
		return r.err
	}
	if err := r.raft.Accepting(); err != nil {
		return err
	}
	if !r.hasRoom() {
		return ErrDiskFull
	}
	e := r.engine
	if e.backlog() < e.limits.BacklogBytes {
		return nil
	}
	if !r.refused {
		r.refused, e.disk.refused = true, append(e.disk.refused, r)
	}
	return ErrBusy
}

// Append adds an entry to a leader's log. Its payload is a copy of parts,
// joined, and at most raft.MaxPayloadBytes. After an error nothing was appended.
func (r *Replica) Append(parts ...[]byte) (raft.Position, error) {
	if err := r.Accepting(); err != nil {
		return raft.Position{}, err
	}
	r.Touch()
	for _, part := range parts {
		r.addUnstaged(len(part))
	}
	index, err := r.raft.Propose(parts...)
	return raft.Position{Term: r.raft.Term(), Index: index}, err
}

// Await reports the outcome of a leader's newest entry, within Limits.WriteTimeout.
// The replica must be Leading.
func (r *Replica) Await(outcome Outcome) {
	e := r.engine
	r.waiters = append(r.waiters, waiter{at: r.raft.Log().End(), deadline: e.now + e.limits.WriteTimeout, outcome: outcome})
	r.Touch()
}

// settleWaiters judges by what is committed. An entry that has only been
// overwritten here may survive on another replica, and still commit.
func (r *Replica) settleWaiters() {
	log, known := r.raft.Log(), min(r.applied, r.raft.Commit())
	for len(r.waiters) > 0 && known >= log.Base.Index {
		switch at := r.waiters[0].at; {
		case at.Index < log.Base.Index:
			r.endFirstWaiter(errSnapshotted)
		case at.Index <= known && log.Holds(at):
			r.endFirstWaiter(nil)
		case at.Index <= known || log.TermAt(known) > at.Term:
			r.endFirstWaiter(errReplaced)
		default:
			if r.raft.Role() == raft.Resigned {
				r.failWaiters(r.raft.Commit(), errResigned)
			}
			return
		}
	}
}

func (r *Replica) endFirstWaiter(err error) {
	outcome := r.waiters[0].outcome
	r.waiters[0], r.waiters = waiter{}, r.waiters[1:]
	outcome.Ended(err)
}

func (r *Replica) expireWaiters() {
	for len(r.waiters) > 0 && r.waiters[0].deadline <= r.engine.now {
		r.endFirstWaiter(fmt.Errorf("%w: %w", ErrOutcomeUnknown, ErrNoLeader))
	}
}

// failWaiters ends the waiters, unless the first is at or before spare and so
// about to be applied.
func (r *Replica) failWaiters(spare raft.Index, cause error) {
	for len(r.waiters) > 0 && r.waiters[0].at.Index > spare {
		r.endFirstWaiter(fmt.Errorf("%w: %w", ErrOutcomeUnknown, cause))
	}
}
