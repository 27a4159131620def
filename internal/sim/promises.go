package sim

import (
	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/raft"
)

// A promise is what a member has told others, in the latest term in which it spoke.
type promise struct {
	term  raft.Term
	vote  raft.NodeID
	holds raft.Position
}

var countedItems = map[string]string{"snapshot-piece": "snapshot piece sent", "snapshot-wanted": "snapshot wanted for a repair"}

func (r *watchedReplica) promised() {
	if n := r.process.node; n.world.onPromise != nil {
		n.world.onPromise(n, r.truncated)
	}
	r.truncated = false
}

// checkPacket notes the promises in a packet.
func (w *World) checkPacket(from *process, to raft.NodeID, packet []byte) {
	engine.InspectPacket(packet, func(group raft.GroupID, kind string, m raft.Message) {
		if path := countedItems[kind]; path != "" {
			w.Reached[path]++
		}
		watched := from.find(group)
		if reached := w.history(group).reached; m.Type == raft.MsgAppendReply && m.Flags&raft.Refused == 0 {
			reached[from.engine.Self()] = max(reached[from.engine.Self()], m.At.Index)
		}
		if m.Type == 0 || m.Type == raft.MsgWake || watched == nil {
			return
		}
		h, self := w.history(group), from.engine.Self()
		if h.promises[self] == nil || h.promises[self].term < m.Term {
			h.promises[self] = &promise{term: m.Term}
		}
		told, vote := h.promises[self], raft.NodeID(0)
		switch {
		case m.Term < told.term || m.Flags&raft.Refused != 0:
		case m.Type == raft.MsgVote:
			vote = self.Node
		case m.Type == raft.MsgVoteReply:
			vote = to
		case m.Type == raft.MsgAppendReply:
			if log := watched.replica.Raft().Log(); m.At.Index > max(told.holds.Index, log.Base.Index) && watched.replica.Raft().Term() == m.Term {
				told.holds = raft.Position{Term: log.TermAt(m.At.Index), Index: m.At.Index}
				watched.promised()
			}
		}
		if m.Type == raft.MsgVoteReply && vote != 0 {
			watched.promised()
		}
		if vote != 0 && told.vote != 0 && told.vote != vote {
			w.violate("one vote a term", "group %d: %v votes for %d and %d in term %d", group, self, told.vote, vote, m.Term)
		}
		told.vote = max(told.vote, vote)
	})
}
