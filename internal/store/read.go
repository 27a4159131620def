package store

import (
	"slices"
	"sort"

	"github.com/quorlog/quorlog/internal/raft"
)

// maxCachedIndexes bounds the closed segments whose spans stay in memory.
const maxCachedIndexes = 256

// Read passes done a verified prefix of the durable entries from from to
// through: those that fit in maxBytes, and the first whatever its size. The
// prefix may end early, at the end of a term or a file. If the log changes
// meanwhile, the entries are the ones that it held when Read was called.
func (s *Store) Read(id raft.GroupID, from, through raft.Index, maxBytes int, done func(raft.Entries, error)) {
	answer := func(entries raft.Entries, err error) { s.run(func() {}, func() { done(entries, err) }) }
	g := s.groups[id]
	switch {
	case s.err != nil:
		answer(nil, s.err)
	case g != nil && from <= g.stored.Log.Base.Index:
		answer(nil, ErrTrimmed)
	case g == nil || from > min(through, g.durableThrough):
		answer(nil, ErrPastEnd)
	case g.log.segmentAt(from) == len(g.log.segments):
		answer(g.log.tail.read(from, min(through, g.durableThrough), maxBytes), nil)
	default:
		s.readSegment(g, from, min(through, g.durableThrough), maxBytes, done)
	}
}

// A segmentRead is a job that reads entries of one term from one segment.
type segmentRead struct {
	id            fileID
	segment       segment
	term          raft.Term
	from, through raft.Index
	maxBytes      int
}

func (s *Store) readSegment(g *group, from, through raft.Index, maxBytes int, done func(raft.Entries, error)) {
	seg, terms := g.log.segments[g.log.segmentAt(from)], g.stored.Log.Terms
	if next := sort.Search(len(terms), func(i int) bool { return terms[i].Index > from }); next < len(terms) {
		through = min(through, terms[next].Index-1)
	}
	read := segmentRead{
		id: fileID{g.id, seg.file, segmentFile}, segment: *seg, term: g.stored.Log.TermAt(from),
		from: from, through: min(through, seg.last), maxBytes: maxBytes,
	}
	var (
		entries raft.Entries
		err     error
	)
	s.pin(read.id)
	s.run(func() { entries, err = read.run(s.disk) }, func() {
		s.unpin(read.id)
		s.cacheIndex(seg, read.segment.spans)
		done(entries, err)
	})
}

func (s *Store) cacheIndex(seg *segment, spans []span) {
	if seg.spans != nil || spans == nil {
		return
	}
	if len(s.indexed) == maxCachedIndexes {
		s.indexed[0].spans = nil
		s.indexed = slices.Delete(s.indexed, 0, 1)
	}
	seg.spans, s.indexed = spans, append(s.indexed, seg)
}

func (r *segmentRead) run(d *disk) (entries raft.Entries, err error) {
	damage := DamageError{File: r.id.String(), Group: r.id.group, From: r.from, Through: r.segment.last}
	if r.segment.spans == nil {
		if r.segment.spans, err = d.readIndex(r.id, r.segment); err != nil {
			return nil, asDamage(err, damage)
		}
	}
	spans := r.segment.spans[spanAt(r.segment.spans, r.from):]
	n := r.spansToRead(spans, d.sector)
	start := int64(spans[0].offset)
	b, err := d.read(r.id, start, spans[n-1].end())
	if err != nil {
		return nil, asDamage(err, damage)
	}

	// The wanted entries of each span move up to close the padding before it.
	entries = b[:0]
	for i, sp := range spans[:n] {
		first, last := max(r.from, sp.first), r.segment.last
		if i+1 < len(spans) {
			last = min(last, spans[i+1].first-1)
		}
		sound, next := r.verify(b[int64(sp.offset)-start:sp.end()-start], first, min(last, r.through))
		if i == 0 {
			entries, damage.Through = sound, last
		} else {
			entries = append(entries, sound...)
		}
		if next <= last {
			break
		}
	}
	if len(entries) == 0 {
		return nil, asDamage(errChecksum, damage)
	}
	if entries = entries.Through(r.through, r.maxBytes); len(entries) < len(b)/2 {
		entries = slices.Clone(entries)
	}
	return entries, nil
}

// spansToRead returns how many of spans one transfer should fetch.
func (r *segmentRead) spansToRead(spans []span, sector sectorSize) int {
	n, bytes := 1, int(spans[0].bytes)
	for ; n < len(spans) && spans[n].first <= r.through; n++ {
		bytes += int(spans[n].bytes)
		if bytes > r.maxBytes || int64(spans[n].offset) > sector.roundUp(spans[n-1].end()) {
			break
		}
	}
	return n
}

// verify returns the sound entries of a span from first up to last, and the
// index that follows them. Checking the term catches a lost write that left
// sound entries of a dead log in their place.
func (r *segmentRead) verify(b []byte, first, last raft.Index) (sound raft.Entries, next raft.Index) {
	sound, _ = raft.Verify(b) // what follows the damage, if any, is not returned
	sound, next = sound.From(first), first
	end := 0
	for entry := range sound.All() {
		if next > last || entry.Position() != (raft.Position{Term: r.term, Index: next}) {
			break
		}
		end, next = end+len(entry), next+1
	}
	return sound[:end], next
}
