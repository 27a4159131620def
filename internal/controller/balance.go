package controller

import (
	"slices"

	"github.com/quorlog/quorlog/internal/raft"
)

const (
	// Nodes are level if their replicas differ by at most one and this fraction of the mean.
	toleranceFraction = 20
	maxSteps          = 2048
)

// balance spreads groups over racks, then replicas over nodes, then leaders.
// Each step lessens the pairs of voters that share a rack, or else the sum of
// the squares of the nodes' replicas, or else of their leaders, and adds to no
// sum before it. So balancing ends, and no step is ever undone.
func (p *planner) balance() {
	if len(p.byLoad) < 2 {
		return
	}
	replicas, leads := 0, 0
	for _, n := range p.byLoad {
		replicas, leads = replicas+n.replicas, leads+n.leads
	}
	var passes []func(*plannedGroup)
	if p.racks > 1 {
		passes = append(passes, p.spreadOverRacks)
	}
	for _, helps := range levellers(replicas, len(p.byLoad)) {
		gap := 2 + replicas/len(p.byLoad)/toleranceFraction
		passes = append(passes, func(g *plannedGroup) { p.levelReplicas(g, gap, helps) })
	}
	for _, helps := range levellers(leads, len(p.byLoad)) {
		passes = append(passes, func(g *plannedGroup) { p.levelLeaders(g, helps) })
	}
	for _, pass := range passes {
		// A later pass would make moves that the ones still to come make needless.
		if p.queued {
			return
		}
		p.eachGroup(func(g *plannedGroup) {
			if full := p.queued && p.moving.all.moves >= maxMoves; !full && !g.pinned && !g.unsettled && !slices.ContainsFunc(g.voters, p.isLeaving) {
				pass(g)
			}
		})
	}
}

// A leveller says whether to move something between nodes that have so many.
type leveller func(from, to int) bool

// levellers are in order of thrift. The last is for when racks or pinned groups put the mean out of reach.
func levellers(total, nodes int) []leveller {
	low, high := total/nodes, (total+nodes-1)/nodes
	return []leveller{
		func(from, to int) bool { return from > high && to < low },
		func(from, to int) bool { return from > low && to < high },
		func(int, int) bool { return true },
	}
}

func (p *planner) spreadOverRacks(g *plannedGroup) {
	var crowded *site
	most := 0
	for _, node := range g.voters {
		n := p.byID[node]
		if shared := p.inRack(g.voters, n.rack, node); shared > most || (shared == most && shared > 0 && n.replicas >= crowded.replicas) {
			crowded, most = n, shared
		}
	}
	if crowded == nil {
		return
	}
	if to := p.target(g, g.voters, crowded.id); to != nil && p.inRack(g.voters, to.rack, crowded.id) < most {
		p.move(g, slices.Index(g.voters, crowded.id), to)
	}
}

func (p *planner) levelReplicas(g *plannedGroup, gap int, helps leveller) {
	var source, target *site
	for _, node := range g.voters {
		from := p.byID[node]
		if source != nil && from.replicas <= source.replicas {
			continue
		}
		for _, to := range p.byLoad {
			if from.replicas-to.replicas < gap || !helps(from.replicas, to.replicas) {
				break
			}
			if !slices.Contains(g.voters, to.id) && p.keepsRacks(g.voters, from, to) && p.fits(g, to) {
				source, target = from, to
				break
			}
		}
	}
	if source != nil {
		p.move(g, slices.Index(g.voters, source.id), target)
	}
}

func (p *planner) keepsRacks(voters []raft.NodeID, from, to *site) bool {
	return from.rack == to.rack || p.inRack(voters, to.rack, from.id) <= p.inRack(voters, from.rack, from.id)
}

func (p *planner) levelLeaders(g *plannedGroup, helps leveller) {
	from := p.byID[g.voters[0]]
	to := from
	for _, node := range g.voters[1:] {
		if n := p.byID[node]; n.leads < to.leads {
			to = n
		}
	}
	switch {
	case from.leads-to.leads < 2 || !helps(from.leads, to.leads):
	case len(p.steps) >= maxSteps:
		p.queued, p.unfinished = true, true
	default:
		voters := slices.Clone(g.voters)
		voters[0], voters[slices.Index(g.voters, to.id)] = to.id, from.id
		from.leads, to.leads = from.leads-1, to.leads+1
		p.steps = append(p.steps, step{g, voters})
	}
}
