package store

import (
	"errors"

	"github.com/quorlog/quorlog/internal/raft"
)

var errRepairing = errors.New("the group is being repaired already")

// Repair puts back damaged entries from a verified copy, and later calls done.
// It ignores entries that are not damaged, and those whose term is not the
// log's, so only Damage tells what is left. A group takes one repair at a time.
// After ErrDiskFull, the repair may be tried again.
//
// The entries go to a patch: a small segment that overrides whatever else holds
// them. It is durable before the journal names it, and nothing is overwritten.
func (s *Store) Repair(id raft.GroupID, entries raft.Entries, done func(error)) {
	g, err := s.groups[id], s.err
	var pieces []piece
	switch {
	case g == nil || err != nil:
	case g.repairing:
		err = errRepairing
	default:
		pieces = s.planPatches(g, entries)
	}
	if len(pieces) == 0 {
		s.run(func() {}, func() { done(err) })
		return
	}
	g.repairing = true
	cuts, finish := g.cuts, func(err error) {
		g.repairing = false
		done(err)
	}
	s.tryAll(s.disk.appendPieceJobs(nil, pieces, 1), func(starved []job) {
		err := s.err
		if err == nil && len(starved) > 0 {
			err = s.describe(ErrDiskFull)
		}
		if err != nil || g.deleted || g.cuts != cuts {
			for _, p := range pieces {
				s.discard(p.id)
			}
			finish(err)
			return
		}
		s.placePatches(g, pieces)
		s.afterRound(finish)
	})
}

func (s *Store) planPatches(g *group, entries raft.Entries) (pieces []piece) {
	for _, r := range selectRuns(entries, func(at raft.Position) bool {
		return g.nextDamage(at.Index).From <= at.Index && g.stored.Log.Holds(at)
	}) {
		pieces = append(pieces, s.planPieces(g.id, segment{}, []run{r}, s.segmentBytes)...)
		if p := &pieces[len(pieces)-1]; !p.closed() {
			p.close(nil, s.disk.sector)
		}
	}
	return pieces
}

// placePatches puts written patches to use, and stages the news of them.
func (s *Store) placePatches(g *group, pieces []piece) {
	for _, p := range pieces {
		p.spans = nil
		g.log.patches, g.staged.patches = append(g.log.patches, new(p.segment)), append(g.staged.patches, p.segment)
		g.damage.Entries = withoutSpan(g.damage.Entries, Span{p.first, p.last})
	}
	s.space.written += pieceBytes(pieces)
	s.saveDamage(g)
}
