package command

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/raft"
)

// ErrResultForgotten answers a repeated key whose first result is no longer
// held. The write is committed.
var ErrResultForgotten = errors.New("the command was applied before, and its result is no longer held")

// An Outcome is how a proposal ended.
type Outcome struct {
	// Index is where the command was applied: for a repeated key, the first time.
	Index  raft.Index
	Result []byte
	// Err is nil, ErrResultForgotten, engine.ErrNotCommitted or engine.ErrOutcomeUnknown.
	Err error
}

// A Waiter is told a proposal's outcome once, on the engine's goroutine.
type Waiter interface{ Ended(Outcome) }

// WaiterFunc makes a Waiter of a function.
type WaiterFunc func(Outcome)

// Ended calls f.
func (f WaiterFunc) Ended(o Outcome) { f(o) }

// A Proposal is one command on its way. It may be used again once its Waiter
// has been told, but never after it was withdrawn.
type Proposal struct {
	Waiter Waiter
	// Reused keeps the memory of the command's copy when the proposal ends, for the next one.
	Reused bool

	// state is all that the caller and the engine's goroutine both change.
	state atomic.Uint32
	seq   uint64
	// body is the end of its envelope.
	body []byte
	cost int
	// offset counts the bytes that the session proposed before.
	offset   int64
	deadline raft.Time
	// sentAbove is an index that was already committed when it was sent.
	sentAbove raft.Index
}

const (
	unsent uint32 = iota // no leader has it, or can come to
	sent
	over // ended or withdrawn
)

// proposalOverheadBytes is about what a proposal holds beside its key and command.
const proposalOverheadBytes = 256

// Cost returns the memory that a proposal holds until Replica.Released reports it.
func Cost(key string, command []byte) int { return len(key) + len(command) + proposalOverheadBytes }

// Withdraw gives up on the proposal, and returns its failure, which wraps
// cause. It returns nil if it is too late: the Waiter has been or will be told.
// Any goroutine may call it.
func (p *Proposal) Withdraw(cause error) error {
	switch p.state.Swap(over) {
	case unsent:
		return NotCommitted(cause)
	case sent:
		return OutcomeUnknown(cause)
	default:
		return nil
	}
}

// NotCommitted returns the failure of a write that can never take effect.
func NotCommitted(cause error) error { return failure{engine.ErrNotCommitted, cause} }

// OutcomeUnknown returns the failure of a write that may take effect.
func OutcomeUnknown(cause error) error { return failure{engine.ErrOutcomeUnknown, cause} }

// A failure matches its cause, but only its own verdict: a machine's error may
// itself be the failure of some other write.
type failure struct{ verdict, cause error }

func (f failure) Error() string { return fmt.Sprintf("%v: %v", f.verdict, f.cause) }

func (f failure) Is(target error) bool {
	if target == engine.ErrNotCommitted || target == engine.ErrOutcomeUnknown {
		return target == f.verdict
	}
	return errors.Is(f.cause, target)
}

func (f failure) As(target any) bool { return errors.As(f.cause, target) }

// markSent reports false for a proposal that was withdrawn.
func (p *Proposal) markSent() bool {
	return p.state.CompareAndSwap(unsent, sent) || p.state.Load() == sent
}

// A stage gathers callers' proposals for the next turn.
type stage struct {
	mu        sync.Mutex
	proposals []*Proposal
	closed    error
}

// Stage queues a copy of a command, whose key may be empty. Neither may be over
// its limit. Any goroutine may call it. If it reports true, the caller must have
// the engine's goroutine call Admit. After an error, which is ErrNotCommitted,
// the Waiter is not told and nothing is Released.
func (r *Replica) Stage(p *Proposal, key string, command []byte) (first bool, err error) {
	p.state.Store(unsent)
	p.cost = Cost(key, command)
	if size := maxKeyLengthBytes + len(key) + len(command); size > cap(p.body) || cap(p.body) > 2*p.cost {
		p.body = make([]byte, 0, size)
	}
	p.body = appendBody(p.body[:0], key, command)
	s := &r.stage
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed != nil {
		return false, NotCommitted(s.closed)
	}
	s.proposals = append(s.proposals, p)
	return len(s.proposals) == 1, nil
}

// Propose is Stage for the engine's goroutine. It tells the Waiter of an error too.
func (r *Replica) Propose(p *Proposal, key string, command []byte) {
	if _, err := r.Stage(p, key, command); err != nil {
		p.state.Store(over)
		p.Waiter.Ended(Outcome{Err: err})
		return
	}
	r.Admit()
}

// Admit has the staged proposals sent in this turn.
func (r *Replica) Admit() {
	r.stream.admitting = true
	r.Touch()
}

// drainInto appends the staged proposals to queue. A cause closes the stage for good.
func (s *stage) drainInto(queue []*Proposal, cause error) []*Proposal {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed, queue = cause, append(queue, s.proposals...)
	clear(s.proposals)
	s.proposals = s.proposals[:0]
	return queue
}
