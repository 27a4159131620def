package controller

import (
	"slices"

	"github.com/quorlog/quorlog/internal/raft"
)

const (
	// A node takes in so many replicas at a time, and so many bytes unless one replica has more.
	maxMovesPerNode     = 32
	maxMoveBytesPerNode = 1 << 30
	// maxMoves bounds the cluster's, each of which costs the directory an entry.
	maxMoves = 512
	// A move leaves its target room for all that it holds to grow by this fraction.
	headroomFraction = 8
)

// A condition is what the planner may do with a node.
type condition uint8

const (
	// usable nodes take replicas.
	usable condition = iota
	// unsure ones keep what they have, even if it is still being copied, and take no more.
	unsure
	// fenced ones keep only what they have whole.
	fenced
	// The rest are to be emptied.
	draining
	lost
)

type plannedNode struct {
	id   raft.NodeID
	rack string
	condition
	room int64
}

type plannedGroup struct {
	id     raft.GroupID
	voters []raft.NodeID
	// from are the voters before the move that is under way, if one is.
	from []raft.NodeID
	// grows is set if the group should have defaultReplicas.
	grows, pinned, unsettled bool
	// led is set if it has a leader, which alone can move it, and which has reported its bytes.
	led   bool
	bytes int64
}

// A layout is all that the planner is told.
type layout struct {
	nodes  []plannedNode
	groups []plannedGroup
	// steady says that no node has come or gone for a while, so that balancing is worth its copies.
	steady bool
}

// A step gives a group other voters, or another first voter.
type step struct {
	group  *plannedGroup
	voters []raft.NodeID
}

// A round is what the planner would do next.
type round struct {
	steps []step
	// unfinished says that more is wanted than can be begun now.
	unfinished bool
	// cramped counts, by node, the replicas that should leave it and that no other has room for.
	cramped map[raft.NodeID]int
}

// plan is a pure function. No step lessens a group's voters.
func plan(l layout) round {
	p := newPlanner(l)
	some := func(c condition) bool {
		return slices.ContainsFunc(l.nodes, func(n plannedNode) bool { return n.condition == c })
	}
	if some(lost) {
		p.eachGroup(func(g *plannedGroup) { p.replace(g, lost) })
	}
	p.eachGroup(p.redirect)
	if some(draining) {
		p.eachGroup(func(g *plannedGroup) { p.replace(g, draining) })
	}
	p.eachGroup(p.grow)
	if l.steady && !some(unsure) && !some(fenced) {
		p.balance()
	}
	return p.round
}

type planner struct {
	*sites
	round
	groups []plannedGroup
	// stepped marks the groups that have their step for this round.
	stepped []bool
	moving  traffic
	// queued is set once a move has had to wait for others.
	queued bool
}

func newPlanner(l layout) *planner {
	p := &planner{sites: newSites(l.nodes), round: round{cramped: map[raft.NodeID]int{}}, groups: l.groups, stepped: make([]bool, len(l.groups))}
	for i := range l.groups {
		g := &l.groups[i]
		p.count(g.voters, g.bytes)
		if g.from == nil || !g.led {
			continue
		}
		for _, node := range g.voters {
			if n := p.byID[node]; !slices.Contains(g.from, node) && n.condition <= unsure {
				p.expect(g, n)
			}
		}
	}
	p.sort()
	return p
}

func (p *planner) expect(g *plannedGroup, to *site) {
	repair := p.lacksReplica(g)
	to.incoming.add(g.bytes, repair)
	p.moving.add(g.bytes, repair)
}

func (p *planner) lacksReplica(g *plannedGroup) bool {
	isLost := func(node raft.NodeID) bool { return p.byID[node].condition == lost }
	return slices.ContainsFunc(g.voters, isLost) || slices.ContainsFunc(g.from, isLost)
}

func (p *planner) eachGroup(consider func(*plannedGroup)) {
	for i := range p.groups {
		if before := len(p.steps); !p.stepped[i] {
			consider(&p.groups[i])
			p.stepped[i] = len(p.steps) > before
		}
	}
}

// replace moves one of a group's replicas off a node in some condition.
func (p *planner) replace(g *plannedGroup, leaving condition) {
	rank := slices.IndexFunc(g.voters, func(node raft.NodeID) bool { return p.byID[node].condition == leaving })
	if rank < 0 {
		return
	}
	node := g.voters[rank]
	if origin := p.origin(g); origin != nil && origin.condition == usable && !slices.Contains(g.from, node) {
		p.substitute(g, rank, origin)
		return
	}
	to := p.target(g, g.voters, node)
	if to == nil && slices.ContainsFunc(p.byLoad, func(n *site) bool { return !slices.Contains(g.voters, n.id) }) {
		p.cramped[node]++
	}
	p.move(g, rank, to)
}

// redirect gives up on a move's target that has died or run out of room.
func (p *planner) redirect(g *plannedGroup) {
	if g.from == nil || !g.led {
		return
	}
	for rank, node := range g.voters {
		n := p.byID[node]
		full := n.condition == usable && n.room < 0
		chosen := g.pinned && !slices.ContainsFunc(g.from, p.isLeaving)
		if slices.Contains(g.from, node) || chosen || (n.condition != fenced && !full) {
			continue
		}
		origin := p.origin(g)
		if origin == nil || origin.condition >= draining {
			if to := p.target(g, g.voters, node); to != nil {
				p.move(g, rank, to)
				return
			}
		}
		if origin != nil && (origin.condition < draining || full) {
			p.substitute(g, rank, origin)
		}
		return
	}
}

func (p *planner) isLeaving(node raft.NodeID) bool { return p.byID[node].condition >= draining }

// origin returns a node that the move under way is to leave, or nil.
func (p *planner) origin(g *plannedGroup) *site {
	for _, node := range g.from {
		if !slices.Contains(g.voters, node) {
			return p.byID[node]
		}
	}
	return nil
}

// grow goes straight to three voters, since two survive no more failures than one.
func (p *planner) grow(g *plannedGroup) {
	if !g.grows || g.pinned || len(g.voters) >= defaultReplicas {
		return
	}
	voters := slices.Clone(g.voters)
	for len(voters) < defaultReplicas {
		to := p.target(g, voters, 0)
		if !p.mayBegin(g, to) {
			return
		}
		voters = append(voters, to.id)
	}
	for _, node := range voters[len(g.voters):] {
		p.expect(g, p.byID[node])
		p.add(p.byID[node], 1, g.bytes)
	}
	p.steps = append(p.steps, step{g, voters})
}

// target returns the best node to join some voters in place of one, or nil.
func (p *planner) target(g *plannedGroup, voters []raft.NodeID, replaced raft.NodeID) (best *site) {
	fewest := len(voters) + 1
	for _, n := range p.byLoad {
		if slices.Contains(voters, n.id) {
			continue
		}
		if shared := p.inRack(voters, n.rack, replaced); shared < fewest && p.fits(g, n) {
			if best, fewest = n, shared; shared == 0 || p.racks == 1 {
				break
			}
		}
	}
	return best
}

func (p *planner) fits(g *plannedGroup, n *site) bool {
	fits := n.room-n.incoming.all.bytes-g.bytes >= (n.bytes+g.bytes)/headroomFraction
	p.unfinished = p.unfinished || !fits
	return fits
}

func (p *planner) mayBegin(g *plannedGroup, to *site) bool {
	if to == nil {
		return false
	}
	repair := p.lacksReplica(g)
	switch ahead := to.incoming.ahead(repair); {
	case !g.led:
		p.unfinished = true
	case p.moving.ahead(repair).moves >= maxMoves || ahead.moves >= maxMovesPerNode || (ahead.moves > 0 && ahead.bytes+g.bytes > maxMoveBytesPerNode):
		p.queued, p.unfinished = true, true
	default:
		return true
	}
	return false
}

func (p *planner) move(g *plannedGroup, rank int, to *site) {
	if p.mayBegin(g, to) {
		p.expect(g, to)
		p.substitute(g, rank, to)
	}
}

func (p *planner) substitute(g *plannedGroup, rank int, to *site) {
	voters := slices.Clone(g.voters)
	from := p.byID[voters[rank]]
	p.add(from, -1, -g.bytes)
	p.add(to, 1, g.bytes)
	if voters[rank] = to.id; rank == 0 {
		from.leads, to.leads = from.leads-1, to.leads+1
	}
	p.steps = append(p.steps, step{g, voters})
}
