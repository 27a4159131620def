package store

import (
	"iter"
	"slices"
	"sort"

	"github.com/quorlog/quorlog/internal/raft"
)

// A layout says where a group's entries are: in segments, and after those in
// the tail, which is in memory and in the journal. It changes only between
// rounds, by the steps that recovery repeats. Entries that were lost from the
// journal leave a gap between two segments or runs, never inside one.
type layout struct {
	segments []*segment // only the last can grow
	tail     runs
	// patches hold repaired entries, and override the rest and the patches before them.
	patches []*segment
	// shrinks counts the changes that void a fill planned before them.
	shrinks int
}

// openSegment returns the segment that the next piece extends, or zero.
func (l *layout) openSegment() segment {
	if n := len(l.segments); n > 0 && !l.segments[n-1].closed() {
		return *l.segments[n-1]
	}
	return segment{}
}

// place takes note that a piece is durable. No round or fill of the group may be in flight.
func (l *layout) place(added segment) {
	if open := l.openSegment(); open.file == added.file {
		added.first, added.spans = open.first, append(open.spans, added.spans...)
		l.segments = l.segments[:len(l.segments)-1]
	}
	if added.closed() {
		added.spans = nil
	}
	l.segments = append(l.segments, &added)
	l.tail.recycle(added.last)
}

// retain discards the entries up to base and those after last, and returns the segments that this empties.
func (l *layout) retain(base, last raft.Index) (emptied []*segment) {
	// Emptying counts too: a later reset would find nothing left to cut.
	if held := l.end(); held > last || held <= base {
		l.shrinks++
	}
	l.tail.cut(last)
	l.tail.trim(base)
	if len(l.patches) > 0 {
		emptied = l.retainPatches(base, last)
	}

	end := sort.Search(len(l.segments), func(i int) bool { return l.segments[i].first > last })
	if end > 0 && l.segments[end-1].last > last {
		seg := l.segments[end-1]
		seg.last = last
		if !seg.closed() {
			seg.spans = slices.Clip(seg.spans[:spanAt(seg.spans, last)+1]) // a read may hold the old ones
		}
	}
	start := min(l.segmentAt(base+1), end)
	if start == 0 && end == len(l.segments) {
		return emptied
	}
	if start == len(l.segments) {
		l.shrinks++
	}
	emptied = slices.Concat(emptied, l.segments[:start], l.segments[end:])
	l.segments = slices.Clone(l.segments[start:end])
	return emptied
}

func (l *layout) retainPatches(base, last raft.Index) (emptied []*segment) {
	l.patches = slices.DeleteFunc(l.patches, func(patch *segment) bool {
		if patch.last = min(patch.last, last); patch.last >= max(patch.first, base+1) {
			return false
		}
		emptied = append(emptied, patch)
		return true
	})
	return emptied
}

// end returns the last index held, or zero.
func (l *layout) end() raft.Index {
	if n := len(l.tail.list); n > 0 {
		return l.tail.list[n-1].last
	}
	if n := len(l.segments); n > 0 {
		return l.segments[n-1].last
	}
	return 0
}

// segmentAt returns the place of the first segment that reaches index.
func (l *layout) segmentAt(index raft.Index) int {
	return sort.Search(len(l.segments), func(i int) bool { return l.segments[i].last >= index })
}

// spanAt returns the place of the span that holds index.
func spanAt(spans []span, index raft.Index) int {
	return sort.Search(len(spans), func(i int) bool { return spans[i].first > index }) - 1
}

// files returns the segments and the patches.
func (l *layout) files() []*segment { return slices.Concat(l.segments, l.patches) }

// A place is a stretch of entries that are all in one segment or patch, all in the tail, or all nowhere.
type place struct {
	Span
	segment *segment
	nowhere bool
}

// locate returns the place of the first entries of wanted.
func (l *layout) locate(wanted Span) place {
	at := place{Span: wanted}
	// holds shortens at, so that it lies wholly inside or wholly outside of some entries.
	holds := func(first, last raft.Index) bool {
		if first > at.From {
			at.Through = min(at.Through, first-1)
		} else if last >= at.From {
			at.Through = min(at.Through, last)
		}
		return first <= at.From && at.From <= last
	}
	for _, patch := range slices.Backward(l.patches) {
		if holds(patch.first, patch.last) {
			at.segment = patch
			return at
		}
	}
	if i := l.segmentAt(at.From); i < len(l.segments) {
		if at.nowhere = !holds(l.segments[i].first, l.segments[i].last); !at.nowhere {
			at.segment = l.segments[i]
		}
	} else if held := l.tail.stretch(at.From); held.From > 0 {
		at.nowhere = !holds(held.From, held.Through)
	} else {
		at.nowhere = true
	}
	return at
}

// places yields the places of wanted, in order.
func (l *layout) places(wanted Span) iter.Seq[place] {
	return func(yield func(place) bool) {
		for wanted.From <= wanted.Through {
			at := l.locate(wanted)
			if wanted.From = at.Through + 1; !yield(at) {
				return
			}
		}
	}
}
