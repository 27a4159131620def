package partition

import (
	"cmp"

	"github.com/quorlog/quorlog/internal/batch"
	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/store"
)

// A bookmark says that the batch at offset is the first at or after index.
type bookmark struct {
	offset Offset
	index  raft.Index
}

// bookmarks remember where the latest reads ended, which is where the next
// ones start. Any other read searches the log, so the memory that a partition
// needs does not grow with what it retains.
type bookmarks struct {
	marks []bookmark
	next  int
}

const maxBookmarks = 64

func (b *bookmarks) find(offset Offset) (raft.Index, bool) {
	for _, mark := range b.marks {
		if mark.offset == offset {
			return mark.index, true
		}
	}
	return 0, false
}

func (b *bookmarks) add(mark bookmark) {
	if _, known := b.find(mark.offset); known {
		return
	}
	if len(b.marks) < maxBookmarks {
		b.marks = append(b.marks, mark)
		return
	}
	b.marks[b.next], b.next = mark, (b.next+1)%maxBookmarks
}

// A Wanted says which batches to fetch.
type Wanted struct {
	// The first batch is the first that reaches Offset, which must be between Start and End.
	Offset Offset
	// The batches fit in MaxBytes, though if AtLeastOne is set the first need not.
	MaxBytes   int
	AtLeastOne bool
	// Stable stops them at the last stable offset.
	Stable bool
	// Loan, if set, may hold the batches, which then last only until it is repaid.
	Loan *store.Loan
}

// Fetch calls done, perhaps at once, with committed batches. Compaction leaves gaps in
// and between them. After an error other than damage, the client should ask again.
func (p *Partition) Fetch(w Wanted, done func([][]byte, error)) {
	offset, limit := w.Offset, cut{offset: p.end, index: p.replica.Applied()}
	if w.Stable && len(p.open) > 0 {
		limit = p.open[0]
	}
	if offset == limit.offset {
		p.bookmarks.add(bookmark{offset: offset, index: limit.index + 1})
	}
	if offset >= limit.offset || (w.MaxBytes < batch.HeaderBytes && !w.AtLeastOne) {
		done(nil, nil)
		return
	}
	f := &fetch{partition: p, offset: offset, through: limit.index, room: w.MaxBytes, atLeastOne: w.AtLeastOne, loan: w.Loan, done: done}
	if offset >= p.tombstonesBefore {
		f.locate()
		return
	}
	// A replica that was away may still hold a value whose tombstone is due to
	// go. Whoever read the one from it could then miss the other.
	p.whenCurrent(func(err error) {
		if err == nil && p.cleaned.clean.offset < p.tombstonesBefore {
			err = ErrBehind
		}
		if err != nil {
			done(nil, err)
		} else {
			f.locate()
		}
	})
}

func (f *fetch) locate() {
	p := f.partition
	if !p.whole() {
		f.done(nil, ErrBehind)
		return
	}
	if index, known := p.bookmarks.find(f.offset); known {
		f.readFrom(index)
		return
	}
	p.search(func(_ raft.Entry, e batchEntry) (reached, exact bool) {
		reached = e.end() > f.offset
		return reached, reached && Offset(e.batch().BaseOffset()) <= f.offset
	}, func(_, found raft.Entry, err error) {
		if found == nil {
			f.done(nil, cmp.Or(err, store.ErrTrimmed))
		} else {
			f.readFrom(found.Index())
		}
	})
}

type fetch struct {
	partition  *Partition
	offset     Offset
	through    raft.Index
	room       int
	atLeastOne bool
	loan       *store.Loan
	batches    [][]byte
	next       bookmark
	done       func([][]byte, error)
}

func (f *fetch) readFrom(index raft.Index) {
	p, r := f.partition, f.partition.replica
	if f.offset < p.start.offset { // it was deleted during the search
		f.done(nil, store.ErrTrimmed)
		return
	}
	for f.next.index = max(index, p.start.index+1); f.next.index > p.clean.index && f.next.index <= f.through && r.Err() == nil; {
		entries := r.Raft().Cached(f.next.index, f.through, max(f.room, 0))
		if entries == nil {
			break
		}
		if !f.take(entries) {
			f.finish()
			return
		}
	}
	if f.next.index > f.through || len(f.batches) > 0 {
		f.finish()
		return
	}
	p.readOnLoan(f.loan, f.next.index, f.through, max(f.room, 0), func(entries raft.Entries, err error) {
		switch {
		case err != nil:
			f.done(nil, err)
		case f.take(entries):
			f.readFrom(f.next.index)
		default:
			f.finish()
		}
	})
}

// take reports whether there was room for all of entries.
func (f *fetch) take(entries raft.Entries) bool {
	for entry := range entries.All() {
		if e := batchIn(entry); e != nil {
			b := e.batch()
			if len(b) > f.room && (len(f.batches) > 0 || !f.atLeastOne) {
				return false
			}
			f.batches, f.room, f.next.offset = append(f.batches, b), f.room-len(b), Offset(b.LastOffset())+1
		}
		f.next.index = entry.Index() + 1
	}
	return true
}

func (f *fetch) finish() {
	if len(f.batches) > 0 {
		f.partition.bookmarks.add(f.next)
	}
	f.done(f.batches, nil)
}
