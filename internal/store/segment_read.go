package store

import (
	"errors"
	"io"
	"slices"
	"sort"
	"syscall"

	"github.com/quorlog/quorlog/internal/raft"
)

// A segmentRead is a job that reads entries of one term from one segment.
type segmentRead struct {
	id            fileID
	segment       segment
	cuts          int // of the group, when the read was planned
	term          raft.Term
	from, through raft.Index
	limit         raft.Index // the last entry of the term that the segment is known to hold
	maxBytes      int

	// What it found, if it looked for damage:
	checked raft.Index // the last entry that it judged
	bad     []Span
	problem string
}

// A transfer is the bytes of some spans. There are too few if the file is cut short or unreadable.
type transfer struct {
	spans []span // from the first one fetched to the segment's end
	count int
	bytes []byte
}

func (t transfer) span(i int) []byte {
	return within(t.bytes, int64(t.spans[i].offset-t.spans[0].offset), int64(t.spans[i].bytes))
}

func (g *group) planRead(at place) *segmentRead {
	terms, limit := g.stored.Log.Terms, at.Through
	if next := sort.Search(len(terms), func(i int) bool { return terms[i].Index > at.From }); next < len(terms) {
		limit = min(limit, terms[next].Index-1)
	}
	return &segmentRead{
		id: fileID{g.id, at.segment.file, segmentFile}, segment: *at.segment, cuts: g.cuts,
		term: g.stored.Log.TermAt(at.From), from: at.From, through: limit, limit: limit,
	}
}

// run returns the sound entries at r.from. If there are none, it finds out what is bad.
func (r *segmentRead) run(d *disk) (entries raft.Entries, err error) {
	t, err := r.fetch(d)
	// The wanted entries of each span move up to close the padding before it.
	for i := range t.count {
		held := r.held(t, i)
		sound, next := r.verify(t.span(i), t.spans[i].first, Span{held.From, min(held.Through, r.through)})
		if i == 0 {
			entries = sound
		} else {
			entries = append(entries, sound...)
		}
		if next <= held.Through {
			break
		}
	}
	if len(entries) == 0 {
		if err = r.judge(t, err); err == nil { // the entry is there, but out of its order
			r.bad = []Span{{r.from, r.from}}
			err = r.damage()
		}
		return nil, err
	}
	if entries = entries.Through(r.through, r.maxBytes); len(entries) < len(t.bytes)/2 {
		entries = slices.Clone(entries)
	}
	return entries, nil
}

// check only looks for damage, and returns the bytes that it read.
func (r *segmentRead) check(d *disk) (bytes int, err error) {
	t, err := r.fetch(d)
	return len(t.bytes), r.judge(t, err)
}

func (r *segmentRead) fetch(d *disk) (t transfer, err error) {
	if r.segment.spans == nil {
		if r.segment.spans, err = d.readIndex(r.id, r.segment); err != nil {
			return t, err
		}
	}
	t.spans = r.segment.spans[spanAt(r.segment.spans, r.from):]
	for t.count = r.spansToRead(t.spans, d.sector); ; t.count = 1 {
		t.bytes, err = d.read(r.id, int64(t.spans[0].offset), t.spans[t.count-1].end())
		if t.count == 1 || !errors.Is(err, syscall.EIO) { // else the bad sector may be in a later span
			return t, err
		}
	}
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

// held returns the entries, from r.from to r.limit, that a span of t should hold.
func (r *segmentRead) held(t transfer, i int) Span {
	held := Span{max(r.from, t.spans[i].first), r.limit}
	if i+1 < len(t.spans) {
		held.Through = min(held.Through, t.spans[i+1].first-1)
	}
	return held
}

// verify returns the sound entries at the front of wanted, in a span that starts at
// first, and the index that follows them. Checking the term catches a lost write
// that left sound entries of a dead log in their place.
func (r *segmentRead) verify(b []byte, first raft.Index, wanted Span) (sound raft.Entries, next raft.Index) {
	for run := range soundRuns(b, first-1) {
		if sound = run.From(wanted.From); len(sound) > 0 {
			break
		}
	}
	end, next := 0, wanted.From
	for entry := range sound.All() {
		if next > wanted.Through || entry.Position() != (raft.Position{Term: r.term, Index: next}) {
			break
		}
		end, next = end+len(entry), next+1
	}
	return sound[:end], next
}

// judge lists what is bad in a transfer that ended with err, and returns the error to report, if any.
func (r *segmentRead) judge(t transfer, err error) error {
	if r.problem = problemChecksum; err != nil {
		if r.problem = problemOf(err); r.problem == "" {
			return err
		}
	}
	if t.count == 0 || r.problem == problemMissing {
		r.checked, r.bad = r.limit, []Span{{r.segment.first, r.segment.last}}
		return r.damage()
	}
	r.checked = r.held(t, t.count-1).Through
	r.bad = []Span{{r.from, r.checked}}
	if errors.Is(err, io.EOF) {
		r.bad[0].Through = r.segment.last
	}
	for i := range t.count {
		held := r.held(t, i)
		for entries := range soundRuns(t.span(i), t.spans[i].first-1) {
			for _, sound := range selectRuns(entries, func(at raft.Position) bool {
				return at.Term == r.term && held.From <= at.Index && at.Index <= held.Through
			}) {
				r.bad = withoutSpan(r.bad, Span{sound.first, sound.last})
			}
		}
	}
	if len(r.bad) == 0 {
		return nil
	}
	return r.damage()
}

func (r *segmentRead) damage() *DamageError {
	return &DamageError{File: r.id.String(), Problem: r.problem, Group: r.id.group, From: r.bad[0].From, Through: r.bad[0].Through}
}
