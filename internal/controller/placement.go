package controller

import (
	"cmp"
	"slices"

	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/raft"
)

// A placer spreads new partitions, and their leaders, evenly over the nodes.
type placer struct {
	up, down []raft.NodeID
	// leads counts the groups in which each node ranks first.
	leads map[raft.NodeID]int
}

func newPlacer(d *engine.Directory, up func(raft.NodeID) bool) *placer {
	p := &placer{leads: map[raft.NodeID]int{}}
	for _, n := range d.Nodes {
		if up(n.Node) {
			p.up = append(p.up, n.Node)
		} else {
			p.down = append(p.down, n.Node)
		}
	}
	for _, g := range d.Groups {
		p.leads[g.Voters[0]]++
	}
	return p
}

// place deals the leaders round the nodes that are up, from the one that leads
// least. Each round shifts the followers by one, so that when a node fails its
// partitions pass to all the others and not to one. A node that is down gets
// replicas only if there are too few without it.
func (p *placer) place(partitions, replicas int) [][]raft.NodeID {
	slices.SortFunc(p.up, func(a, b raft.NodeID) int { return cmp.Or(p.leads[a]-p.leads[b], cmp.Compare(a, b)) })
	plans, n := make([][]raft.NodeID, partitions), len(p.up)
	for i := range plans {
		leader := p.up[i%n]
		voters := append(make([]raft.NodeID, 0, replicas), leader)
		for j := range min(replicas, n) - 1 {
			voters = append(voters, p.up[(i+1+(i/n+j)%(n-1))%n])
		}
		for j := 0; len(voters) < replicas; j++ {
			voters = append(voters, p.down[(i+j)%len(p.down)])
		}
		plans[i] = voters
		p.leads[leader]++
	}
	return plans
}
