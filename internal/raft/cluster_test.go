package raft

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// A cluster is one group on a simulated network, disks and clock. The scripts
// and the randomised test both drive it, and it checks every step.
type cluster struct {
	settings
	history

	t     testing.TB
	where string
	rand  *rand.Rand
	now   Time
	nodes []*node

	packets []packet
	rules   []rule
	// sent records what each node has tried to send, for expectations.
	sent []packet
	// lazy, if set, leaves deliveries and disk completions to the caller.
	lazy bool
	// trace, if set, is told of each delivery.
	trace func(format string, args ...any)
}

type settings struct {
	voters, spares int
	// batchBytes bounds an append, windowBytes a follower and linkBytes a node.
	batchBytes, windowBytes, linkBytes int
	eagerCommit                        bool
	// retainLog sends snapshots with the leader's base, and so with its log.
	retainLog bool
}

// A packet is a message or, if copy is set, a whole snapshot.
type packet struct {
	Message
	copy *snapshotCopy
}

// A route selects packets. Its zero fields match any.
type route struct {
	from, to NodeID
	kind     string
}

func (r route) matches(p packet) bool {
	kind := p.Type.String()
	if p.copy != nil {
		kind = "snapshot"
	}
	return (r.from == 0 || r.from == p.From.Node) && (r.to == 0 || r.to == p.To.Node) &&
		(r.kind == "" || r.kind == kind || (r.kind == "entries" && len(p.Entries) > 0))
}

// A rule holds back the packets on a route, or else drops them.
type rule struct {
	route
	hold bool
}

func newCluster(t testing.TB, seed uint64, s settings) *cluster {
	c := &cluster{settings: s, history: newHistory(), t: t, rand: rand.New(rand.NewPCG(seed, 0))}
	var first Config
	for id := range NodeID(s.voters + s.spares) {
		n := &node{cluster: c, self: Member{Node: id + 1, Disk: 1}, entries: map[Index]Entry{}}
		if c.nodes = append(c.nodes, n); int(id) < s.voters {
			first.Voters = append(first.Voters, n.self)
		}
	}
	for _, n := range c.nodes {
		if first.IsVoter(n.self) {
			n.stored.Log = NewOutline(Base{Config: first})
		}
		n.start()
	}
	c.beat()
	return c
}

func (c *cluster) failf(format string, args ...any) {
	c.t.Helper()
	for _, n := range c.nodes {
		c.t.Log(n)
	}
	c.t.Fatalf("%s at %v: "+format, append([]any{c.where, c.now}, args...)...)
}

func (c *cluster) node(id NodeID) *node { return c.nodes[id-1] }

func (c *cluster) running() []*node {
	return slices.DeleteFunc(slices.Clone(c.nodes), func(n *node) bool { return n.raft == nil })
}

// leader returns the leader of the highest term that has one running, or nil.
func (c *cluster) leader() (leader *node) {
	for _, n := range c.running() {
		if n.raft.Role() == Leader && (leader == nil || n.raft.Term() > leader.raft.Term()) {
			leader = n
		}
	}
	return leader
}

func (c *cluster) ruled(p packet, hold bool) bool {
	return slices.ContainsFunc(c.rules, func(r rule) bool { return r.hold == hold && r.matches(p) })
}

// reaches reports whether one node's heartbeats get to another.
func (c *cluster) reaches(from, to *node) bool {
	return from.raft != nil && to.raft != nil && !from.paused && !to.paused &&
		!c.ruled(packet{Message: Message{From: from.self, To: to.self}}, false)
}

func (c *cluster) post(p packet) {
	if !c.lazy {
		c.sent = append(c.sent, p)
	}
	if c.ruled(p, false) {
		c.lose(p)
	} else {
		c.packets = append(c.packets, p)
	}
}

// lose keeps the host's promise to quiet groups: a gap wakes the receiver.
func (c *cluster) lose(p packet) { c.node(p.To.Node).peers[p.From.Node].missed = true }

// take removes the packets that match from the network.
func (c *cluster) take(matches func(packet) bool) (taken []packet) {
	c.packets = slices.DeleteFunc(c.packets, func(p packet) bool {
		match := matches(p)
		if match {
			taken = append(taken, p)
		}
		return match
	})
	return taken
}

func (c *cluster) deliver(p packet) {
	n := c.node(p.To.Node)
	if n.raft == nil || n.self != p.To {
		return
	}
	if c.trace != nil {
		c.trace("%v %v", c.now, p.Message)
	}
	n.do(func(r *Raft) {
		if p.copy == nil {
			r.Step(p.Message)
		} else if r.Install(p.From, p.Term, p.copy.base, p.copy.snapshot) {
			n.snapshot = p.copy.snapshot
			n.installs++
		}
	})
}

// settle runs everything that is not held back, in no time.
func (c *cluster) settle() {
	for range 10000 {
		busy := false
		for _, n := range c.running() {
			busy = n.work() || busy
		}
		ready := c.take(func(p packet) bool { return !c.node(p.To.Node).paused && !c.ruled(p, true) })
		for _, p := range ready {
			c.deliver(p)
		}
		if !busy && len(ready) == 0 {
			return
		}
	}
	c.failf("messages go round for ever")
}

// advance moves the clock, and stops at each deadline and node heartbeat.
func (c *cluster) advance(d time.Duration) {
	interval := DefaultTiming.Heartbeat
	for end := c.now + d; c.now < end; {
		beatAt := c.now.Truncate(interval) + interval
		next := min(end, beatAt)
		for _, n := range c.running() {
			next = min(next, n.deadline())
		}
		if c.now = max(next, c.now+time.Microsecond); c.now >= beatAt {
			c.beat()
		}
		for _, n := range c.running() {
			if !n.paused && n.raft.Deadline() <= c.now {
				n.do((*Raft).Tick)
			}
		}
		if !c.lazy {
			c.settle()
		}
	}
}

// beat exchanges node heartbeats, and moves snapshot copies on.
func (c *cluster) beat() {
	for _, to := range c.running() {
		for _, from := range c.nodes {
			if from != to && !to.paused {
				to.listen(from)
			}
		}
	}
	for _, n := range c.running() {
		n.offerSnapshots()
	}
}

// converged reports whether a leader's members, as far as they run, all have
// its whole log, durable and committed.
func (c *cluster) converged() bool {
	leader := c.leader()
	if leader == nil {
		return false
	}
	end := leader.raft.Log().End()
	return !slices.ContainsFunc(c.running(), func(n *node) bool {
		r := n.raft
		return (n == leader || leader.raft.Config().Contains(n.self)) &&
			(r.Log().End() != end || r.Commit() != end.Index || r.Durable() != end.Index || r.Leader() != leader.self)
	})
}

// await reports whether a condition comes to hold within a time.
func (c *cluster) await(limit time.Duration, holds func() bool) bool {
	for end := c.now + limit; !holds(); c.advance(5 * time.Millisecond) {
		if c.now >= end {
			return false
		}
	}
	return true
}
