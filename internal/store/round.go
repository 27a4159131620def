package store

import (
	"maps"
	"slices"

	"github.com/quorlog/quorlog/internal/raft"
)

// maxRoundJobs bounds the segments that a round writes at the same time.
const maxRoundJobs = 16

// A round makes everything that was staged durable, all or nothing.
type round struct {
	batch
	checkpoint bool
	growth     int64 // what it adds to the files
	groups     []*group
	records    []record // one for each of groups
	entries    [][]byte // for the journal
	pieces     []piece  // for the segments
}

// A batch is what was staged between two rounds, apart from each group's change.
type batch struct {
	seq      raft.WriteSeq
	bytes    int
	dirty    []*group
	deleted  []*group
	garbage  []fileID // to be removed once the batch is durable
	founding []byte
	wanted   bool // it needs a round, even without a write
	waiters  []func(error)
}

// Flush starts a round, if anything is staged and no round is in flight.
func (s *Store) Flush() { s.advance(s.hasStaged()) }

// Tick does the upkeep of the store, and is due every 100 ms. An empty
// round seals the last one, so that damage to it cannot pass for a torn write.
func (s *Store) Tick() {
	if s.err != nil {
		return
	}
	s.ticks++
	s.strain.tick(s.Backlog())
	s.tickSpace()
	s.advance(s.hasStaged() || len(s.staged.dirty) > 0 || !s.journal.sealed || s.idleShortfall() > 0)
	s.tickSpares()
	s.tickScrub()
	s.tickAside()
}

// afterRound calls done once all that is staged is durable, or the store has stopped.
func (s *Store) afterRound(done func(error)) {
	s.staged.wanted, s.staged.waiters = true, append(s.staged.waiters, done)
	s.Flush()
}

func (s *Store) hasStaged() bool { return s.staged.seq > s.durable || s.staged.wanted }

func (s *Store) advance(roundWanted bool) {
	if s.space.low = s.spaceIsLow(); s.inFlight || s.err != nil {
		return
	}
	s.journal.fitTo(len(s.groups))
	if roundWanted && !s.tailsOverflow() {
		s.inFlight, s.journal.cramped = true, s.Full()
		s.runAll(s.buildRound(s.journal.checkpointDue()), s.finishRound)
	}
	s.startFills()
}

// buildRound turns what is staged into s.round, and returns the jobs that write it.
func (s *Store) buildRound(checkpoint bool) []job {
	r := &s.round
	spare := r.dirty[:0]
	r.batch, r.checkpoint = s.staged, checkpoint
	s.staged = batch{seq: r.seq, dirty: spare}

	m := manifest{founding: r.founding}
	for _, g := range r.deleted {
		m.deleted = append(m.deleted, g.id)
		r.garbage = g.appendSegmentIDs(r.garbage, g.log.files())
	}
	groups := r.dirty
	if checkpoint {
		groups = slices.SortedFunc(maps.Values(s.groups), byID)
		if m.founding == nil {
			m.founding = s.founding
		}
	}
	for _, g := range groups {
		if !g.deleted {
			r.groups, r.records = append(r.groups, g), append(r.records, s.buildRecord(g))
		}
	}
	m.records = r.records
	before, retiring := s.journal.bytes(), s.journal.retireOld
	jobs := s.journal.appendRound(nil, m, r.entries, checkpoint)
	// Only an empty round does it, so that no write waits for the zeros of its own round.
	if short := s.idleShortfall(); short > 0 && s.journal.sealed && !retiring {
		jobs = append(jobs, s.journal.growIdle(short))
	}
	r.growth = s.journal.bytes() - before + pieceBytes(r.pieces)
	return s.disk.appendPieceJobs(jobs, r.pieces, maxRoundJobs)
}

func (s *Store) idleShortfall() int64 {
	const recordBytes = 512 // a generous guess, for both copies
	return s.journal.idleShortfall(int64(s.tailBytes + recordBytes*len(s.groups)))
}

// buildRecord moves the staged change of g into its layout and into the round.
func (s *Store) buildRecord(g *group) record {
	r, c, log := &s.round, &g.staged, &g.stored.Log
	rec := record{group: g.id, hard: g.stored.Hard, last: log.Last, filled: c.filled, keep: c.keep}
	if c.snapshot || r.checkpoint {
		rec.snapshot = &g.stored.Snapshot
	}
	if c.outline || r.checkpoint {
		rec.outline = log
	}

	s.tailBytes -= g.log.tail.bytes
	r.garbage = g.appendSegmentIDs(r.garbage, g.log.retain(log.Base.Index, c.keep))
	c.entries.trim(log.Base.Index)
	journaled := &c.entries
	if r.checkpoint {
		rec.filled, c.patches = copySegments(g.log.segments), copySegments(g.log.patches)
		rec.keep, journaled = log.Last, &g.log.tail
	}
	if len(g.damage.Entries)+len(c.patches) > 0 || g.damage.Snapshot {
		rec.harm = &harm{g.damage, c.patches}
	}
	large := c.entries.bytes >= s.bulkBytes
	if large && !g.writing {
		rec.pieces = s.addBulk(g)
	} else {
		for _, added := range c.entries.list {
			g.log.tail.addCopy(added)
		}
		before := len(r.entries)
		r.entries = journaled.appendParts(r.entries)
		rec.entryBytes, rec.entrySum = int64(journaled.bytes), checksum(r.entries[before:]...)
		// A group that writes in bulk takes its tail along next time. A fill
		// would be in its way, and send that append through the journal too.
		if !large {
			s.noteTail(g)
		}
	}
	s.tailBytes += g.log.tail.bytes

	g.dirty, *c = false, change{keep: log.Last, entries: runs{list: emptied(c.entries.list)}}
	return rec
}

func copySegments(segments []*segment) (copies []segment) {
	for _, seg := range segments {
		copies = append(copies, *seg)
	}
	return copies
}

// addBulk sends the staged entries of g straight to its segments, behind its tail.
func (s *Store) addBulk(g *group) []piece {
	for _, added := range g.staged.entries.list {
		g.log.tail.add(added)
	}
	pieces := s.planTail(g)
	g.writing, s.round.pieces = true, append(s.round.pieces, pieces...)
	return pieces
}

func (s *Store) finishRound() {
	done := s.settleRound()
	s.inFlight = false
	s.placeFills()
	s.discard(done.garbage...)
	if done.seq > s.durable {
		s.durable = done.seq
		s.options.Durable(done.seq)
	}
	for _, waiter := range done.waiters {
		waiter(nil)
	}
	if s.staged.wanted {
		s.Flush()
	}
}

// settleRound takes note that s.round is durable, and clears it for the next.
func (s *Store) settleRound() batch {
	r := &s.round
	for i, g := range r.groups {
		for _, p := range r.records[i].pieces {
			s.place(g, p.segment)
			g.writing = false
		}
		g.durableThrough = g.staged.keep
	}
	if r.founding != nil {
		s.founding = r.founding
	}
	s.journal.settle()
	s.space.written += r.growth
	s.strain.written += r.bytes
	done := r.batch
	*r = round{
		batch:  batch{dirty: emptied(r.dirty)},
		groups: emptied(r.groups), records: emptied(r.records), entries: emptied(r.entries), pieces: emptied(r.pieces),
	}
	return done
}

func (s *Store) place(g *group, added segment) {
	before := g.log.tail.bytes
	g.log.place(added)
	if !g.deleted {
		s.tailBytes -= before - g.log.tail.bytes
	}
}

// emptied returns list without its items, for reuse.
func emptied[T any](list []T) []T {
	clear(list)
	return list[:0]
}
