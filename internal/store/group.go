package store

import (
	"math"

	"github.com/quorlog/quorlog/internal/raft"
)

type group struct {
	id     raft.GroupID
	stored raft.Stored // with every staged write applied
	log    layout      // as of the latest round, which may be in flight
	// durableThrough ends the entries that are durable and that no later write has replaced.
	durableThrough raft.Index
	damage         Damage // with every staged write applied; its spans are replaced, never changed
	cuts           int    // counts the writes that replaced entries, and so outdate a read or repair in flight

	dirty  bool // it is in Store.dirty
	staged change

	ripe      bool // it is in Store.fills.ripe
	writing   bool // pieces are on their way to its segments
	repairing bool
	recycles  bool
	deleted   bool
}

// A change sums up what a group was asked since its last round. A round is
// atomic, so the steps in between need not be told apart.
type change struct {
	keep     raft.Index // the old log stands up to here
	entries  runs       // the caller's own bytes
	filled   []segment  // pieces that became durable in the background
	patches  []segment  // repairs that became durable
	outline  bool       // the outline changed by more than its last index
	snapshot bool
}

// stage applies w to the group's state, and adds it to the staged change.
func (g *group) stage(w raft.Write) (bytes int) {
	log, c := &g.stored.Log, &g.staged
	if w.Snapshot != nil && w.Snapshot.File != g.stored.Snapshot.File {
		g.damage.Snapshot = false
	}
	g.stored.Apply(raft.Write{Hard: w.Hard, Snapshot: w.Snapshot, Reset: w.Reset})
	c.snapshot = c.snapshot || w.Snapshot != nil
	if w.Reset != nil {
		g.cut(0)
	}
	changes := len(log.Terms) + len(log.Configs)
	for _, entries := range w.Entries {
		if len(entries) == 0 {
			continue
		}
		first := entries.First().Index()
		if first <= log.Last {
			g.cut(first - 1)
		}
		log.Append(entries)
		c.entries.add(run{first: first, last: log.Last, entries: entries})
		bytes += len(entries)
	}
	c.outline = c.outline || len(log.Terms)+len(log.Configs) != changes || w.Trim > log.Base.Index
	if log.Trim(w.Trim); w.Trim > 0 {
		g.damage.Entries = withoutSpan(g.damage.Entries, Span{0, log.Base.Index})
	}
	return bytes
}

func (g *group) cut(last raft.Index) {
	g.staged.entries.cut(last)
	g.staged.keep, g.staged.outline = min(g.staged.keep, last), true
	g.durableThrough, g.cuts = min(g.durableThrough, last), g.cuts+1
	g.damage.Entries = withoutSpan(g.damage.Entries, Span{last + 1, math.MaxUint64})
}

func (g *group) appendSegmentIDs(ids []fileID, segments []*segment) []fileID {
	for _, seg := range segments {
		ids = append(ids, fileID{g.id, seg.file, segmentFile})
	}
	return ids
}

func (g *group) appendSnapshotID(ids []fileID) []fileID {
	if g.stored.Snapshot.File == 0 {
		return ids
	}
	return append(ids, fileID{g.id, g.stored.Snapshot.File, snapshotFile})
}
