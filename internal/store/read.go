package store

import (
	"slices"

	"github.com/quorlog/quorlog/internal/raft"
)

// maxCachedIndexes bounds the closed segments whose spans stay in memory.
const maxCachedIndexes = 256

// Read passes done a verified prefix of the durable entries from from to
// through: those that fit in maxBytes, and the first whatever its size. The
// prefix may end early, at the end of a term or a file, or before damage. If the
// log changes meanwhile, the entries are the ones that it held when Read was called.
func (s *Store) Read(id raft.GroupID, from, through raft.Index, maxBytes int, done func(raft.Entries, error)) {
	s.ReadOnLoan(nil, id, from, through, maxBytes, done)
}

// ReadOnLoan is Read whose entries may last only until loan, unless that is nil, is repaid.
func (s *Store) ReadOnLoan(loan *Loan, id raft.GroupID, from, through raft.Index, maxBytes int, done func(raft.Entries, error)) {
	answer := func(entries raft.Entries, err error) { s.run(func() {}, func() { done(entries, err) }) }
	g := s.groups[id]
	switch {
	case s.err != nil:
		answer(nil, s.err)
		return
	case g != nil && from <= g.stored.Log.Base.Index:
		answer(nil, ErrTrimmed)
		return
	case g == nil || from > min(through, g.durableThrough):
		answer(nil, ErrPastEnd)
		return
	}
	at, damaged := g.log.locate(Span{from, g.durableThrough}), g.nextDamage(from)
	through = min(through, at.Through, damaged.From-1)
	switch {
	case damaged.From <= from:
		damage := &DamageError{File: "journal", Problem: problemKnown, Group: id, From: damaged.From, Through: damaged.Through}
		if at.segment != nil {
			damage.File = fileID{id, at.segment.file, segmentFile}.String()
		}
		answer(nil, damage)
	case at.segment == nil:
		answer(g.log.tail.read(from, through, maxBytes), nil)
	default:
		s.readSegment(loan, g, at, through, maxBytes, done)
	}
}

func (s *Store) readSegment(loan *Loan, g *group, at place, through raft.Index, maxBytes int, done func(raft.Entries, error)) {
	read := g.planRead(at)
	read.through, read.maxBytes, read.loan = min(through, read.limit), maxBytes, loan
	var (
		entries raft.Entries
		err     error
	)
	s.pin(read.id)
	s.run(func() { entries, err = read.run(s.disk) }, func() {
		s.unpin(read.id)
		s.cacheIndex(at.segment, read.segment.spans)
		s.noteBadEntries(g, read)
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
