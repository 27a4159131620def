package engine

import (
	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/wire"
)

// Receive takes a packet from a peer, and keeps its bytes.
func (e *Engine) Receive(from raft.NodeID, packet []byte) {
	if e.err != nil || from == e.self.Node {
		return
	}
	l := e.link(from)
	var c content
	h, err := c.open(packet, e.options.Version)
	switch {
	case err != nil:
		l.warn("dropped a peer's packet", "cause", err)
		return
	case h.cluster != 0 && e.founding.Cluster != 0 && h.cluster != e.founding.Cluster:
		l.warn("a peer belongs to another cluster: check the list of peers and the data directories")
		return
	case !l.checkEra(h):
		return
	case h.distrusted == e.run:
		e.renew(from)
		return
	case e.renewing || !l.admit(h):
		return
	}
	inCluster := h.cluster != 0 && h.cluster == e.founding.Cluster
	if h.cluster != 0 {
		l.founders = nil
	}
	if inCluster && h.wantsHello {
		e.sayHello(l)
	}
	// What was meant for this node's last disk is not for this one.
	forUs := inCluster && h.toDisk == e.self.Disk
	for len(c.items.Rest()) > 0 && e.err == nil {
		e.receiveItem(l, &c, forUs)
	}
	if err := c.items.Err(); err != nil {
		l.wantsHello = true
		l.tellReplicas(func(r *raft.Raft, _ raft.NodeID) { r.Wake() })
		l.warn("dropped the rest of a peer's packet", "cause", err)
	}
}

func (e *Engine) receiveItem(l *link, c *content, forUs bool) {
	items := &c.items
	kind, group := wire.Int[itemKind](items), wire.Int[raft.GroupID](items)
	var r *Replica
	if found := e.replicas[group]; forUs && !kind.isForNode() && found != nil && found.err == nil {
		r = found
		r.Touch()
	} else {
		e.noteWork()
	}
	if kind == itemRaft {
		if m := raft.ReadMessage(items, &c.entries); r != nil && items.Err() == nil {
			m.From, m.To = l.member(), e.self
			if len(m.Entries) > 0 {
				r.noteCopier(l)
			}
			r.step(m)
		}
		return
	}
	// Every other item has a length, so it can be passed over unread.
	body := wire.NewReader(items.Bytes())
	switch {
	case items.Err() != nil:
	case kind == itemEmpty:
		e.onEmpty(l, body)
	case kind == itemFounding:
		e.onFounding(l, body.Rest())
	case !forUs:
	case kind == itemHello:
		e.onHello(l, body)
	case kind == itemIntroduction:
		e.onIntroduction(body)
	case kind == itemLeadership:
		e.onLeadership(l.node, body)
	case kind == itemSurvey:
		e.onSurvey(l, body)
	case kind == itemReport:
		e.onReport(l, body)
	case kind == itemInventory:
		e.onInventory(l, body)
	case kind == itemSettlement:
		e.onSettlement(body)
	case kind == itemTold:
		if e.Told != nil {
			e.Told(l.node, body.Rest())
		}
	case kind == itemQuery:
		e.onQuery(l, body)
	case kind == itemAnswer:
		e.onAnswer(l, body)
	case kind == itemWitness:
		if e.Witness != nil {
			e.Witness.Heard(l.node, body.Rest())
		}
	case kind == itemDirectoryReply:
		e.directory.onReply(body)
	case r != nil:
		r.receive(l, kind, body)
	}
	if body.Err() != nil {
		items.Fail()
	}
}

func (r *Replica) receive(l *link, kind itemKind, body *wire.Reader) {
	switch kind {
	case itemReadRequest:
		r.confirmRead(l.node, wire.Int[uint64](body))
		r.expediteCommit()
	case itemReadReply:
		if id, index := wire.Int[uint64](body), wire.Int[raft.Index](body); body.Err() == nil {
			r.onReadConfirmed(id, index)
		}
	case itemSnapshotOffer:
		r.onSnapshotOffer(l, body)
	case itemSnapshotRequest:
		r.onSnapshotRequest(l, body)
	case itemSnapshotPiece:
		r.noteCopier(l)
		r.onSnapshotPiece(l, body)
	case itemSnapshotWanted:
		r.lendSnapshot(l, wire.Int[raft.Index](body))
	case itemRepairRequest:
		r.onRepairRequest(l, body)
	case itemRepairReply:
		r.onRepairReply(body)
	case itemDirectoryRequest:
		r.engine.directory.onRequest(l.node, body)
	case itemPreferLeader:
		r.yieldToFirst()
	case itemApp:
		if r.Received != nil {
			r.Received(l.node, body.Rest())
			r.expediteCommit()
		}
	default:
		body.Fail()
	}
}

func (r *Replica) step(m raft.Message) {
	if e := r.engine; m.Type == raft.MsgAppend && e.backlog() > 4*e.limits.BacklogBytes {
		// Take it as a bare heartbeat. The leader finds the gap once the disk catches up.
		commit := r.raft.Commit()
		m.At, m.Entries, m.Flags = raft.Position{Term: r.raft.Log().TermAt(commit), Index: commit}, nil, 0
	}
	r.addUnstaged(len(m.Entries))
	r.noteTruncation(m)
	r.raft.Step(m)
	if err := r.raft.Err(); err != nil {
		r.fail(err)
	}
}
