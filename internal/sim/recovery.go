package sim

import (
	"maps"
	"slices"
	"time"

	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/raft"
)

// Recover stops every node, empties all disks but the survivors', and does on
// each survivor what an operator would. It returns their reports. From then on
// the invariants demand all that the most recent surviving log of a group holds.
// They do not allow for the loss of keyed or idempotent batches, or of commands.
func (w *World) Recover(survivors ...raft.NodeID) map[raft.NodeID][]engine.Casualty {
	for _, n := range w.nodes {
		if n.Kill(); !slices.Contains(survivors, n.ID) {
			n.Wipe()
		}
	}
	reports, newest := map[raft.NodeID][]engine.Casualty{}, map[raft.GroupID]raft.Outline{}
	for _, id := range survivors {
		n := w.Node(id)
		n.offline = true
		n.Start()
		w.RunFor(100 * time.Millisecond)
		w.Await("a replay", time.Minute, n.Engine().Replayed)
		for _, watched := range n.process.watched {
			r := watched.replica
			log, best := r.Raft().Log(), newest[r.ID()]
			if r.LatestSnapshot().Index <= log.Last && best.End().Before(log.End()) {
				newest[r.ID()] = log.Clone()
			}
		}
		n.Do(func(e *engine.Engine) {
			e.Recover(survivors, false, func(casualties []engine.Casualty, err error) {
				if err != nil {
					w.violate("a node restarts", "node %d cannot be recovered: %v", id, err)
				}
				reports[id], n.offline = casualties, false
			})
		})
		w.Await("a recovery", time.Minute, func() bool { return !n.offline })
		n.Kill()
	}
	for id, h := range w.groups {
		h.forgetAllBut(newest[id])
	}
	return reports
}

// forgetAllBut forgets the committed entries that a log lacks.
func (h *history) forgetAllBut(log raft.Outline) {
	kept := min(h.newest.Index, log.Last)
	for kept > log.Base.Index && h.committed[kept-1] != log.TermAt(kept) {
		kept--
	}
	h.committed, h.newest, h.shrinkable = h.committed[:kept], raft.Position{Index: kept}, true
	if kept > 0 {
		h.newest.Term = h.committed[kept-1]
	}
	h.acknowledged, h.records.lastIndex = min(h.acknowledged, kept), min(h.records.lastIndex, kept)
	maps.DeleteFunc(h.states, func(index raft.Index, _ uint32) bool { return index > kept })
	h.records.batches = slices.DeleteFunc(h.records.batches, func(b committedBatch) bool { return b.index > kept })
	h.removals.orders = slices.DeleteFunc(h.removals.orders, func(o committedOrder) bool { return o.index > kept })
}
