package engine

import (
	"cmp"
	"fmt"
	"log/slog"

	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/store"
)

// A Replica is this node's part in one group.
type Replica struct {
	// Changed, if set, is called in any turn that may have changed the
	// replica's status or ended an ErrBusy, and a last time when it stops.
	Changed func()
	// Received, if set, is given what other replicas Tell this one.
	Received func(from raft.NodeID, message []byte)
	// NameEntries, if set, says what some entries are in the user's own terms.
	NameEntries func(span store.Span, done func(name string))

	engine *Engine
	id     raft.GroupID
	raft   *raft.Raft
	err    error
	dirty  bool
	timer  Timer
	// waitsFor lists the congested links in whose queue the replica stands.
	waitsFor []raft.NodeID
	// refused is set while the replica is in the queue for the disk's backlog to fall.
	refused   bool
	unstaged  int
	announced Leadership
	news      commitNews
	// planned is set while the membership is known to match the directory.
	planned, settling bool
	lastStep          planStep

	applier
	waiters  []waiter
	reads    reads
	snapshot raft.Snapshot
	taker    snapshotTaker
	outgoing []*outgoingSnapshot
	incoming *incomingSnapshot
	repair   repairer
	keeping  keeping
	copying  copying
	// yieldedAt is when the replica last tried to hand leadership back, or zero.
	yieldedAt raft.Time
	reign     reign
	// advanced is set while the replica is in the list for the Witness.
	advanced bool
}

func (e *Engine) openReplica(id raft.GroupID, stored raft.Stored) *Replica {
	r := &Replica{engine: e, id: id, snapshot: stored.Snapshot}
	r.taker.recent = []raft.Index{stored.Snapshot.Index}
	r.timer.fire = r.tick
	r.raft = raft.New(raft.Options{
		Self:             e.self,
		Host:             (*raftHost)(r),
		Rand:             e.rand,
		Timing:           e.options.Timing,
		MaxAppendBytes:   e.limits.BatchBytes,
		MaxInFlightBytes: e.limits.WindowBytes / 2,
		EagerCommit:      id == DirectoryGroup,
	}, stored)
	e.replicas[id], e.ordered = r, append(e.ordered, r)
	r.noteDamage("found", "at start")
	r.Touch()
	return r
}

func (r *Replica) logger() *slog.Logger {
	return r.engine.logger.With("group", cmp.Or(r.engine.directory.Groups[r.id].Name, "(directory)"))
}

// ID returns the group's id.
func (r *Replica) ID() raft.GroupID { return r.id }

// Engine returns the node that hosts the replica.
func (r *Replica) Engine() *Engine { return r.engine }

// Raft returns the protocol's state, for reading only.
func (r *Replica) Raft() *raft.Raft { return r.raft }

// Err returns why the replica has stopped, or nil while it runs.
func (r *Replica) Err() error { return r.err }

// Leading returns the term in which the replica leads, once it has applied the
// first entry of that term and so knows all that is committed. Otherwise it
// returns zero.
func (r *Replica) Leading() raft.Term {
	if start := r.raft.TermStart(); start != 0 && r.applied >= start {
		return r.raft.Term()
	}
	return 0
}

// Route returns the best guess at the leader and its term. The node is zero if
// there is none.
func (r *Replica) Route() (raft.NodeID, raft.Term) {
	told := r.engine.Leadership(r.id)
	if leader := r.raft.Leader(); leader.Node != 0 && (told.Leader == 0 || r.raft.Term() >= told.Term) {
		return leader.Node, r.raft.Term()
	}
	if told.Term < r.raft.Term() || told.Leader == r.engine.self.Node {
		return 0, r.raft.Term()
	}
	return told.Leader, told.Term
}

// Tell sends a message to the group's replica on another node. It may be lost.
// Its bytes must never change.
func (r *Replica) Tell(node raft.NodeID, message []byte) {
	r.engine.link(node).sendBytes(itemApp, r.id, message)
}

// Transfer starts to hand leadership to a node, or to the best one if it is zero.
func (r *Replica) Transfer(node raft.NodeID) error {
	if r.err != nil {
		return r.err
	}
	to := raft.Member{Node: node}
	for _, m := range r.raft.Config().Voters {
		if m.Node == node {
			to = m
		}
	}
	r.Touch()
	err := r.raft.Transfer(to)
	if err == nil {
		r.reign.heir, r.reign.handingUntil = node, r.engine.now+r.engine.options.Timing.Election
	}
	return err
}

// Touch has the replica flushed, and Changed called, before the turn ends.
func (r *Replica) Touch() {
	r.engine.noteWork()
	if !r.dirty {
		r.dirty, r.engine.dirty = true, append(r.engine.dirty, r)
	}
}

func (r *Replica) tick() {
	if r.err != nil {
		return
	}
	r.followPlan()
	if !r.engine.options.Offline {
		r.raft.Tick()
	}
	r.expireWaiters()
	r.tickSnapshots()
	r.Touch()
}

func (r *Replica) flush() {
	if r.err == nil {
		r.advanceRepair()
		r.recordSnapshot()
	}
	r.advanceMachine()
	if r.err != nil {
		r.dirty = false
		return
	}
	if r.raft.Role() == raft.Follower && !r.engine.options.EagerCommit {
		r.raft.Evict(r.applied) // nobody reads here
	}
	r.settleWaiters()
	r.trimRedundant()
	r.advanceReads()
	r.hastenPlan()
	if r.Changed != nil {
		r.Changed()
	}
	if r.dirty = false; r.err != nil {
		return
	}
	r.beginReads()
	r.addUnstaged(-r.unstaged)
	role := r.raft.Role()
	if r.raft.Flush(); r.raft.Role() != role {
		r.Touch()
	}
	if r.raft.Role() != raft.Leader {
		r.planned = false
	}
	r.spreadCommit()
	r.announce()
	e, due := r.engine, r.raft.Deadline()
	if e.options.Offline {
		due = raft.Never
	}
	if len(r.waiters) > 0 || len(r.reads.batches) > 0 || len(r.outgoing) > 0 || r.incoming != nil || r.repair.damaged {
		due = min(due, e.now+e.options.Timing.Heartbeat)
	}
	e.schedule(&r.timer, min(due, r.taker.idleDeadline(e)))
}

// fail stops the replica, since going on would skip or invent an entry. The
// rest of the group carries on.
func (r *Replica) fail(cause error) {
	if r.err != nil {
		return
	}
	if r.id == DirectoryGroup {
		r.engine.fail(fmt.Errorf("directory: %w", cause))
		return
	}
	r.logger().Error("replica stopped", "cause", cause)
	r.stop(cause)
}

func (r *Replica) stop(cause error) {
	if r.err != nil {
		return
	}
	r.err = cause
	r.cancelled.Store(true)
	r.addUnstaged(-r.unstaged)
	r.raft.Stop()
	r.raft.Evict(r.raft.Log().Last)
	r.timer.Stop()
	r.announce()
	r.failWaiters(0, cause)
	r.failReads(cause)
	r.stopSnapshots(cause)
	if r.Changed != nil {
		r.Changed()
	}
}
