package engine

import (
	"maps"
	"slices"
	"time"

	"github.com/quorlog/quorlog/internal/event"
	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/wire"
)

// A link is this node's side of its conversation with one other.
type link struct {
	engine *Engine
	node   raft.NodeID

	// These come from the peer's latest packet.
	disk              raft.DiskID
	run               uint64
	received          uint64
	heard             raft.Time
	up                bool
	fullness          fullness
	tight             bool
	leaving, stopping bool
	delay             time.Duration
	// unread is the length of this node's latest long turn since then.
	unread time.Duration
	// hasData says that it has some log of this cluster.
	hasData bool
	// rivalUntil is how long it counts as part of a cluster that was recovered apart from this one.
	rivalUntil raft.Time
	// upSince is when the peer was last found to be up after being down.
	upSince raft.Time
	// awaitedUntil is how long this node, if it is leaving, expects the peer back.
	awaitedUntil raft.Time
	// outage is the event of its being down.
	outage *event.Event
	// contact is kept while this node leads the directory.
	contact Contact
	copies  linkCopies
	// unixMilli is the peer's wall time.
	unixMilli int64
	// rounds is the most that the peer's disk has made durable, and distrusted
	// the latest of its runs to have begun with fewer.
	rounds, distrusted uint64
	// founders is the list with which the peer, if it is empty, would found a cluster.
	founders []raft.NodeID
	info     []byte
	// wantsHello is set while we may have missed some of the peer's notices.
	wantsHello bool
	helloAfter raft.Time
	warnAfter  raft.Time

	out  outbox
	sent uint64
	// inFlight is the entry bytes that the peer has yet to acknowledge, and
	// congested the replicas that wait for that to fall.
	inFlight  int
	congested []*Replica
	// resumed has just left that queue, and is the only one that may pass it.
	resumed *Replica
}

// findLink returns the link to node, or nil.
func (e *Engine) findLink(node raft.NodeID) *link {
	for _, l := range e.links {
		if l.node == node {
			return l
		}
	}
	return nil
}

func (e *Engine) link(node raft.NodeID) *link {
	l := e.findLink(node)
	if l == nil {
		l = &link{engine: e, node: node, wantsHello: true}
		e.links = append(e.links, l)
	}
	return l
}

// updatePeers gives the network each address known. The node's own list wins
// over the directory, so that an operator can correct an address.
func (e *Engine) updatePeers() {
	addresses := map[raft.NodeID]string{}
	for _, n := range append([]NodeRecord{e.introduced}, e.directory.Nodes...) {
		if n.Address != "" {
			addresses[n.Node] = n.Address
		}
	}
	maps.Copy(addresses, e.survivorAddresses())
	maps.Copy(addresses, e.options.Peers)
	delete(addresses, e.self.Node)
	for _, node := range slices.Sorted(maps.Keys(addresses)) {
		e.link(node)
	}
	e.options.Network.SetPeers(addresses)
}

// Node reports whether a node is up, and the Info that it last gave to this node
// or else to the directory.
func (e *Engine) Node(node raft.NodeID) (info []byte, up bool) {
	if node == e.self.Node {
		return e.options.Info, true
	}
	if l := e.findLink(node); l != nil {
		info, up = l.info, l.up
	}
	if len(info) == 0 {
		record, _ := e.directory.Node(node)
		info = record.Info
	}
	return info, up
}

// ping makes sure that a packet leaves in this turn.
func (l *link) ping() {
	if e := l.engine; !l.out.open {
		l.sent++
		openedAt, rounds := e.store.Rounds()
		l.out.begin(header{
			cluster: e.founding.Cluster, fromDisk: e.self.Disk, toDisk: l.disk,
			run: e.run, seq: l.sent, openedAt: openedAt, rounds: rounds, distrusted: l.distrusted,
			wantsHello: l.wantsHello, fullness: e.fullness, unixMilli: e.UnixMilli(),
			version: e.Version(), tight: e.Room() < 0, leaving: e.leaving, stopping: e.handover != nil,
			copiers: e.copies.copiers, writing: e.takesWrites(),
			era: e.founding.Era, branch: e.founding.Branch, blank: e.isBlank(), meeting: e.founding.Reunion != nil,
			delayMilli: uint32(e.delay().Milliseconds()),
		})
	}
}

// beginItem adds the start of an item to the next packet, and returns that packet.
func (l *link) beginItem(kind itemKind, group raft.GroupID) *outbox {
	if l.out.full() {
		l.emit()
	}
	l.ping()
	l.out.fields = wire.AppendInt(append(l.out.fields, byte(kind)), group)
	return &l.out
}

// send adds an item. Bulk follows what body appends.
func (l *link) send(kind itemKind, group raft.GroupID, body func([]byte) []byte, bulk []byte) {
	out := l.beginItem(kind, group)
	out.fields = body(out.fields)
	out.addBulk(bulk)
}

func (l *link) sendBytes(kind itemKind, group raft.GroupID, content []byte) {
	l.send(kind, group, func(b []byte) []byte { return wire.AppendInt(b, len(content)) }, content)
}

func (l *link) sendMessage(group raft.GroupID, m raft.Message) {
	out := l.beginItem(itemRaft, group)
	out.fields = raft.AppendMessageHeader(out.fields, m)
	out.addEntries(m.Entries)
}

func (l *link) emit() {
	if l.out.open {
		packet := l.out.seal()
		l.engine.options.Network.Send(l.node, packet)
		clear(packet)
	}
}

func (l *link) beat() {
	if l.up && l.engine.now-l.heard > l.silenceLimit() {
		l.lose()
	}
	l.noteUnheard()
	l.ping()
	l.checkClock()
	l.engine.sayIfEmpty(l)
	l.engine.introduceLeader(l)
}

func (l *link) member() raft.Member { return raft.Member{Node: l.node, Disk: l.disk} }

// tellReplicas keeps the promise on which quiet groups rely.
func (l *link) tellReplicas(tell func(*raft.Raft, raft.NodeID)) {
	onNode := func(m raft.Member) bool { return m.Node == l.node }
	for _, r := range l.engine.ordered {
		config := r.raft.Config()
		if r.err == nil && (onNode(r.raft.Leader()) || slices.ContainsFunc(config.Voters, onNode) ||
			slices.ContainsFunc(config.Outgoing, onNode) || slices.ContainsFunc(config.Learners, onNode)) {
			tell(r.raft, l.node)
			r.Touch()
		}
	}
}

func (l *link) lose() {
	if l.up {
		l.noteLost()
		l.awaitReturn()
		l.up, l.founders, l.engine.changed = false, nil, true
		l.tellReplicas((*raft.Raft).PeerLost)
	}
}

// PeerLost reports that a connection to or from a node was closed or refused.
func (e *Engine) PeerLost(node raft.NodeID) {
	if l := e.findLink(node); l != nil {
		l.lose()
	}
}

// PeerConnected reports that packets can be sent to a node again.
func (e *Engine) PeerConnected(node raft.NodeID) {
	if e.err == nil {
		l := e.link(node)
		l.helloAfter = 0
		l.beat()
		l.tellReplicas((*raft.Raft).PeerUp)
		e.changed = true
	}
}

// admit brings the link up to date with a packet's header, and reports whether
// the packet is newer than the last.
func (l *link) admit(h header) bool {
	e := l.engine
	if (h.run == l.run && h.seq <= l.received) || l.rolledBack(h) {
		return false
	}
	missed := h.run != l.run || h.seq != l.received+1
	if h.run != l.run {
		l.lose()
	}
	if !l.up {
		l.noteBack(h)
	}
	if h.run != l.run {
		l.emit() // what is queued was meant for the disk before
		l.run, l.disk, l.helloAfter = h.run, h.fromDisk, 0
		e.forgetLeaders(l.node)
	}
	l.heard, l.delay, l.unread = e.now, time.Duration(h.delayMilli)*time.Millisecond, 0
	l.received, l.rounds, l.hasData = h.seq, h.rounds, h.cluster != 0 && !h.blank
	l.unixMilli, l.tight, l.leaving, l.stopping = h.unixMilli, h.tight, h.leaving, h.stopping
	l.copies.copiers, l.copies.writing = h.copiers, h.writing
	if l.fullness != h.fullness {
		l.fullness = h.fullness
		e.onFullnessChanged()
	}
	if missed {
		l.wantsHello = true
		l.ping()
		l.tellReplicas(func(r *raft.Raft, _ raft.NodeID) { r.Wake() })
	}
	if !l.up {
		l.up, l.upSince, e.changed = true, e.now, true
		l.tellReplicas((*raft.Raft).PeerUp)
	}
	return true
}

// warn logs a peer's lasting fault now and then.
func (l *link) warn(message string, args ...any) {
	if e := l.engine; e.now >= l.warnAfter {
		l.warnAfter = e.now + time.Minute
		e.logger.Warn(message, append([]any{"peer", l.node}, args...)...)
	}
}

// resumeCongested gives a turn to the replica that has waited longest for a
// peer whose window has room, and reports whether there was one.
func (e *Engine) resumeCongested() bool {
	for _, l := range e.links {
		if l.resumed = nil; len(l.congested) > 0 && l.inFlight < e.limits.WindowBytes {
			r := l.congested[0]
			l.resumed, l.congested[0], l.congested = r, nil, l.congested[1:]
			r.waitsFor = slices.DeleteFunc(r.waitsFor, func(node raft.NodeID) bool { return node == l.node })
			r.Touch()
			return true
		}
	}
	return false
}
