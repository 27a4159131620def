package engine

import (
	"slices"

	"github.com/quorlog/quorlog/internal/raft"
)

func (r *Replica) replan() {
	if r.err == nil && r.engine.err == nil {
		r.planned = false
		r.followPlan()
	}
}

// hastenPlan takes each step of a change that someone has ordered as soon as it can, and not at the next tick.
func (r *Replica) hastenPlan() {
	if !r.planned && r.err == nil && r.engine.err == nil && r.raft.Role() == raft.Leader && r.raft.ConfigSettled() && r.engine.directory.Groups[r.id].Unsettled {
		r.followPlan()
	}
}

// followPlan moves a leader's membership one step toward the directory's plan.
// Newcomers join as learners. Once all have caught up they become voters, and
// those whom they replace leave, in one joint change. A node with a new disk
// is such a newcomer.
func (r *Replica) followPlan() {
	d := r.engine.directory
	if r.planned || r.raft.Role() != raft.Leader || !d.replayed() {
		return
	}
	current, g := r.raft.Config(), d.Groups[r.id]
	if r.id == DirectoryGroup {
		g.Plan = d.EveryNode()
	}
	present := func(nodes []raft.NodeID) []raft.Member {
		return without(d.members(nodes), d.Recovered.Gone)
	}
	target := raft.Config{Voters: present(g.Voters), Learners: present(g.Learners), Generation: uint64(d.replica.applied)}
	// A match is not enough to let the leavers drop their replicas. This leader may have been deposed, or
	// its successor may know an older plan. An entry that it commits under this plan rules out both.
	step := planStep{r.raft.Term(), g.Revision}
	confirmed := !g.Unsettled || r.lastStep == step
	if confirmed && sameMembers(target, current) && r.raft.ConfigSettled() && r.raft.Commit() >= r.raft.TermStart() {
		r.reportSettled(g)
		return
	}
	newcomers := without(target.Voters, current.Voters)
	if !r.readyFor(target.Voters, newcomers) {
		target.Voters, target.Learners = current.Voters, without(slices.Concat(newcomers, target.Learners), current.Voters)
		if sameMembers(target, current) && r.raft.ConfigSettled() {
			return // each change in a follower wakes the group, and brings us back here
		}
	}
	if target.Generation < current.Generation || r.raft.Reconfigure(target) != nil {
		r.raft.Wake() // to try again at the next tick
	} else {
		r.lastStep = step
	}
	r.Touch()
}

// A planStep is the term, and the revision of the plan, under which a leader changed the membership.
type planStep struct {
	term     raft.Term
	revision uint64
}

// readyFor also checks that a majority of the new voters is up, or the change
// would stop the group.
func (r *Replica) readyFor(voters, newcomers []raft.Member) bool {
	behind := slices.DeleteFunc(slices.Clone(voters), r.raft.CaughtUp)
	return 2*len(behind) < len(voters) && len(without(newcomers, behind)) == len(newcomers)
}

// reportSettled lets the nodes that are leaving drop their replicas.
func (r *Replica) reportSettled(g GroupRecord) {
	e := r.engine
	if r.planned = !g.Unsettled; r.planned || r.settling {
		return
	}
	r.settling = true
	e.order(request{Settle: &settleRequest{Group: r.id, Revision: g.Revision}}, e.limits.WriteTimeout, func(error) {
		r.settling = false
		r.replan()
	})
}

func without[T comparable](items, others []T) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return slices.Contains(others, item) })
}

func sameSet[T comparable](a, b []T) bool { return len(a) == len(b) && len(without(a, b)) == 0 }

func sameMembers(a, b raft.Config) bool {
	return sameSet(a.Voters, b.Voters) && sameSet(a.Learners, b.Learners)
}
