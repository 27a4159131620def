package engine

import (
	"maps"
	"slices"

	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/wire"
)

// A Leadership is what a group's leader has told every node. It comes straight
// from the leader, so it needs no controller.
type Leadership struct {
	// Leader is zero if none is known, or if its node is not up.
	Leader raft.NodeID
	Term   raft.Term
	// InSync are the voters that keep up with the leader. Do not change it.
	InSync []raft.NodeID
}

// Leadership returns what is known of any group's leader.
func (e *Engine) Leadership(group raft.GroupID) Leadership {
	known := e.leaders[group]
	if _, up := e.Node(known.Leader); !up {
		return Leadership{Term: known.Term}
	}
	return known
}

// Listed reports whether clients should be told of a node. One that is fenced
// is left out unless it leads, since serving must not wait for the directory.
func (e *Engine) Listed(node raft.NodeID) bool {
	_, up := e.Node(node)
	if record, _ := e.directory.Node(node); !up || !record.Fenced || node == e.self.Node {
		return up
	}
	for _, known := range e.leaders {
		if known.Leader == node {
			return true
		}
	}
	return false
}

// announce tells every node of a change in this replica's leadership.
func (r *Replica) announce() {
	e := r.engine
	leading := r.raft.Role() == raft.Leader
	if leader := r.raft.Leader().Node; !leading && leader != 0 {
		r.reign.former = leader
	}
	if !leading && r.announced.Leader == 0 {
		return
	}
	notice := Leadership{Term: r.announced.Term}
	if leading {
		var members [8]raft.MemberStatus
		inSync, config := make([]raft.NodeID, 0, 8), r.raft.Config()
		for _, m := range r.raft.AppendMembers(members[:0]) {
			if m.InSync && config.IsVoter(m.Member) {
				inSync = append(inSync, m.Node)
			}
		}
		if r.announced.Leader != 0 && r.announced.Term == r.raft.Term() && slices.Equal(inSync, r.announced.InSync) {
			return
		}
		notice = Leadership{Leader: e.self.Node, Term: r.raft.Term(), InSync: append([]raft.NodeID(nil), inSync...)}
		if notice.Term != r.announced.Term {
			e.stats.ElectionsWon++
			r.noteElected()
			e.logger.Debug("leading", "group", r.id, "term", notice.Term)
		}
	} else {
		r.noteResigned()
	}
	r.announced = notice
	e.reviewLeadersSoon()
	e.noteLeadership(e.self.Node, r.id, notice)
	encoded := appendLeadership(nil, r)
	for _, l := range e.links {
		l.sendBytes(itemLeadership, 0, encoded)
	}
}

func appendLeadership(b []byte, r *Replica) []byte {
	b = wire.AppendInt(wire.AppendInt(b, r.id), r.announced.Term)
	return wire.AppendList(wire.AppendBool(b, r.announced.Leader != 0), r.announced.InSync, wire.AppendInt)
}

func (e *Engine) onLeadership(from raft.NodeID, body *wire.Reader) {
	group, notice := wire.Int[raft.GroupID](body), Leadership{Term: wire.Int[raft.Term](body)}
	if body.Bool() {
		notice.Leader = from
	}
	if notice.InSync = wire.List(body, wire.Int[raft.NodeID]); body.Err() == nil {
		e.noteLeadership(from, group, notice)
	}
}

func (e *Engine) noteLeadership(from raft.NodeID, group raft.GroupID, notice Leadership) {
	known := e.leaders[group]
	if e.directory.IsDeleted(group) || notice.Term < known.Term || (notice.Leader == 0 && known.Leader != from) {
		return
	}
	e.leaders[group], e.changed = notice, true
	if r := e.replicas[group]; r != nil && from != e.self.Node {
		r.Touch()
	}
}

func (e *Engine) forgetLeaders(node raft.NodeID) {
	for group, known := range maps.All(e.leaders) {
		if known.Leader == node {
			e.leaders[group] = Leadership{Term: known.Term}
		}
	}
	e.changed = true
}

// sayHello sends a peer this node's Info and every group that it leads.
func (e *Engine) sayHello(l *link) {
	if e.now < l.helloAfter {
		return
	}
	l.helloAfter = e.now + e.options.Timing.Heartbeat/2
	body := wire.AppendBytes(nil, e.options.Info)
	for _, r := range e.ordered {
		if r.announced.Leader != 0 {
			body = appendLeadership(body, r)
		}
	}
	l.sendBytes(itemHello, 0, body)
}

func (e *Engine) onHello(l *link, body *wire.Reader) {
	l.info, l.wantsHello = slices.Clone(body.Bytes()), false
	e.forgetLeaders(l.node)
	for len(body.Rest()) > 0 {
		e.onLeadership(l.node, body)
	}
}
