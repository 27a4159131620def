package quorlog

import (
	"context"
	"errors"
	"fmt"

	"github.com/quorlog/quorlog/internal/command"
)

const (
	// MaxCommandBytes bounds a command: 16 MiB.
	MaxCommandBytes = command.MaxCommandBytes
	// MaxKeyBytes bounds a key of [Group.ProposeOnce]: 255 bytes.
	MaxKeyBytes = command.MaxKeyBytes
	// RememberedKeys is how many of the latest keys a group remembers: 65,536.
	RememberedKeys = command.DefaultKeys
)

var errEmptyKey = errors.New("the key is empty")

// Propose commits a command and returns what this member's Apply made of it.
// Any member may propose: the command goes to the leader, and to the next if
// that one fails, and is never applied twice. It is copied, so the caller may
// reuse its bytes. The result is not: it is the slice that Apply returned.
//
// An error is [ErrNotCommitted] or [ErrOutcomeUnknown]. Whatever the context
// allows, Propose does not wait for ever.
func (g *Group) Propose(ctx context.Context, command []byte) (result []byte, err error) {
	return g.propose(ctx, "", command)
}

// ProposeOnce is Propose for a command that the caller may send again, through
// any member, after [ErrOutcomeUnknown]. While the key is among the group's
// [RememberedKeys] latest, a repeat is not applied, whatever its command, and
// gets the first result or else [ErrResultForgotten].
func (g *Group) ProposeOnce(ctx context.Context, key string, command []byte) (result []byte, err error) {
	if key == "" {
		return nil, notCommitted(errEmptyKey)
	}
	return g.propose(ctx, key, command)
}

// A waiter is a blocked caller. It is pooled, so a proposal allocates nothing, even for its copy of the command.
type waiter struct {
	proposal command.Proposal
	outcome  command.Outcome
	ended    chan struct{}
	node     *Node
}

func (w *waiter) Ended(outcome command.Outcome) {
	w.outcome = outcome
	w.node.gathering.waking.Add(1)
	w.ended <- struct{}{}
}

func (n *Node) newWaiter() any {
	w := &waiter{ended: make(chan struct{}, 1), node: n}
	w.proposal.Waiter, w.proposal.Reused = w, true
	return w
}

func (g *Group) propose(ctx context.Context, key string, data []byte) ([]byte, error) {
	w, _ := g.node.waiters.Get().(*waiter)
	if err := g.stage(ctx, &w.proposal, key, data); err != nil {
		return nil, err
	}
	if err := awaitOrWithdraw(ctx, &w.proposal, w.ended); err != nil {
		return nil, err // the engine still holds w
	}
	g.node.gathering.woke()
	outcome := w.outcome
	w.outcome = command.Outcome{}
	g.node.waiters.Put(w)
	return outcome.Result, outcome.Err
}

func awaitOrWithdraw(ctx context.Context, p *command.Proposal, ended <-chan struct{}) error {
	if cancelled := ctx.Done(); cancelled != nil {
		select {
		case <-ended:
			return nil
		case <-cancelled:
			if err := p.Withdraw(ctx.Err()); err != nil {
				return err
			}
		}
	}
	<-ended
	return nil
}

func (g *Group) stage(ctx context.Context, p *command.Proposal, key string, data []byte) error {
	switch {
	case len(data) > MaxCommandBytes:
		return notCommitted(fmt.Errorf("the command is %w: %d bytes, over the limit of %d", ErrTooLarge, len(data), MaxCommandBytes))
	case len(key) > MaxKeyBytes:
		return notCommitted(fmt.Errorf("the key is %w: %d bytes, over the limit of %d", ErrTooLarge, len(key), MaxKeyBytes))
	}
	n, cost := g.node, int64(command.Cost(key, data))
	b, err := g.bound(ctx)
	if err == nil {
		err = n.budget.acquire(ctx, &g.heldBytes, cost, n.timeout)
	}
	if err != nil {
		return notCommitted(err)
	}
	first, err := b.replica.Stage(p, key, data)
	if err != nil {
		n.budget.release(&g.heldBytes, cost)
		return err
	}
	n.gathering.add(b.replica, first, len(data))
	return nil
}

// A Future is a proposal that may not have ended yet.
type Future struct {
	proposal command.Proposal
	outcome  command.Outcome
	done     chan struct{}
}

// futureWaiter keeps Ended out of Future's methods.
type futureWaiter Future

func (f *futureWaiter) Ended(outcome command.Outcome) {
	f.outcome = outcome
	close(f.done)
}

// ProposeAsync starts a [Group.Propose]. It waits, as long as ctx allows, only
// for the group to open and for room among the node's unfinished proposals.
// Commands from one goroutine that commit do so in the order of its calls.
func (g *Group) ProposeAsync(ctx context.Context, command []byte) *Future {
	f := &Future{done: make(chan struct{})}
	f.proposal.Waiter = (*futureWaiter)(f)
	if err := g.stage(ctx, &f.proposal, "", command); err != nil {
		f.fail(err)
	}
	return f
}

func (f *Future) fail(err error) { (*futureWaiter)(f).Ended(command.Outcome{Err: err}) }

// Done is closed once the proposal has ended.
func (f *Future) Done() <-chan struct{} { return f.done }

// Wait returns what Propose would. If ctx ends first, it gives the proposal up,
// and every later call returns the same error.
func (f *Future) Wait(ctx context.Context) (result []byte, err error) {
	select {
	case <-f.done:
	default:
		if err := awaitOrWithdraw(ctx, &f.proposal, f.done); err != nil {
			f.fail(err)
		}
	}
	return f.outcome.Result, f.outcome.Err
}

// Index returns the command's index once the proposal has succeeded, and otherwise zero.
func (f *Future) Index() uint64 {
	select {
	case <-f.done:
		return uint64(f.outcome.Index)
	default:
		return 0
	}
}
