package raft

import (
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"
)

var (
	seedCount = flag.Uint64("seeds", 150, "how many seeds the randomised test runs")
	firstSeed = flag.Uint64("seed", 0, "the first of them; with -seeds=1, each delivery is logged")
)

func TestRandomFaultsKeepInvariantsAndThenProgress(t *testing.T) {
	var commits, terms, changes, installs, reads int
	for seed := *firstSeed; seed < *firstSeed+*seedCount; seed++ {
		c := newRandomCluster(t, seed)
		c.suffer(2500)
		commits, terms = commits+len(c.committed), terms+len(c.leaders)
		for _, entry := range c.committed {
			if entry.Kind() == KindConfig && entry.Index() > 1 {
				changes++
			}
		}
		for _, n := range c.nodes {
			installs += n.installs
		}
		reads += len(slices.DeleteFunc(c.reads, func(r *read) bool { return r.state != "confirmed" }))
		c.demandProgress()
	}
	t.Logf("under faults: %d commits, %d leaders, %d changes of membership, %d installs, %d reads", commits, terms, changes, installs, reads)
	if n := int(*seedCount); n >= 100 && min(commits, terms, changes, installs, reads) < n {
		t.Error("the faults leave the groups too little to do")
	}
}

func newRandomCluster(t *testing.T, seed uint64) *cluster {
	c := newCluster(t, seed, settings{
		voters: []int{3, 3, 5, 1, 2, 4, 3}[seed%7], spares: 2,
		batchBytes: []int{1, 100, 1 << 20}[seed%3], windowBytes: []int{1, 1000, 1 << 20}[seed/3%3], linkBytes: 2000,
		eagerCommit: seed%2 == 0, retainLog: seed%4 < 2,
	})
	c.where, c.lazy = fmt.Sprint("seed ", seed), true
	if *seedCount == 1 {
		c.trace = t.Logf
	}
	return c
}

// suffer takes random steps. The seed also sets how common each kind is.
func (c *cluster) suffer(steps int) {
	rate := func(most int) int { return []int{0, 1, most/2 + 1, most}[c.rand.IntN(4)] }
	var actions []func(*node)
	for _, kind := range []struct {
		weight int
		action func(*node)
	}{
		{150, func(*node) { c.deliverSome(0) }},
		{150, (*node).progress},
		{30, func(*node) { c.advance(time.Duration(c.rand.Int64N(int64(120 * time.Millisecond)))) }},
		{12, func(*node) { c.asLeader(func(n *node) { n.propose(1 + c.rand.IntN(3)) }) }},
		{8, func(*node) { c.asLeader(func(n *node) { _ = n.beginRead() }) }},
		{6, func(*node) { c.restartOne() }},
		{3, func(*node) { c.rules = nil }},
		{rate(30), func(*node) { c.deliverSome(c.rand.IntN(len(c.packets) + 1)) }},
		{rate(15), func(*node) { c.disturbPacket() }},
		{rate(4), c.disturbLink},
		{rate(4), (*node).crash},
		{rate(4), func(n *node) { n.stalled = c.rand.IntN(3) == 0 }},
		{rate(6), func(n *node) { n.do((*Raft).Campaign) }},
		{rate(8), func(n *node) { n.losePeer(c.anyNode().self.Node) }},
		{rate(3), func(*node) { c.asLeader(func(n *node) { n.do(func(r *Raft) { _ = r.Transfer(c.anyNode().self) }) }) }},
		{rate(12), func(*node) { c.asLeader((*node).changeMembers) }},
		{rate(4), (*node).retireIfRemoved},
		{rate(20), func(n *node) { n.compact(n.raft.Commit() - min(n.raft.Commit(), Index(c.rand.IntN(4)))) }},
		{rate(20), func(n *node) { n.do(func(r *Raft) { r.Evict(r.Log().Last) }) }},
		{rate(2), func(*node) { c.rest(time.Second) }},
	} {
		actions = append(actions, slices.Repeat([]func(*node){kind.action}, kind.weight)...)
	}
	for range steps {
		if n := c.anyNode(); n.raft != nil {
			actions[c.rand.IntN(len(actions))](n)
		} else if c.rand.IntN(20) == 0 {
			n.start()
		}
		// Most steps are flushed at once, and the rest in batches.
		for _, n := range c.running() {
			if n.dirty && c.rand.IntN(3) > 0 {
				n.flush()
			}
		}
	}
}

func (c *cluster) anyNode() *node { return c.nodes[c.rand.IntN(len(c.nodes))] }

// asLeader acts on any node that thinks that it leads, deposed or not.
func (c *cluster) asLeader(act func(*node)) {
	leaders := slices.DeleteFunc(c.running(), func(n *node) bool { return n.raft.Role() != Leader })
	if len(leaders) > 0 {
		act(leaders[c.rand.IntN(len(leaders))])
	}
}

func (c *cluster) restartOne() {
	if n := c.anyNode(); n.raft == nil {
		n.start()
	}
}

// rest lets the network keep up for a while, so that the group can fall quiet.
func (c *cluster) rest(d time.Duration) {
	c.lazy = false
	c.advance(d)
	c.lazy, c.sent = true, nil
}

// deliverSome delivers a few packets, after passing over some.
func (c *cluster) deliverSome(skip int) {
	for range 3 {
		i := slices.IndexFunc(c.packets[min(skip, len(c.packets)):], func(p packet) bool { return !c.ruled(p, true) })
		if i < 0 {
			return
		}
		p := c.packets[skip+i]
		if slices.ContainsFunc(c.packets[:skip+i], route{from: p.From.Node, to: p.To.Node}.matches) {
			c.lose(p) // the receiver sees a gap
		}
		c.packets = slices.Delete(c.packets, skip+i, skip+i+1)
		c.deliver(p)
	}
}

// disturbPacket drops a packet, or repeats it after all the others.
func (c *cluster) disturbPacket() {
	if len(c.packets) == 0 {
		return
	}
	i := c.rand.IntN(len(c.packets))
	p := c.packets[i]
	if c.lose(p); c.rand.IntN(2) == 0 {
		c.packets = slices.Delete(c.packets, i, i+1)
	} else {
		c.packets = append(c.packets, p)
	}
}

func (c *cluster) disturbLink(n *node) {
	if leader := c.leader(); leader != nil && c.rand.IntN(2) == 0 {
		n = leader
	}
	id, other, hold := n.self.Node, c.anyNode().self.Node, c.rand.IntN(2) == 0
	for _, r := range [][]route{
		{{from: id}, {to: id}}, {{from: id}}, {{to: id}}, {{from: id, to: other}}, {{from: id, kind: "entries"}},
	}[c.rand.IntN(5)] {
		c.rules = append(c.rules, rule{route: r, hold: hold})
	}
}

func (n *node) progress() {
	if len(n.loads) > 0 {
		n.finishLoad()
	}
	for range 1 + n.rand.IntN(3) {
		if len(n.queue) > 0 && !n.stalled {
			n.sync()
		}
	}
}

func (n *node) propose(count int) {
	for range count {
		n.do(func(r *Raft) { _, _ = r.Propose(fmt.Append(nil, len(n.made))) })
	}
}

// changeMembers asks for any membership that the leader might accept.
func (n *node) changeMembers() {
	var target Config
	for _, m := range n.nodes {
		switch draw := n.rand.IntN(8); {
		case draw < 5 && (n.raft.CaughtUp(m.self) || n.raft.Config().IsVoter(m.self)):
			target.Voters = append(target.Voters, m.self)
		case draw < 7:
			target.Learners = append(target.Learners, m.self)
		}
	}
	n.do(func(r *Raft) { _ = r.Reconfigure(target) })
}

func (n *node) retireIfRemoved() {
	if config := n.committedConfig; config.hasVoters() && !config.Contains(n.self) && n.raft.Log().Last > 0 {
		n.retire()
	}
}

// demandProgress heals everything. The group must then commit, read and fall quiet.
func (c *cluster) demandProgress() {
	c.rules, c.lazy = nil, false
	for _, n := range c.nodes {
		if n.stalled = false; n.raft == nil {
			n.start()
		}
	}
	c.advance(2 * time.Second)
	if !c.await(5*time.Second, func() bool { return c.converged() && c.leader().raft.Accepting() == nil }) {
		c.failf("the healed group does not converge")
	}
	leader, before := c.leader(), len(c.committed)
	leader.propose(1)
	err := leader.beginRead()
	if c.settle(); err != nil || len(c.committed) != before+1 || c.reads[len(c.reads)-1].state != "confirmed" {
		c.failf("the healed group does not commit and read at once")
	}
	for _, n := range c.nodes {
		n.retireIfRemoved()
	}
	awake := func(n *node) bool { return c.committedConfig.Contains(n.self) && !n.raft.IsQuiet() }
	if !c.await(2*time.Second, func() bool { return c.converged() && !slices.ContainsFunc(c.nodes, awake) }) {
		c.failf("the healed group does not fall quiet")
	}
}
