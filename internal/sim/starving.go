package sim

import (
	"slices"
	"time"

	"github.com/quorlog/quorlog/internal/raft"
)

// A node that is short of processor time takes long turns, and what arrives meanwhile waits.

// bytesPerReplicaCost is how much of a packet takes as long to read as a replica does to serve: about ten heartbeats.
const bytesPerReplicaCost = 150

// A pace is how far a process has fallen behind.
type pace struct {
	// spent is how long the latest turn takes, until that has passed, and backlog what arrives meanwhile.
	spent   time.Duration
	backlog []func()
	// reading is how long the rest of the present packet takes.
	reading time.Duration
	// behind is set while one turn follows another at once.
	behind bool
}

func (p *process) receive(from raft.NodeID, packet []byte) {
	// Each replica stands for many, so only what grows with their number costs: not a packet's header, nor its bulk.
	p.reading = p.node.ReplicaCost * time.Duration(min(len(packet), 64*len(p.watched))/bytesPerReplicaCost)
	p.engine.Receive(from, packet)
	p.spent, p.reading = p.spent+p.reading, 0
}

// readWallClock sees the time that a packet takes pass little by little.
func (p *process) readWallClock() int64 {
	step := min(p.reading, 2*p.node.ReplicaCost)
	p.spent, p.reading = p.spent+step, p.reading-step
	return p.node.world.UnixMilli() + (p.node.wallError + p.spent).Milliseconds()
}

func (p *process) spendTurn() {
	if p.spent > 0 {
		p.node.world.After(p.spent, p.takeBacklog)
	} else {
		p.behind = false
	}
}

func (p *process) takeBacklog() {
	w, backlog := p.node.world, p.backlog
	w.slowUntil = max(w.slowUntil, w.now+raft.TurnsPerAnswer*p.spent*1000/time.Duration(p.node.clockRate))
	if p.spent >= raft.DefaultTiming.Election {
		w.Reached["turn longer than an election timeout"]++
		w.note("node %d ends a turn of %v", p.node.ID, p.spent)
	}
	p.spent, p.backlog = 0, nil
	if !p.behind {
		// A turn that found the engine at rest may have been a reader's, which read nothing meanwhile.
		p.turn(func() { p.behind = true })
	}
	p.turn(func() {
		p.behind = true
		for _, f := range backlog {
			f()
		}
	})
}

// starve slows a node, and about half of the others, each to its own degree.
func (r *run) starve(victim *Node) {
	for _, n := range r.nodes {
		if n == victim || r.chance(0.5) {
			n.ReplicaCost = r.between(10*time.Millisecond, 80*time.Millisecond)
			r.note("node %d takes %v for a replica", n.ID, n.ReplicaCost)
		}
	}
}

func (r *run) feed() {
	for _, n := range r.nodes {
		n.ReplicaCost = 0
	}
}

// awaitLongTurns lets the turns that are under way end. Under more load than a node can read, they can take minutes.
func (r *run) awaitLongTurns() {
	r.Await("the long turns to end", time.Hour, func() bool {
		return !slices.ContainsFunc(r.nodes, func(n *Node) bool { return n.Up() && n.process.spent > 0 })
	})
}

func (r *run) starveForAWhile(victim *Node) {
	r.starve(victim)
	r.After(2*r.faultLength(), func() {
		if !r.calmed {
			r.feed()
		}
	})
}

// progressWhileStarved wants a commit in each group that can spare the node that is down.
// It may be of an older write: a small window and long turns make for little throughput.
func (r *run) progressWhileStarved() {
	r.starve(pick(r.World, r.nodes...))
	for _, group := range slices.Clone(r.live) {
		if h := r.history(group); r.survivesWithout(r.keptDown, group) {
			before := h.newest.Index
			r.writeUntil(group, func(bool) bool { return h.newest.Index > before })
		}
	}
	r.feed()
	r.awaitLongTurns()
}
