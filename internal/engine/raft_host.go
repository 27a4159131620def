package engine

import (
	"errors"
	"slices"
	"time"

	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/store"
)

// raftHost is a Replica as the protocol sees it.
type raftHost Replica

func (h *raftHost) Now() raft.Time { return h.engine.now }

func (h *raftHost) Send(m raft.Message) {
	if l := h.engine.findLink(m.To.Node); l != nil && l.disk == m.To.Disk {
		l.sendMessage(h.id, m)
		if len(m.Entries) > 0 && (*Replica)(h).copiesTo(m.To) {
			(*Replica)(h).chargeCopy(l, len(m.Entries))
		}
	}
}

func (h *raftHost) Write(w raft.Write) raft.WriteSeq { return h.engine.write((*Replica)(h), w) }

func (h *raftHost) Load(to raft.Member, from, through raft.Index, maxBytes int) {
	r := (*Replica)(h)
	// The read counts as in flight, so the peer's window bounds reads too.
	l := h.engine.link(to.Node)
	l.inFlight += maxBytes
	endCopyRead := r.beginCopyRead(to)
	r.readDisk(from, through, maxBytes, func(entries raft.Entries, err error) {
		l.inFlight -= maxBytes
		endCopyRead()
		switch {
		case r.err != nil:
		case err == nil || errors.Is(err, store.ErrTrimmed) || errors.Is(err, store.ErrPastEnd):
			r.raft.Loaded(to, entries)
			r.Touch()
		case isDamage(err): // the follower waits for the repair
			r.engine.After(r.engine.options.Timing.Heartbeat, func() {
				r.raft.Loaded(to, nil)
				r.Touch()
			})
		default:
			r.fail(err)
		}
	})
}

func (h *raftHost) SendSnapshot(to raft.Member) raft.Position { return (*Replica)(h).sendSnapshot(to) }

func (h *raftHost) Contact(m raft.Member) (heard raft.Time, up bool) {
	if l := h.engine.findLink(m.Node); l != nil && l.disk == m.Disk {
		return l.heard, l.up
	}
	return 0, false
}

func (h *raftHost) Delay(m raft.Member) time.Duration {
	e := h.engine
	if m == e.self {
		return e.delay()
	}
	if l := e.findLink(m.Node); l != nil && l.up && l.disk == m.Disk {
		return e.delay() + l.delay
	}
	return 0
}

func (h *raftHost) InFlight(node raft.NodeID, bytes int) {
	if l := h.engine.findLink(node); l != nil {
		l.inFlight += bytes
		l.copies.acknowledged[0] += max(-bytes, 0)
	}
}

func (h *raftHost) Congested(node raft.NodeID) bool {
	if node == h.engine.self.Node {
		return true // a disk that this node has replaced
	}
	l := h.engine.link(node)
	if r := (*Replica)(h); r.spares(l) || r.copyMustWait(l) {
		return true
	}
	// A group that refilled the window as its own appends were acknowledged would starve those that wait.
	if l.inFlight < h.engine.limits.WindowBytes && (len(l.congested) == 0 || l.resumed == (*Replica)(h)) {
		return false
	}
	if !slices.Contains(h.waitsFor, node) {
		h.waitsFor, l.congested = append(h.waitsFor, node), append(l.congested, (*Replica)(h))
	}
	return true
}
