package sim

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/quorlog/quorlog/internal/controller"
	"github.com/quorlog/quorlog/internal/coordinator/txn"
	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/partition"
	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/witness"
)

// A process is one run of a node. It does for the engine what package host does in earnest.
type process struct {
	node       *Node
	engine     *engine.Engine
	controller *controller.Controller
	witness    *witness.Witness
	txn        *txn.Node
	watched    []*watchedReplica
	// peers are the nodes that it dials.
	peers map[raft.NodeID]string
	// reconfigured is set when settings may have changed in this turn.
	reconfigured bool
	// heard is when a packet last came in order from each node, in true time.
	heard map[raft.NodeID]time.Duration

	started, skew  time.Duration
	inTurn, exited bool
	// wakeAt is the earliest deadline, on the node's clock, for which an event is queued.
	wakeAt          raft.Time
	jobs            int
	frozen, stalled gate
	pace
}

func newProcess(n *Node) *process {
	return &process{node: n, started: n.world.now, wakeAt: raft.Never, heard: map[raft.NodeID]time.Duration{}}
}

// A gate holds calls back while it is shut.
type gate struct {
	shut bool
	held []func()
}

func (g *gate) set(w *World, shut bool) {
	if g.shut = shut; !shut {
		for _, call := range g.held {
			w.After(0, call)
		}
		g.held = nil
	}
}

func (p *process) alive() bool { return p.node.process == p }

func (p *process) clock() raft.Time {
	return raft.Time(int64(p.node.world.now-p.started)*p.node.clockRate/1000) + p.skew
}

func (p *process) after(delay time.Duration, f func()) {
	p.node.world.After(delay, func() { p.turn(f) })
}

// turn runs f on the engine's goroutine. Some turns stay open for a moment, so
// that several things arrive in one.
func (p *process) turn(f func()) {
	switch w := p.node.world; {
	case !p.alive() || p.exited:
	case p.frozen.shut:
		p.frozen.held = append(p.frozen.held, func() { p.turn(f) })
	case p.inTurn:
		f()
	case p.spent > 0:
		p.backlog = append(p.backlog, f)
	default:
		p.inTurn = true
		p.engine.Advance(p.clock())
		if f(); w.rand.IntN(8) == 0 {
			p.after(w.between(10*time.Microsecond, time.Millisecond), p.endTurn)
		} else {
			p.endTurn()
		}
	}
}

func (p *process) endTurn() {
	w := p.node.world
	p.engine.Flush()
	p.inTurn = false
	p.spendTurn()
	w.checkProcess(p)
	if err := p.engine.Err(); err != nil {
		p.exit(err)
	} else if due := p.engine.Deadline(); due < p.wakeAt {
		p.wakeAt = due
		w.After(time.Duration(int64(max(due-p.clock(), 0))*1000/p.node.clockRate)+time.Microsecond, func() {
			if p.wakeAt == due {
				p.wakeAt = raft.Never
				p.turn(func() {})
			}
		})
	}
}

func (p *process) exit(cause error) {
	n := p.node
	if !errors.Is(cause, engine.ErrStopped) && !n.mayStop {
		n.world.violate("a healthy node keeps running", "node %d: %v", n.ID, cause)
	}
	if p.jobs > 0 {
		return
	}
	if err := p.engine.Close(); err != nil && p.alive() && !n.mayStop {
		n.world.violate("a healthy node keeps running", "node %d cannot close: %v", n.ID, err)
	}
	n.mayStop = false
	// Its last packets are on their way, and arrive before its connections close.
	n.world.After(2*n.world.network.weather.Latency, func() {
		if p.alive() {
			n.Kill()
		}
	})
	p.exited = true
}

// runner does each job at one later moment, and tells the engine at another.
type runner process

func (r *runner) Run(work, done func()) {
	p := (*process)(r)
	w := p.node.world
	p.jobs++
	var run func()
	run = func() {
		switch {
		case !p.alive():
		case p.stalled.shut:
			p.stalled.held = append(p.stalled.held, run)
		default:
			work()
			p.after(w.between(10*time.Microsecond, p.node.DiskLatency), func() {
				p.jobs--
				done()
			})
		}
	}
	w.After(w.between(10*time.Microsecond, p.node.DiskLatency), run)
}

// app runs a group as a partition if it is a topic's, and otherwise as a library's.
type app process

func (a *app) Opened(r *engine.Replica) {
	p := (*process)(a)
	watched := p.watch(r)
	switch {
	case watched.openCoordinator(), p.transactions().Open(r) != nil:
	case strings.Contains(p.engine.Directory().Groups[r.ID()].Name, "/"):
		watched.partition = partition.Open(r)
		p.transactions().WatchPartition(watched.partition)
		watched.partition.Limit(p.node.world.partitionLimits())
		watched.partition.Configure(p.controller.SettingsOf(r.ID()))
	default:
		watched.openCommands()
	}
	changed := r.Changed
	r.Changed = func() {
		p.spent += p.node.ReplicaCost
		changed()
	}
	r.Intercept(func(m engine.Machine) engine.Machine { return &checkedMachine{Machine: m, watched: watched} })
}

func (a *app) Changed() { (*process)(a).noteSettings() }

func (p *process) find(group raft.GroupID) *watchedReplica {
	i := slices.IndexFunc(p.watched, func(w *watchedReplica) bool { return w.replica.ID() == group && w.replica.Err() == nil })
	if i < 0 {
		return nil
	}
	return p.watched[i]
}

// Replica returns the node's running replica of a group, or nil.
func (n *Node) Replica(group raft.GroupID) *engine.Replica {
	if n.process == nil || n.process.find(group) == nil {
		return nil
	}
	return n.process.find(group).replica
}

// Partition returns the node's running replica of a partition, or nil.
func (n *Node) Partition(group raft.GroupID) *partition.Partition {
	if n.Replica(group) == nil {
		return nil
	}
	return n.process.find(group).partition
}

func (w *World) partitionLimits() partition.Limits {
	return cmp.Or(w.config.Partitions, partition.DefaultLimits)
}

// Controller returns the metadata of a node that is up.
func (n *Node) Controller() *controller.Controller { return n.process.controller }
