package controller

import (
	"cmp"
	"slices"

	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/raft"
)

// A placer spreads new partitions, and their leaders, evenly over the racks and nodes.
type placer struct {
	*sites
	// heirs counts, for each first voter, the groups in which another ranks second.
	heirs map[[2]raft.NodeID]int
	// noted counts the replicas.
	noted int
}

func newPlacer(d *engine.Directory, up func(raft.NodeID) bool) *placer {
	p := &placer{sites: newSites(plannedNodes(d, up)), heirs: map[[2]raft.NodeID]int{}}
	for _, g := range d.Groups {
		p.note(g.Voters)
	}
	return p
}

func plannedNodes(d *engine.Directory, up func(raft.NodeID) bool) []plannedNode {
	nodes := make([]plannedNode, len(d.Nodes))
	for i, record := range d.Nodes {
		n := plannedNode{id: record.Node, rack: record.Rack}
		switch {
		case record.Lost || slices.Contains(d.Recovered.Gone, record.Member):
			n.condition = lost
		case record.Draining:
			n.condition = draining
		case record.Fenced:
			n.condition = fenced
		case !up(n.id):
			n.condition = unsure
		}
		nodes[i] = n
	}
	return nodes
}

func (p *placer) note(voters []raft.NodeID) {
	p.noted += len(voters)
	if p.count(voters, 0); len(voters) > 1 {
		p.heirs[[2]raft.NodeID(voters)]++
	}
}

// place deals the leaders round the nodes, from the one that leads least, and gives
// each the emptiest nodes of other racks. It varies the second voter, so that when a node fails its
// partitions pass to all the others and not to one. A node that is down or
// draining gets replicas only if there are too few without it.
func (p *placer) place(partitions, replicas int) [][]raft.NodeID {
	plans, dealt := make([][]raft.NodeID, partitions), map[raft.NodeID]int{}
	for i := range plans {
		leader := slices.MinFunc(p.all, func(a, b *site) int {
			return cmp.Or(a.unfitness()-b.unfitness(), dealt[a.id]-dealt[b.id], a.leads-b.leads, a.replicas-b.replicas)
		}).id
		dealt[leader]++
		inherits := func(node raft.NodeID) int { return p.heirs[[2]raft.NodeID{leader, node}] }
		voters := append(make([]raft.NodeID, 0, replicas), leader)
		for len(voters) < replicas {
			voters = append(voters, p.follower(voters, inherits))
		}
		slices.SortStableFunc(voters[1:], func(a, b raft.NodeID) int {
			return cmp.Or(p.byID[a].unfitness()-p.byID[b].unfitness(), inherits(a)-inherits(b))
		})
		plans[i] = voters
		p.note(voters)
	}
	return plans
}

// follower prefers, of equally loaded nodes, those that will be the last to lead.
func (p *placer) follower(voters []raft.NodeID, inherits func(raft.NodeID) int) raft.NodeID {
	shared := make([]int, p.racks)
	for _, node := range voters {
		shared[p.byID[node].rack]++
	}
	var best *site
	for _, n := range p.all {
		if slices.Contains(voters, n.id) {
			continue
		}
		if best == nil {
			best = n
		}
		order := cmp.Or(n.unfitness()-best.unfitness(), shared[n.rack]-shared[best.rack], n.replicas-best.replicas, best.leads-n.leads)
		if order < 0 || (order == 0 && inherits(n.id) < inherits(best.id)) {
			best = n
		}
	}
	return best.id
}

// unfitness puts a node that is draining before those that are down, since it can serve.
func (n *site) unfitness() int {
	return [...]int{usable: 0, draining: 1, unsure: 2, fenced: 3, lost: 4}[n.condition]
}
