package store

import (
	"slices"
	"sort"

	"github.com/quorlog/quorlog/internal/raft"
)

// A layout says where a group's entries are: in segments, and after those in
// the tail, which is in memory and in the journal. It changes only between
// rounds, by the steps that recovery repeats.
type layout struct {
	segments []*segment // only the last may be open
	tail     runs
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
		return nil
	}
	if start == len(l.segments) {
		l.shrinks++
	}
	emptied = slices.Concat(l.segments[:start], l.segments[end:])
	l.segments = slices.Clone(l.segments[start:end])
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

// firstGap returns the first entries after base, up to last, that are nowhere.
func (l *layout) firstGap(base, last raft.Index) (from, through raft.Index, found bool) {
	held := make([]run, 0, len(l.segments)+len(l.tail.list))
	for _, seg := range l.segments {
		held = append(held, run{first: seg.first, last: seg.last})
	}
	for _, r := range append(held, l.tail.list...) {
		if r.first > base+1 {
			return base + 1, r.first - 1, true
		}
		base = r.last
	}
	return base + 1, last, base < last
}
