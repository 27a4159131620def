package command

import (
	"errors"
	"time"

	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/wire"
)

const (
	// windowBytes bounds what is forwarded and not yet known to be taken.
	windowBytes = 4 << 20
	// leaderlessElections is how long sent proposals outlive their leader. It
	// covers an election, after which their outcome can still be learnt.
	leaderlessElections = 2
	// A leader that takes nothing is sent the rest again after this many
	// heartbeats, doubling.
	firstResendHeartbeats, lastResendHeartbeats = 2, 16
)

var (
	errSnapshotted = errors.New("a snapshot replaced the entries that may hold the command")
	errOvertaken   = errors.New("a later command was applied first")
	errLeaderLost  = errors.New("the leader is gone and no other has been elected; a majority of the group may be down")
	errTimedOut    = errors.New("the command was not applied here in time")
)

// A stream is a replica's own proposals, in order:
//
//	0 ....... taken ....... next ....... sent ....... len(queue)
//	the leader     on their     to be sent    never sent
//	has these      way          again         in this term
type stream struct {
	queue             []*Proposal
	taken, next, sent int
	// seq and offset count the proposals so far, and their bytes.
	seq    uint64
	offset int64
	// term is the one in which the sent proposals may commit.
	term raft.Term
	// takenSeq is the leader's last word, and after the number of the last forwarded.
	takenSeq, after uint64
	resendAt        raft.Time
	resendDelay     time.Duration
	// ledAt is when a leader was last known.
	ledAt raft.Time

	admitting, ticking bool
	releasedBytes      int
}

// pop takes the first proposal out of the queue, and ends it unless it was withdrawn.
func (s *stream) pop(outcome Outcome, cause error) {
	p := s.queue[0]
	s.queue[0], s.queue = nil, s.queue[1:]
	s.taken, s.next, s.sent = max(s.taken-1, 0), max(s.next-1, 0), max(s.sent-1, 0)
	s.releasedBytes += p.cost
	if !p.Reused {
		p.body = nil
	}
	if cause != nil {
		if err := p.Withdraw(cause); err != nil {
			p.Waiter.Ended(Outcome{Err: err})
		}
	} else if p.state.Swap(over) != over {
		p.Waiter.Ended(outcome)
	}
}

func (s *stream) failFirst(cause error) { s.pop(Outcome{}, cause) }

// settle ends the proposals whose outcome is known, or never will be.
func (r *Replica) settle() {
	s := &r.stream
	if r.machine != nil {
		through := r.Applied()
		if r.Err() != nil {
			through = ^raft.Index(0)
		}
		r.machine.report(through, r.Raft().Log().Base.Index, s.learn)
	}
	e := r.Engine()
	leaderless := e.Now()-s.ledAt >= leaderlessElections*e.Timing().Election
	for len(s.queue) > 0 {
		switch p := s.queue[0]; {
		case p.state.Load() == over:
			s.pop(Outcome{}, nil)
		case leaderless && s.sent > 0 && !r.hasLeader():
			s.failFirst(errLeaderLost)
		case p.deadline > e.Now():
			return
		case r.awaitsVoters():
			s.failFirst(errForming)
		case r.hasLeader():
			s.failFirst(errTimedOut)
		default:
			s.failFirst(engine.ErrNoLeader)
		}
	}
}

func (r *Replica) hasLeader() bool {
	leader, _ := r.Route()
	return leader != 0
}

// learn takes the machine's events in the order of the log.
func (s *stream) learn(e event) {
	switch {
	case e.seq != 0:
		for len(s.queue) > 0 && s.queue[0].seq < e.seq {
			s.failFirst(errOvertaken) // only a withdrawn one can be
		}
		if len(s.queue) > 0 && s.queue[0].seq == e.seq {
			s.pop(e.outcome, nil)
		}
	case e.restored && e.at.Term >= s.term:
		for s.sent > 0 && s.queue[0].sentAbove < e.at.Index {
			s.failFirst(errSnapshotted)
		}
	}
	if e.at.Term > s.term {
		// Terms never fall along the log, so nothing more of s.term can commit.
		for _, p := range s.queue[:s.sent] {
			p.state.CompareAndSwap(sent, unsent)
		}
		s.bind(0)
	}
}

func (s *stream) bind(term raft.Term) {
	s.term, s.taken, s.next, s.sent, s.takenSeq, s.after, s.resendDelay = term, 0, 0, 0, 0, 0, 0
}

// admit queues what was staged, if that was asked for. A stopped replica ends it all.
func (r *Replica) admit() {
	s, e, held := &r.stream, r.Engine(), len(r.stream.queue)
	if s.admitting || r.Err() != nil {
		s.queue, s.admitting = r.stage.drainInto(s.queue, r.Err()), false
	}
	deadline := e.Now() + e.Limits().WriteTimeout
	for _, p := range s.queue[held:] {
		s.seq++
		p.seq, p.offset, p.deadline = s.seq, s.offset, deadline
		s.offset += int64(maxTagBytes + len(p.body))
	}
	for r.Err() != nil && len(s.queue) > 0 {
		s.failFirst(r.Err())
	}
	if len(s.queue) > 0 && !s.ticking {
		s.ticking = true
		e.After(e.Timing().Heartbeat, func() {
			s.ticking = false
			r.Touch()
		})
	}
}

func (r *Replica) send() {
	s, e := &r.stream, r.Engine()
	for len(s.queue) > 0 && s.sent == 0 && r.DisksFull() {
		s.failFirst(engine.ErrDiskFull)
	}
	if len(s.queue) == 0 || r.machine == nil || r.awaitsVoters() {
		return
	}
	leader, term := r.Route()
	if leader == 0 {
		return
	}
	if s.ledAt = e.Now(); s.sent == 0 && s.term != term {
		s.bind(term)
	}
	switch {
	case s.term != term: // the log has yet to show what became of those sent
	case leader == e.Self().Node:
		r.appendOwn()
	default:
		r.forward(leader)
	}
}

// step moves past the next proposal, and returns it unless it was withdrawn.
func (s *stream) step(commit raft.Index) *Proposal {
	p := s.queue[s.next]
	if s.next++; s.next > s.sent {
		s.sent, p.sentAbove = s.next, commit
	}
	if !p.markSent() {
		return nil
	}
	return p
}

func (r *Replica) appendOwn() {
	var room [maxTagBytes]byte
	for s := &r.stream; s.next < len(s.queue) && r.Accepting() == nil; {
		if p := s.step(r.Raft().Commit()); p != nil {
			if _, err := r.Append(appendTag(room[:0], r.session, p.seq), p.body); err != nil {
				panic(err) // it was accepting
			}
		}
	}
}

func (r *Replica) forward(leader raft.NodeID) {
	s, e := &r.stream, r.Engine()
	heartbeat := e.Timing().Heartbeat
	if stalled := s.taken < s.next && e.Now() >= s.resendAt; stalled || s.taken == s.next {
		if !stalled {
			s.resendDelay = 0
		}
		s.resendDelay = min(max(2*s.resendDelay, firstResendHeartbeats*heartbeat), lastResendHeartbeats*heartbeat)
		s.next, s.after, s.resendAt = s.taken, s.takenSeq, e.Now()+s.resendDelay
	}
	for s.next < len(s.queue) && s.queue[s.next].offset-s.queue[s.taken].offset < windowBytes {
		end, size := s.next, 0
		for ; end < len(s.queue) && size < e.Limits().BatchBytes; end++ {
			size += maxTagBytes + len(s.queue[end].body) + 4
		}
		message := appendHeader(make([]byte, 0, size+32), messageForward, s.term)
		message = wire.AppendInt(wire.AppendInt(message, r.session), s.after)
		for s.next < end {
			if p := s.step(r.Raft().Commit()); p != nil {
				var room [maxTagBytes]byte
				tag := appendTag(room[:0], r.session, p.seq)
				message, s.after = append(append(wire.AppendInt(message, len(tag)+len(p.body)), tag...), p.body...), p.seq
			}
		}
		r.Tell(leader, message)
	}
}

func (r *Replica) onTaken(seq uint64) {
	s := &r.stream
	if seq <= s.takenSeq {
		return
	}
	for s.taken < s.sent && s.queue[s.taken].seq <= seq {
		s.taken++
	}
	s.takenSeq, s.next, s.resendDelay = seq, max(s.next, s.taken), firstResendHeartbeats*r.Engine().Timing().Heartbeat
	s.resendAt = r.Engine().Now() + s.resendDelay
}
