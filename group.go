package quorlog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/quorlog/quorlog/internal/command"
	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/raft"
)

// A Group is a node's member of one Raft group.
//
// While the node is not a member, reads and proposals fail with [ErrNotMember].
// If it is added, or added again, the same Group and state machine go on.
type Group struct {
	node    *Node
	name    string
	options groupOptions
	machine *command.Machine
	binding atomic.Pointer[binding]
	// heldBytes is the group's part of the node's budget.
	heldBytes atomic.Int64
	done      chan struct{}

	// The rest belongs to the engine's goroutine.
	id raft.GroupID
	// replica is the last that had the machine. It may have stopped.
	replica *command.Replica
	// synced is set once the directory is known to be as new as the call that opened the group.
	synced, syncing bool
	// listed is set while the group is in Node.unbound.
	listed   bool
	err      error
	watchers watchers
}

// A binding is what callers find: a running replica, an error, or neither yet.
type binding struct {
	replica *command.Replica
	err     error
	// final is set if err will never pass.
	final    bool
	replaced chan struct{}
}

// Group opens the node's member of a group, with the state machine that it is
// to feed, and creates the group if no node has. It returns at once: the
// group's methods wait for what they need. Members may open it in any order,
// and a member that has not yet still stores the log and votes.
//
// A name can be opened again only once its Group is [Group.Done].
func (n *Node) Group(name string, machine StateMachine, options ...GroupOption) (*Group, error) {
	parsed, err := parseGroup(name, options)
	if err != nil {
		return nil, err
	}
	if machine == nil {
		return nil, fmt.Errorf("group %q needs a state machine", name)
	}
	g := &Group{node: n, name: name, options: parsed, done: make(chan struct{})}
	if g.machine, err = wrapMachine(machine, parsed.machine); err != nil {
		return nil, fmt.Errorf("group %q: %w", name, err)
	}
	g.binding.Store(&binding{replaced: make(chan struct{})})
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.open[name] != nil {
		return nil, fmt.Errorf("group %q is already open on this node", name)
	}
	if !n.host.Post(g.bind) {
		return nil, fmt.Errorf("group %q: %w", name, cmp.Or(n.Err(), ErrClosed))
	}
	n.open[name] = g
	return g, nil
}

// Name returns the group's name.
func (g *Group) Name() string { return g.name }

// Done is closed once this member has stopped for good, and its state machine
// is no longer called. Removal from the group does not close it.
func (g *Group) Done() <-chan struct{} { return g.done }

// Err returns why this member has stopped for good, or nil: [ErrClosed],
// [ErrDeleted], the failure of the state machine or the disk, or why the group
// could not be created or opened. The other members carry on.
func (g *Group) Err() error {
	if b := g.binding.Load(); b.final {
		return b.err
	}
	return nil
}

func (g *Group) publish(next binding) {
	if last := g.binding.Load(); last.replica != next.replica || last.final != next.final || (last.err == nil) != (next.err == nil) {
		next.replaced = make(chan struct{})
		g.binding.Store(&next)
		close(last.replaced)
	}
}

// bind gives the machine to the group's replica, if there is one to be had.
func (g *Group) bind() {
	n := g.node
	if g.err != nil || g.running() != nil {
		return
	}
	if err := g.findReplica(); err != nil {
		g.end(err)
	} else if g.running() == nil && !g.listed {
		g.listed, n.unbound = true, append(n.unbound, g)
	}
	g.watchers.check()
}

// running returns nil unless a running replica has the machine.
func (g *Group) running() *command.Replica {
	if g.replica == nil || g.replica.Err() != nil {
		return nil
	}
	return g.replica
}

func (g *Group) findReplica() error {
	e, directory := g.node.engine, g.node.engine.Directory()
	if !e.Ready() {
		return e.Err()
	}
	if g.id == 0 {
		record, _ := directory.Group(g.name)
		g.id = record.ID
	}
	switch r := g.node.replicas[g.id]; {
	case directory.IsDeleted(g.id), g.id == 0 && g.synced:
		return ErrDeleted
	case r != nil && (g.replica == nil || g.replica.MachineIdle()):
		return g.attach(r)
	case r != nil, g.id == 0 && g.options.joinOnly, directory.Groups[g.id].Hosts(e.Self().Node):
		g.publish(binding{})
	case g.synced:
		g.publish(binding{err: ErrNotMember})
	case !g.syncing:
		g.sync()
	}
	return nil
}

// sync creates the group, or else makes sure that the node is not yet a member.
func (g *Group) sync() {
	e := g.node.engine
	done := func(err error) {
		g.synced, g.syncing = err == nil, false
		if refusal, refused := errors.AsType[engine.Refusal](err); refused && g.err == nil && g.running() == nil {
			g.end(fmt.Errorf("cannot create it: %s", string(refusal)))
		}
		g.bind()
	}
	if g.syncing = true; g.id == 0 {
		e.CreateGroup(g.name, g.options.plan, false, g.node.timeout, done)
	} else {
		e.SyncDirectory(g.node.timeout, done)
	}
}

func (g *Group) attach(r *command.Replica) error {
	if err := r.Attach(g.machine); err != nil {
		return err
	}
	g.replica, g.synced = r, true
	r.Changed = func() { g.onChanged(r) }
	r.Released = func(bytes int) { g.node.budget.release(&g.heldBytes, int64(bytes)) }
	g.publish(binding{replica: r})
	return nil
}

func (g *Group) onChanged(r *command.Replica) {
	g.node.forgetIfGone(r)
	switch err := r.Err(); {
	case err == nil || r != g.replica:
	case g.err != nil:
		g.finish()
	case isGone(err) && errors.Is(err, ErrNotMember):
		g.publish(binding{err: ErrNotMember})
		g.bind()
	default:
		g.end(err)
	}
	g.watchers.check()
}

func (g *Group) end(cause error) {
	g.err = fmt.Errorf("group %q: %w", g.name, cause)
	g.publish(binding{err: g.err, final: true})
	g.finish()
	g.watchers.check()
}

// finish frees the name, once the machine is at rest.
func (g *Group) finish() {
	if g.replica != nil && !g.replica.MachineIdle() {
		return
	}
	n := g.node
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.open[g.name] == g {
		delete(n.open, g.name)
		close(g.done)
	}
}

// bound waits for the group's replica.
func (g *Group) bound(ctx context.Context) (*binding, error) {
	b := g.binding.Load()
	if b.replica != nil {
		return b, ctx.Err()
	}
	if b.err != nil && !b.final {
		// Another node may have added this one a moment ago.
		_, err := inspect(ctx, g.node, func(*engine.Directory) struct{} {
			g.bind()
			return struct{}{}
		})
		if err != nil {
			return nil, fmt.Errorf("%w, as far as it knows: %w", ErrNotMember, err)
		}
	}
	return g.await(ctx)
}

var errUnfounded = fmt.Errorf("the group has not been created, or the cluster not founded, which takes every listed peer: %w", ErrNoLeader)

// await waits until the node is known to be a member or not.
func (g *Group) await(ctx context.Context) (*binding, error) {
	timeout := time.NewTimer(g.node.timeout)
	defer timeout.Stop()
	for {
		b := g.binding.Load()
		if b.replica != nil || b.err != nil {
			return b, b.err
		}
		select {
		case <-b.replaced:
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-timeout.C:
			return nil, errUnfounded
		}
	}
}

// withReplica has the engine's goroutine call f, once the group has a replica.
func withReplica[T any](ctx context.Context, g *Group, f func(r *command.Replica, answer func(T, error))) (T, error) {
	b, err := g.bound(ctx)
	if err != nil {
		var none T
		return none, err
	}
	return ask(ctx, g.node, func(answer func(T, error)) { f(b.replica, answer) })
}

// until waits for a condition on the group's replica, which must keep running.
func (g *Group) until(ctx context.Context, condition func(*command.Replica) bool) error {
	b, err := g.bound(ctx)
	if err != nil {
		return err
	}
	return g.node.until(ctx, func() (bool, error) { return condition(b.replica), b.replica.Err() }, &g.watchers)
}
