package sim

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/raft"
)

const progressLimit = 30 * time.Second

// progressWithMajority keeps one node down, and wants a write in each group that can spare it.
func (r *run) progressWithMajority() {
	if r.keptDown = pick(r.World, r.nodes...); r.bad.damaged {
		r.keptDown = r.bad
	}
	if r.keptDown.CutPower(); r.tended() {
		r.moveTo(r.keptDown)
	}
	r.RunFor(3 * time.Second)
	r.Await("the other nodes to start", progressLimit, func() bool {
		return !slices.ContainsFunc(r.nodes, func(n *Node) bool { return n != r.keptDown && !n.Up() })
	})
	if !r.keptDown.Up() && r.survivesWithout(r.keptDown, engine.DirectoryGroup) {
		if r.starving {
			r.progressWhileStarved()
		}
		for _, group := range slices.Clone(r.live) {
			if r.survivesWithout(r.keptDown, group) {
				r.Reached["progress with a node down"]++
				r.awaitWrite(group)
			}
		}
		r.awaitRepair(r.keptDown)
	}
	r.keptDown = nil
}

// awaitWrite waits for a leader to commit something new.
func (r *run) awaitWrite(group raft.GroupID) {
	h := r.history(group)
	before := h.acknowledged
	r.writeUntil(group, func(written bool) bool { return written && h.acknowledged > before })
}

func (r *run) writeUntil(group raft.GroupID, holds func(written bool) bool) {
	written, retryAt := false, r.now
	r.Await(fmt.Sprintf("a write to group %d", group), progressLimit, func() bool {
		if leader := r.Leader(group); leader != nil && r.now >= retryAt {
			retryAt = r.now + time.Second
			leader.Do(func(*engine.Engine) { r.writeOnce(leader, group, func() { written = true }) })
		}
		return holds(written)
	})
}

func (r *run) writeOnce(n *Node, group raft.GroupID, acknowledged func()) {
	switch watched := n.process.find(group); {
	case watched == nil:
	case watched.partition == nil:
		n.Propose(group, func(err error) {
			if err == nil {
				acknowledged()
			}
		})
	default:
		n.produce(group, Batch{Producer: -1}, func(a *Attempt) {
			if a.Err == nil {
				acknowledged()
			}
		})
	}
}

func (r *run) progressWithAll() {
	r.StartAll()
	r.Await("every order and write to end", 2*progressLimit, func() bool {
		return r.unfinishedOrders == 0 && !slices.ContainsFunc(r.producers, func(p *producer) bool { return len(p.window) > 0 })
	})
	for _, group := range r.live {
		r.awaitWrite(group)
	}
	r.endTransactions()
	r.endGroups()
	r.endTending()
	r.AwaitAgreement(engine.DirectoryGroup, progressLimit)
	for _, group := range slices.Sorted(maps.Keys(r.Leader(engine.DirectoryGroup).Engine().Directory().Groups)) {
		r.Await(fmt.Sprintf("the replicas of group %d to agree", group), 2*progressLimit, func() bool {
			return r.nodes[0].Up() && r.nodes[0].Engine().Directory().IsDeleted(group) || r.agrees(group)
		})
	}
	r.awaitRemovals()
	r.RunFor(max(r.slowUntil-r.now, 0))
	r.Await("every group to fall quiet", progressLimit, func() bool {
		return !slices.ContainsFunc(r.nodes, func(n *Node) bool {
			return !n.Up() || slices.ContainsFunc(n.process.watched, func(watched *watchedReplica) bool { return !watched.quiet })
		})
	})
	r.endChecks()
	r.checkLeadersThroughAnOutage()
	r.checkProposalsEnded()
	r.checkUserMachines()
	r.checkDisks()
	r.Await("all damage to be repaired", progressLimit, func() bool { return r.bad.Engine().Stats().Damaged == 0 })
}

// checkDisks cuts all power, and reads every committed entry back from every disk.
func (r *run) checkDisks() {
	r.finished = true
	for _, n := range r.nodes {
		n.CutPower()
	}
	r.StartAll()
	reading := 0
	for _, n := range r.nodes {
		n.Do(func(*engine.Engine) {
			for _, watched := range n.process.watched {
				reading++
				watched.readBack(watched.replica.Raft().Log().Base.Index+1, func() { reading-- })
			}
		})
	}
	r.Await("the logs to be read back", 10*progressLimit, func() bool { return reading == 0 })
}

// checkLeadersThroughAnOutage cuts one node of a settled cluster off, from all
// the others or from one. A leader that keeps a majority must keep its term,
// also when the node returns, and one that does not must resign.
func (r *run) checkLeadersThroughAnOutage() {
	victim := pick(r.World, r.nodes...)
	if r.rand.IntN(2) == 0 {
		r.Isolate(victim.ID)
	} else {
		r.Cut(victim.ID, pick(r.World, r.nodes...).ID)
	}
	type reign struct {
		leader  *engine.Replica
		term    raft.Term
		healthy bool
	}
	var reigns []reign
	for _, group := range append([]raft.GroupID{engine.DirectoryGroup}, r.live...) {
		if n := r.Leader(group); n != nil {
			voters := n.Replica(group).Raft().Config().Voters
			reached := slices.DeleteFunc(slices.Clone(voters), func(m raft.Member) bool { return r.path(n.ID, m.Node).cut })
			reigns = append(reigns, reign{n.Replica(group), n.Replica(group).Leading(), 2*len(reached) > len(voters)})
		}
	}
	r.RunFor(3 * time.Second)
	for _, g := range reigns {
		if !g.healthy && g.leader.Leading() == g.term {
			r.violate("a leader without a majority resigns", "group %d: term %d goes on", g.leader.ID(), g.term)
		}
	}
	r.Heal()
	r.RunFor(time.Second)
	for _, g := range reigns {
		if g.healthy && g.leader.Leading() != g.term && g.leader.Engine().Stats().Repairs == 0 && g.leader.Engine().Stats().Damaged == 0 {
			r.violate("a minority deposes no leader", "group %d: term %d has ended", g.leader.ID(), g.term)
		}
	}
	for _, group := range r.live {
		r.AwaitAgreement(group, progressLimit)
	}
}
