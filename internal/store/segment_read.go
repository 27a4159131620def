package store

import (
	"bytes"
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
	loan          *Loan // may be nil

	// What it found, if it looked for damage:
	checked raft.Index // the last entry that it judged
	bad     []Span
	problem string
}

// A transfer is the bytes of some spans, which are only lent. There are too few if the file is cut short or unreadable.
type transfer struct {
	spans []span // from the first one fetched to the segment's end
	count int
	bytes []byte
	err   error
	// onLoan says that the bytes last until the read's loan is repaid.
	onLoan bool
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
	err = r.fetch(d, func(t transfer) error {
		if entries = r.soundEntries(t); len(entries) > 0 {
			return nil
		}
		if err := r.judge(t); err != nil {
			return err
		}
		r.bad = []Span{{r.from, r.from}} // the entry is there, but out of its order
		return r.damage()
	})
	return entries, r.unlessNewer(d, err)
}

// unlessNewer withdraws the damage that a read has found in a file of a later version.
func (r *segmentRead) unlessNewer(d *disk, found error) error {
	if len(r.bad) > 0 {
		if err := d.checkSegmentVersion(r.id); err != nil {
			r.bad = nil
			return err
		}
	}
	return found
}

// soundEntries returns the wanted entries of t, without the padding between its spans.
func (r *segmentRead) soundEntries(t transfer) raft.Entries {
	parts, room := make([][]byte, 0, t.count), r.maxBytes
	for i := range t.count {
		held := r.held(t, i)
		sound, next := r.verify(t.span(i), t.spans[i].first, Span{held.From, min(held.Through, r.through)})
		taken := sound.Through(r.through, room)
		if i > 0 && len(taken) > room {
			break
		}
		if parts, room = append(parts, taken), room-len(taken); len(taken) < len(sound) || next <= held.Through {
			break
		}
	}
	if t.onLoan {
		return closeUp(t.bytes, parts)
	}
	return bytes.Join(parts, nil) // unlike make, does not clear the memory first
}

// closeUp joins parts of b, which are in order, in b itself. Parts that are in their place already are not moved.
func closeUp(b []byte, parts [][]byte) []byte {
	joined := b[:0]
	for _, part := range parts {
		joined = append(joined, part...)
	}
	return slices.Clip(joined)
}

// check only looks for damage, and returns the bytes that it read.
func (r *segmentRead) check(d *disk) (read int, err error) {
	err = r.fetch(d, func(t transfer) error {
		read = len(t.bytes)
		return r.judge(t)
	})
	return read, r.unlessNewer(d, err)
}

// fetch calls use once.
func (r *segmentRead) fetch(d *disk, use func(transfer) error) (err error) {
	if r.segment.spans == nil {
		if r.segment.spans, err = d.readIndex(r.id, r.segment); err != nil {
			return use(transfer{err: err})
		}
	}
	spans := r.segment.spans[spanAt(r.segment.spans, r.from):]
	return r.fetchSpans(d, spans, r.spansToRead(spans, d.sector), use)
}

func (r *segmentRead) fetchSpans(d *disk, spans []span, count int, use func(transfer) error) error {
	start, end := int64(spans[0].offset), spans[count-1].end()
	onLoan := r.loan.covers(d.sector.roundUp(end) - d.sector.roundDown(start))
	take := func(b []byte, err error) error {
		if count > 1 && errors.Is(err, syscall.EIO) { // the bad sector may be in a later span
			return r.fetchSpans(d, spans, 1, use)
		}
		return use(transfer{spans: spans, count: count, bytes: b, err: err, onLoan: onLoan})
	}
	if onLoan {
		return take(r.loan.read(d, r.id, start, end))
	}
	return d.view(r.id, start, end, take)
}

// spansToRead returns how many of spans one transfer should fetch.
func (r *segmentRead) spansToRead(spans []span, sector sectorSize) int {
	n, total, limit := 1, int(spans[0].bytes), sector.roundDown(int64(spans[0].offset))+transferBytes
	for ; n < len(spans) && spans[n].first <= r.through; n++ {
		total += int(spans[n].bytes)
		if total > r.maxBytes || spans[n].end() > limit || int64(spans[n].offset) > sector.roundUp(spans[n-1].end()) {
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

// judge lists what is bad in a transfer, and returns the error to report, if any.
func (r *segmentRead) judge(t transfer) error {
	if r.problem = problemChecksum; t.err != nil {
		if r.problem = problemOf(t.err); r.problem == "" {
			return t.err
		}
	}
	if t.count == 0 || r.problem == problemMissing {
		r.checked, r.bad = r.limit, []Span{{r.segment.first, r.segment.last}}
		return r.damage()
	}
	r.checked = r.held(t, t.count-1).Through
	r.bad = []Span{{r.from, r.checked}}
	if errors.Is(t.err, io.EOF) {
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
