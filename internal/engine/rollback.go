package engine

import (
	"github.com/quorlog/quorlog/internal/event"
	"github.com/quorlog/quorlog/internal/raft"
)

// A disk that was put back from an older copy, or whose very last write was
// damaged, looks sound to its own node. But its peers have seen its count of
// rounds go higher. They ignore that run of the node and tell it so, and it
// takes a new disk id: it is then a newcomer, and joins each group as a learner.

// rolledBack reports whether a packet is from a run that began with less than
// the same disk had before. So is a late packet from an earlier run, which is
// as well dropped.
func (l *link) rolledBack(h header) bool {
	if h.run == l.run || h.fromDisk != l.disk || h.openedAt >= l.rounds {
		return false
	}
	if l.distrusted != h.run {
		l.distrusted = h.run
		l.emit()
		l.ping()
	}
	return true
}

func (e *Engine) renew(witness raft.NodeID) {
	if e.renewing {
		return
	}
	e.renewing = true
	e.note(event.Event{Kind: event.RolledBack, Peer: witness})
	e.logger.Warn("this disk has lost writes that it had synced, perhaps by being put back from an older copy; the node rejoins as a new member",
		"witness", witness)
	e.store.Renew(func() {
		for _, l := range e.links {
			l.emit()
		}
		e.self.Disk, e.run, e.renewing = e.store.Disk(), e.rand.Uint64()|1, false
		e.directory.registering, e.changed = false, true
		for _, r := range e.ordered {
			if r.err == nil {
				r.raft.Rename(e.self)
				r.Touch()
			}
		}
		for _, l := range e.links {
			l.wantsHello = true
		}
	})
}
