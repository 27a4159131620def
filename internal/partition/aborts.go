package partition

import (
	"slices"
	"sort"

	"github.com/quorlog/quorlog/internal/batch"
	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/store"
	"github.com/quorlog/quorlog/internal/wire"
)

// aborts is the root of a tree of the aborted transactions, whose other nodes are in the log.
//
// Level 0 lists the latest transactions, in the order of their markers. When a level
// is long, the leader appends it as a page, for which one item of the next level
// then stands. So memory grows with the logarithm of their number, as does the cost
// of finding those of a fetch. A page comes after all that it describes, so
// whatever trims it has first removed their records.
type aborts [][]abort

// An abort spans the offsets from a transaction's first batch to its marker, or all that a page's items span.
type abort struct {
	first, last Offset
	// id is the producer's at level 0, and above that the index of the page.
	id int64
}

// An Aborted is a transaction whose records a consumer must pass over, from First to its marker at Last.
type Aborted struct {
	ProducerID  int64
	First, Last Offset
}

func (a *aborts) add(level int, item abort) {
	for len(*a) <= level {
		*a = append(*a, nil)
	}
	(*a)[level] = append((*a)[level], item)
}

// endingFrom returns the items that end at offset or later.
func endingFrom(items []abort, offset Offset) []abort {
	return items[sort.Search(len(items), func(i int) bool { return items[i].last >= offset }):]
}

// dropBefore never changes an item in place, so a shallow copy of the root stays as it was.
func (a aborts) dropBefore(level int, offset Offset) {
	a[level] = append([]abort(nil), endingFrom(a[level], offset)...)
}

func (a *aborts) trim(start Offset) {
	for level := range *a {
		a.dropBefore(level, start)
	}
	for n := len(*a); n > 0 && len((*a)[n-1]) == 0; n-- {
		*a = (*a)[:n-1]
	}
}

// A page is an entry that holds the oldest items of a level.
type page struct {
	level int
	items []abort
}

func (g page) encode() []byte {
	return appendAborts(wire.AppendInt([]byte{typePage}, g.level), g.items)
}

func pageIn(entry raft.Entry) (page, error) {
	r := wire.NewReader(entry.Payload())
	kind := wire.Int[uint8](r)
	g := page{level: int(wire.Int[uint8](r)), items: readAborts(r)}
	if kind != typePage || len(g.items) == 0 {
		r.Fail()
	}
	return g, r.End("a page of aborted transactions")
}

// applyPage does nothing if all the page's items have been trimmed since it was written.
func (a *aborts) applyPage(g page, index raft.Index) {
	whole := abort{first: g.items[0].first, last: g.items[len(g.items)-1].last, id: int64(index)}
	if g.level >= len(*a) || len((*a)[g.level]) == 0 || (*a)[g.level][0].last > whole.last {
		return
	}
	for _, item := range g.items {
		whole.first = min(whole.first, item.first)
	}
	a.dropBefore(g.level, whole.last+1)
	a.add(g.level+1, whole)
}

// turnPage has a leader append a level that has grown long, one at a time.
func (p *Partition) turnPage() {
	o := p.overlay
	for level, items := range p.aborts {
		if len(items) >= p.limits.PageItems && !o.paging {
			if o.paging = p.replica.AppendOrder(page{level: level, items: items}.encode()) == nil; o.paging {
				p.replica.Await(engine.OutcomeFunc(func(error) { o.paging = false }))
			}
		}
	}
}

// AbortedIn calls done, perhaps at once, with the aborted transactions that a consumer
// must know of to read some stable batches that Fetch gave. After an error, see Fetch.
func (p *Partition) AbortedIn(batches [][]byte, done func([]Aborted, error)) {
	first := slices.IndexFunc(batches, func(b []byte) bool { return inTransaction(b) })
	switch {
	case first < 0:
		done(nil, nil)
	case Offset(batch.Batch(batches[first]).LastOffset()) < p.start.offset: // its fate has been forgotten since it was read
		done(nil, store.ErrTrimmed)
	default:
		from, last := batch.Batch(batches[first]).LastOffset(), batch.Batch(batches[len(batches)-1]).LastOffset()
		p.aborts.find(p.replica, Offset(from), Offset(last), done)
	}
}

func inTransaction(b batch.Batch) bool { return b.Transactional() && !b.Control() }

// find calls done with the transactions that overlap the offsets from through last, in the order of their markers.
func (a aborts) find(replica *engine.Replica, from, last Offset, done func([]Aborted, error)) {
	s := &abortSearch{replica: replica, from: from, last: last, done: done}
	for level, items := range a {
		s.push(page{level: level, items: items})
	}
	s.run()
}

type abortSearch struct {
	replica    *engine.Replica
	from, last Offset
	// stack holds what is still to be looked at, the oldest on top.
	stack []page
	found []Aborted
	done  func([]Aborted, error)
}

func (s *abortSearch) push(g page) {
	if g.items = endingFrom(g.items, s.from); len(g.items) > 0 {
		s.stack = append(s.stack, g)
	}
}

func (s *abortSearch) run() {
	for len(s.stack) > 0 {
		top := &s.stack[len(s.stack)-1]
		level, item := top.level, top.items[0]
		if top.items = top.items[1:]; len(top.items) == 0 {
			s.stack = s.stack[:len(s.stack)-1]
		}
		switch {
		case item.first > s.last:
		case level == 0:
			s.found = append(s.found, Aborted{ProducerID: item.id, First: item.first, Last: item.last})
		default:
			s.descend(raft.Index(item.id))
			return
		}
	}
	s.done(s.found, nil)
}

func (s *abortSearch) descend(index raft.Index) {
	s.replica.Read(index, index, 1, func(entries raft.Entries, err error) {
		var g page
		if err == nil {
			g, err = pageIn(entries.First())
		}
		if err != nil {
			s.done(nil, err)
			return
		}
		s.push(g)
		s.run()
	})
}

func appendAborts(b []byte, items []abort) []byte {
	return wire.AppendList(b, items, func(b []byte, item abort) []byte {
		return wire.AppendInt(wire.AppendInt(wire.AppendInt(b, item.first), item.last-item.first), item.id)
	})
}

func readAborts(r *wire.Reader) []abort {
	return wire.List(r, func(r *wire.Reader) abort {
		first := wire.Int[Offset](r)
		return abort{first: first, last: first + wire.Int[Offset](r), id: wire.Int[int64](r)}
	})
}
