package sim

import (
	"slices"
	"time"

	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/raft"
)

// A fault strikes a node, and sees to its own end.
type fault func(r *run, n *Node)

var faults = []fault{
	func(r *run, n *Node) { n.Kill() },
	func(r *run, n *Node) { n.CutPower() },
	func(r *run, n *Node) { n.CutPowerAt(1 + r.rand.IntN(12)) },
	func(r *run, n *Node) { n.FailDiskAt(1 + r.rand.IntN(12)) },
	func(r *run, n *Node) { n.Shutdown() },
	func(r *run, _ *Node) {
		r.Reached["power cut of every node"]++
		for _, n := range r.nodes {
			n.CutPower()
		}
	},
	func(r *run, n *Node) { // so soon that the others have not moved on
		n.CutPower()
		r.After(r.between(100*time.Microsecond, 20*time.Millisecond), n.Start)
	},
	func(r *run, n *Node) { r.forAWhile(n.Pause) },
	func(r *run, n *Node) { r.forAWhile(n.StallDisk) },
	func(r *run, n *Node) { n.JumpClock(r.between(10*time.Millisecond, time.Minute)) },
	func(r *run, n *Node) { r.Reset(n, pick(r.World, r.nodes...)) },
	func(r *run, n *Node) {
		for _, other := range r.nodes {
			r.Reset(n, other)
		}
	},
	func(r *run, n *Node) { r.partition(func() { r.Isolate(n.ID) }) },
	func(r *run, n *Node) { r.partition(func() { r.Cut(n.ID, pick(r.World, r.nodes...).ID) }) },
	func(r *run, n *Node) { r.partition(func() { r.cutOneSide(n) }) },
	func(r *run, _ *Node) { r.partition(r.split) },
	func(r *run, _ *Node) { r.promisesToBreak = 3 },
	(*run).huntLeaders, (*run).stepWall,
	(*run).wipe, (*run).wipe, (*run).rot, (*run).rot, (*run).fill, (*run).fill, (*run).rollBack,
}

func (r *run) strike() {
	if r.calmed {
		return
	}
	victim := pick(r.World, r.nodes...)
	if len(r.live) > 0 && r.rand.IntN(2) == 0 {
		if leader := r.Leader(pick(r.World, r.live...)); leader != nil {
			victim = leader
		}
	}
	pick(r.World, r.faults...)(r, victim)
}

// strikeCoordinator aims a fault at a coordinator's leader. Its id is zero until it has been made.
func (r *run) strikeCoordinator(id raft.GroupID) {
	if leader := r.Leader(id); leader != nil && id != 0 && !r.calmed {
		pick(r.World, r.faults...)(r, leader)
	}
}

func (r *run) faultLength() time.Duration { return r.between(10*time.Millisecond, 8*time.Second) }

func (r *run) forAWhile(set func(bool)) {
	set(true)
	r.After(r.faultLength(), func() { set(false) })
}

func (r *run) partition(cut func()) {
	cut()
	r.After(r.faultLength(), func() {
		if !r.healing {
			r.Heal()
		}
	})
}

func (r *run) cutOneSide(n *Node) {
	deaf := r.rand.IntN(2) == 0
	for _, other := range r.nodes {
		if deaf {
			r.CutOneWay(other.ID, n.ID)
		} else {
			r.CutOneWay(n.ID, other.ID)
		}
	}
}

func (r *run) split() {
	order := r.rand.Perm(len(r.nodes))
	for _, a := range order[:len(order)/2] {
		for _, b := range order[len(order)/2:] {
			r.Cut(r.nodes[a].ID, r.nodes[b].ID)
		}
	}
}

// breakPromise cuts a node's power just after it has voted or acknowledged.
func (r *run) breakPromise(n *Node, afterTruncation bool) {
	if r.calmed || ((r.promisesToBreak == 0 || r.rand.IntN(4) > 0) && (!afterTruncation || r.rand.IntN(4) > 0)) {
		return
	}
	r.promisesToBreak = max(r.promisesToBreak-1, 0)
	r.After(0, n.CutPower)
	r.After(r.between(100*time.Microsecond, 20*time.Millisecond), n.Start)
}

// huntLeaders cuts off each of a group's next few leaders within moments of its
// election, and lets the one before back in. That leaves logs that part ways in
// several terms, with entries that a majority holds and nobody has committed.
func (r *run) huntLeaders(*Node) {
	if len(r.live) == 0 {
		return
	}
	r.hunted, r.quarry = pick(r.World, r.live...), 3+r.rand.IntN(8)
	if leader := r.Leader(r.hunted); leader != nil {
		r.catchLeader(leader, r.hunted)
	}
}

func (r *run) catchLeader(winner *Node, group raft.GroupID) {
	if group != r.hunted || r.quarry == 0 {
		return
	}
	r.quarry--
	roundTrip := 2*r.network.weather.Latency + 2*winner.DiskLatency
	r.After(time.Duration(r.rand.IntN(3))*r.between(10*time.Microsecond, roundTrip), func() {
		if r.calmed {
			return
		}
		r.Heal()
		for _, other := range r.nodes {
			r.Reset(winner, other)
		}
		r.partition(func() { r.Isolate(winner.ID) })
	})
}

// restartOne starts a node that is down, now and then into a second power cut.
func (r *run) restartOne() {
	if n := pick(r.World, r.nodes...); !n.Up() && n != r.keptDown {
		if !r.calmed && r.rand.IntN(8) == 0 {
			n.CutPowerAt(1 + r.rand.IntN(20))
		}
		n.Start()
	}
}

// whole reports whether every node is up, and knows of no disk but the present ones.
func (r *run) whole() bool {
	if slices.ContainsFunc(r.nodes, func(n *Node) bool { return !n.Up() || !n.Engine().Ready() }) {
		return false
	}
	replaced := func(m raft.Member) bool { return r.Node(m.Node).Engine().Self() != m }
	for _, n := range r.nodes {
		if slices.ContainsFunc(n.Engine().Directory().Nodes, func(record engine.NodeRecord) bool { return replaced(record.Member) }) {
			return false
		}
		for _, watched := range n.process.watched {
			protocol := watched.replica.Raft()
			if config := protocol.Config(); len(config.Voters) < 3 || !protocol.ConfigSettled() || slices.ContainsFunc(config.Members(), replaced) {
				return false
			}
		}
	}
	return true
}

// survivesWithout reports whether every membership that any member of a group
// may act on has a majority among the other nodes' present disks.
func (r *run) survivesWithout(down *Node, group raft.GroupID) bool {
	hasMajority := func(voters []raft.Member) bool {
		present := slices.DeleteFunc(slices.Clone(voters), func(m raft.Member) bool {
			n := r.Node(m.Node)
			return n == down || !n.Up() || n.Engine().Self() != m
		})
		return len(voters) == 0 || 2*len(present) > len(voters)
	}
	configs := r.history(group).configs
	for _, config := range configs {
		if !hasMajority(config.Voters) || !hasMajority(config.Outgoing) {
			return false
		}
	}
	return len(configs) > 0
}
