package controller

import (
	"cmp"
	"slices"

	"github.com/quorlog/quorlog/internal/raft"
)

// A site is a node, and what the plans put on it.
type site struct {
	id raft.NodeID
	// rack is a number that the nodes of one rack share.
	rack int
	condition
	replicas, leads int
	bytes, room     int64
	incoming        traffic
}

// traffic is the replicas that are being copied. Repairs are also counted apart, so that they wait for no other move.
type traffic struct{ all, repairs flow }

type flow struct {
	moves int
	bytes int64
}

func (t *traffic) add(bytes int64, repair bool) {
	if t.all = (flow{t.all.moves + 1, t.all.bytes + bytes}); repair {
		t.repairs = flow{t.repairs.moves + 1, t.repairs.bytes + bytes}
	}
}

// ahead returns the copies that another must wait for.
func (t *traffic) ahead(repair bool) flow {
	if repair {
		return t.repairs
	}
	return t.all
}

// sites is the tally that placing and planning share.
type sites struct {
	all  []*site
	byID map[raft.NodeID]*site
	// byLoad are the usable ones, from that with the fewest replicas.
	byLoad []*site
	racks  int
}

func newSites(nodes []plannedNode) *sites {
	s, racks := &sites{byID: make(map[raft.NodeID]*site, len(nodes))}, map[string]int{}
	for _, node := range nodes {
		if _, seen := racks[node.rack]; !seen {
			racks[node.rack] = len(racks)
		}
		n := &site{id: node.id, rack: racks[node.rack], condition: node.condition, room: node.room}
		if s.all, s.byID[n.id] = append(s.all, n), n; n.condition == usable {
			s.byLoad = append(s.byLoad, n)
		}
	}
	s.racks = len(racks)
	return s
}

// count adds a group. It leaves byLoad to be sorted.
func (s *sites) count(voters []raft.NodeID, bytes int64) {
	for rank, node := range voters {
		n := s.byID[node]
		if n.replicas, n.bytes = n.replicas+1, n.bytes+bytes; rank == 0 {
			n.leads++
		}
	}
}

func (s *sites) sort() {
	slices.SortFunc(s.byLoad, func(a, b *site) int { return cmp.Or(a.replicas-b.replicas, cmp.Compare(a.id, b.id)) })
}

func (s *sites) add(n *site, replicas int, bytes int64) {
	n.replicas, n.bytes = n.replicas+replicas, n.bytes+bytes
	s.sort()
}

// inRack counts the voters in a rack, but for one.
func (s *sites) inRack(voters []raft.NodeID, rack int, but raft.NodeID) (count int) {
	for _, node := range voters {
		if node != but && s.byID[node].rack == rack {
			count++
		}
	}
	return count
}
