package diagnose

import (
	"cmp"
	"slices"

	"github.com/quorlog/quorlog/internal/operator"
	"github.com/quorlog/quorlog/internal/raft"
)

// A holder is a replica that has been described.
type holder struct {
	raft.Member
	*operator.Replica
}

// keepsUpWith wants an entry of the leader's term, since a new leader lists every voter that is up until it learns better.
func (h holder) keepsUpWith(leader holder) bool {
	return !h.Stopped && slices.Contains(leader.InSync, h.Node) && h.Last.Term >= leader.Leads
}

// longest returns the holder of the most recent log, which knows the membership.
func longest(holders []holder) holder {
	best := holder{Replica: &operator.Replica{}}
	for _, h := range holders {
		if len(h.Voters) > 0 && !h.Last.Before(best.Last) {
			best = h
		}
	}
	return best
}

// leaderOf returns the one that leads in the latest term, or else one whose Leads is zero.
func leaderOf(holders []holder) holder {
	return slices.MaxFunc(holders, func(a, b holder) int { return cmp.Compare(a.Leads, b.Leads) })
}

// missing returns the nodes of those members that are not among the holders.
func missing(members []raft.Member, holders []holder) (nodes []int32) {
	for _, m := range members {
		if !slices.ContainsFunc(holders, func(h holder) bool { return h.Member == m }) {
			nodes = append(nodes, int32(m.Node))
		}
	}
	return nodes
}
