package store

import (
	"iter"
	"math"
	"slices"
	"sort"

	"github.com/quorlog/quorlog/internal/raft"
)

// A Span is the entries from From up to and including Through.
type Span struct {
	From, Through raft.Index
}

// Damage is what the store should hold of a group, and is known to have lost.
type Damage struct {
	// Entries are sorted, disjoint and inside the log.
	Entries  []Span
	Snapshot bool
}

// Damage returns what a group has lost, with every staged write applied. It shrinks as
// that is trimmed, replaced or repaired, and if the scrub finds it sound after all.
func (s *Store) Damage(id raft.GroupID) Damage {
	g := s.groups[id]
	if g == nil {
		return Damage{}
	}
	return Damage{Entries: slices.Clone(g.damage.Entries), Snapshot: g.damage.Snapshot}
}

// withSpan returns a sorted, disjoint list with added in it. Like withoutSpan, it leaves list as it was.
func withSpan(list []Span, added Span) []Span {
	start := spanReaching(list, added.From-1)
	end := sort.Search(len(list), func(i int) bool { return list[i].From > added.Through+1 })
	if start < end {
		added = Span{min(added.From, list[start].From), max(added.Through, list[end-1].Through)}
	}
	return slices.Concat(list[:start], []Span{added}, list[end:])
}

func withoutSpan(list []Span, removed Span) (rest []Span) {
	for _, sp := range list {
		if sp.From < removed.From {
			rest = append(rest, Span{sp.From, min(sp.Through, removed.From-1)})
		}
		if sp.Through > removed.Through {
			rest = append(rest, Span{max(sp.From, removed.Through+1), sp.Through})
		}
	}
	return rest
}

// spanReaching returns the place of the first span that reaches index.
func spanReaching(list []Span, index raft.Index) int {
	return sort.Search(len(list), func(i int) bool { return list[i].Through >= index })
}

// nextDamage returns the first damaged span that reaches index, or one beyond every log.
func (g *group) nextDamage(index raft.Index) Span {
	if i := spanReaching(g.damage.Entries, index); i < len(g.damage.Entries) {
		return g.damage.Entries[i]
	}
	return Span{math.MaxUint64, math.MaxUint64}
}

// noteBadEntries records what a finished read found, where the file that it read still holds the log.
func (s *Store) noteBadEntries(g *group, r *segmentRead) {
	if g.deleted || g.cuts != r.cuts || s.err != nil {
		return
	}
	before := g.damage.Entries
	for _, bad := range r.bad {
		for at := range g.log.places(Span{max(bad.From, g.stored.Log.Base.Index+1), min(bad.Through, g.durableThrough)}) {
			if at.segment != nil && at.segment.file == r.id.number {
				g.damage.Entries = withSpan(g.damage.Entries, at.Span)
			}
		}
	}
	if !slices.Equal(before, g.damage.Entries) {
		s.saveDamage(g)
		s.options.Damaged(g.id, r.damage())
	}
}

// noteBadSnapshot records that a file is damaged, if it still is its group's snapshot.
func (s *Store) noteBadSnapshot(id fileID, cause *DamageError) {
	g := s.groups[id.group]
	if g == nil || g.stored.Snapshot.File != id.number || g.damage.Snapshot || s.err != nil {
		return
	}
	g.damage.Snapshot = true
	s.saveDamage(g)
	s.options.Damaged(g.id, cause)
}

// saveDamage has the next Flush or Tick write down the damage of g.
func (s *Store) saveDamage(g *group) {
	s.markDirty(g)
	s.staged.wanted = true
}

// soundRuns yields the runs of sound entries in b, which follows the entry at
// previous, if that is known. It steps over a bad entry only if its length leads
// to its successor. Searching further could take a user's payload for an entry.
func soundRuns(b []byte, previous raft.Index) iter.Seq[raft.Entries] {
	return func(yield func(raft.Entries) bool) {
		for len(b) >= raft.EntryHeaderBytes {
			sound, _ := raft.Verify(b)
			if bad := raft.Entry(b); len(sound) == 0 {
				b = within(b, int64(bad.Size()), math.MaxInt64)
				if sound, _ = raft.Verify(b); len(sound) == 0 {
					return
				}
				if next := sound.First().Index(); next != bad.Index()+1 && next != previous+2 {
					return
				}
			}
			if b = b[len(sound):]; !yield(sound) || len(b) == 0 {
				return
			}
			previous = sound.Last().Index()
		}
	}
}

// selectRuns returns the entries that are wanted, without copying them.
func selectRuns(entries raft.Entries, wanted func(raft.Position) bool) (selected []run) {
	start, end := 0, 0
	for entry := range entries.All() {
		if end += len(entry); !wanted(entry.Position()) {
			start = end
			continue
		}
		if start == end-len(entry) {
			selected = append(selected, run{first: entry.Index()})
		}
		r := &selected[len(selected)-1]
		r.last, r.entries = entry.Index(), entries[start:end]
	}
	return selected
}
