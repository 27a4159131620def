package store

import (
	"cmp"
	"slices"

	"github.com/quorlog/quorlog/internal/raft"
)

const (
	// A tail is ripe, and worth a write of its own, at a size between these.
	minRipeBytes, maxRipeBytes = 32 << 10, 256 << 10
	// One wave of fills covers at most so many groups, in so many jobs.
	maxFillGroups = 256
	maxFillJobs   = 8
)

// A fill copies a group's tail to its segments in the background. No write
// waits for it, and the journal hears of it only once it is durable.
type fill struct {
	group   *group
	shrinks int // of the layout, when the fill was planned
	pieces  []piece
}

type fills struct {
	ripe    []*group // their tails are large
	wave    []fill
	written bool // the wave has ended, and waits for the round in flight to end
	starved bool // the latest wave ran out of space, and is void
	resting bool // so the next one waits for a Tick
}

func (s *Store) noteTail(g *group) {
	if !g.ripe && s.isRipe(g) {
		g.ripe, s.fills.ripe = true, append(s.fills.ripe, g)
	}
}

// isRipe asks for less toward the end of a generation, to leave the checkpoint little to copy.
func (s *Store) isRipe(g *group) bool {
	j := &s.journal
	return int64(g.log.tail.bytes) >= min(max(j.room()/32, minRipeBytes), maxRipeBytes, j.fileBytes/8)
}

// tailBudget returns the bytes that all tails together should stay under. It
// shrinks toward the end of a generation, because the next checkpoint must copy
// them. It never reaches zero, so groups with next to nothing get no file.
func (s *Store) tailBudget() int {
	j := &s.journal
	return int(min(j.fileBytes/4, j.fileBytes/32+max(0, j.room())/2))
}

// tailsOverflow reports that fills are so far behind that rounds must wait for them.
func (s *Store) tailsOverflow() bool { return int64(s.tailBytes) > s.journal.fileBytes/2 }

// startFills starts a wave if one is due. It runs only right after a round was built, or with none in flight.
func (s *Store) startFills() {
	if len(s.fills.wave) > 0 || s.fills.resting {
		return
	}
	var pieces []piece
	left := s.tailBytes - int(pieceBytes(s.round.pieces))
	plan := func(g *group) {
		if g.writing || g.deleted || g.log.tail.bytes == 0 || len(s.fills.wave) == maxFillGroups {
			return
		}
		f := fill{group: g, shrinks: g.log.shrinks, pieces: s.planTail(g)}
		for _, p := range f.pieces {
			s.pin(p.id)
		}
		g.writing, left = true, left-g.log.tail.bytes
		s.fills.wave, pieces = append(s.fills.wave, f), append(pieces, f.pieces...)
	}
	// Tails that grow together ripen together, and would hold up the rounds if they were filled together.
	for len(s.fills.ripe) > 0 && len(s.fills.wave) == 0 {
		g := s.fills.ripe[0]
		s.fills.ripe[0], s.fills.ripe, g.ripe = nil, s.fills.ripe[1:], false
		if s.isRipe(g) {
			plan(g)
		}
	}
	if budget := s.tailBudget(); left > budget {
		for _, tail := range s.tailsBySize() {
			if plan(tail.group); left <= budget*3/4 || len(s.fills.wave) == maxFillGroups {
				break
			}
		}
	}
	if len(pieces) == 0 {
		s.fills.starved = false
		return
	}
	// A starved wave is planned afresh. If it waited, it would pin the very files that a trim means to free.
	s.tryAll(s.disk.appendPieceJobs(nil, pieces, maxFillJobs), func(starved []job) {
		if s.err != nil {
			return
		}
		s.fills.written, s.fills.starved, s.fills.resting = true, len(starved) > 0, len(starved) > 0
		if !s.inFlight {
			s.placeFills()
		}
	})
}

// A tailSize holds its own sort keys, since fetching them from thousands of groups costs more than the sort.
type tailSize struct {
	bytes int
	id    raft.GroupID
	group *group
}

// tailsBySize returns the tails that hold anything, the largest first.
func (s *Store) tailsBySize() []tailSize {
	tails := make([]tailSize, 0, len(s.groups))
	for id, g := range s.groups {
		if g.log.tail.bytes > 0 {
			tails = append(tails, tailSize{bytes: g.log.tail.bytes, id: id, group: g})
		}
	}
	slices.SortFunc(tails, func(a, b tailSize) int { return cmp.Or(b.bytes-a.bytes, cmp.Compare(a.id, b.id)) })
	return tails
}

// placeFills adds a written wave to the layouts, except where the log has shrunk under it.
func (s *Store) placeFills() {
	if !s.fills.written {
		return
	}
	for _, f := range s.fills.wave {
		g := f.group
		g.writing = false
		if s.fills.starved {
			s.noteTail(g)
		} else {
			s.space.written += pieceBytes(f.pieces)
		}
		for _, p := range f.pieces {
			if !s.fills.starved && !g.deleted && g.log.shrinks == f.shrinks {
				s.place(g, p.segment)
				s.markDirty(g)
				g.staged.filled = append(g.staged.filled, p.segment)
			} else if p.start == 0 {
				s.discard(p.id)
			}
			if s.fills.starved && p.spare != (fileID{}) {
				s.discard(p.spare) // it may still have its old name
			}
			s.unpin(p.id)
		}
	}
	s.fills.wave, s.fills.written = emptied(s.fills.wave), false
}
