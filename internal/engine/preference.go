package engine

import (
	"slices"

	"github.com/quorlog/quorlog/internal/raft"
)

// In a tended cluster each leader hands its group back to the plan's first
// voter, and a node that is out of service hands over all that it leads. That
// needs no controller. A node looks only after something has changed.

const (
	// steadyElections is how long, in election timeouts, a node is up before it is handed leadership back.
	steadyElections = 5
	// yieldPauseElections is how long a replica waits to try again. A failed try holds up writes.
	yieldPauseElections = 30
	maxYieldsPerReview  = 128
)

func (e *Engine) reviewLeadersSoon() {
	if e.options.Tended {
		e.schedule(&e.review, e.now+e.options.Timing.Election)
	}
}

func (e *Engine) reviewLeaders() {
	if e.err != nil || e.handover != nil {
		return
	}
	timing, yields := e.options.Timing, 0
	self, _ := e.directory.Node(e.self.Node)
	for _, r := range e.ordered {
		if r.err != nil || r.id == DirectoryGroup || r.raft.Role() != raft.Leader {
			continue
		}
		heirs := e.directory.Groups[r.id].Voters
		if !self.Draining {
			heirs = heirs[:min(len(heirs), 1)]
		}
		l := r.firstFitHeir(heirs)
		if l == nil {
			continue
		}
		due := l.upSince + steadyElections*timing.Election
		if r.yieldedAt > l.upSince {
			due = r.yieldedAt + yieldPauseElections*timing.Election
		}
		if due <= e.now && yields < maxYieldsPerReview && r.Transfer(l.node) == nil {
			r.yieldedAt, yields = e.now, yields+1
		}
		e.schedule(&e.review, max(due, e.now+timing.Heartbeat))
	}
}

// firstFitHeir returns the link to the first of some nodes that could take over at once and keep the group, or nil.
func (r *Replica) firstFitHeir(nodes []raft.NodeID) *link {
	for _, node := range nodes {
		record, _ := r.engine.directory.Node(node)
		if l := r.engine.findLink(node); l != nil && l.up && !l.stopping && record.InService() && !r.barredBy(l.fullness) &&
			slices.Contains(r.raft.Config().Voters, l.member()) && r.raft.CaughtUp(l.member()) {
			return l
		}
	}
	return nil
}

// PreferLeader asks a group's leader to hand over to the plan's first voter now, if that is fit. The request may be lost.
func (e *Engine) PreferLeader(group raft.GroupID) {
	switch leader := e.Leadership(group).Leader; {
	case leader == e.self.Node && e.replicas[group] != nil:
		e.replicas[group].yieldToFirst()
	case leader != e.self.Node && leader != 0:
		e.link(leader).sendBytes(itemPreferLeader, group, nil)
	}
}

func (r *Replica) yieldToFirst() {
	voters := r.engine.directory.Groups[r.id].Voters
	if l := r.firstFitHeir(voters[:min(len(voters), 1)]); l != nil {
		_ = r.Transfer(l.node) // the asker sees whether it worked
	}
}
