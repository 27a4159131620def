package store

import (
	"fmt"
	"slices"

	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/store/vfs"
)

// recover rebuilds the state from the journal. It then starts a new generation
// in the other file, so no later round ever lies among the remains of a torn one.
func (s *Store) recover(names []string) error {
	scans, err := s.journal.scanFiles()
	if err != nil {
		return err
	}
	rounds, err := s.findRounds(scans)
	if err != nil {
		return err
	}
	for _, r := range rounds {
		s.replay(r)
	}
	orphans := s.audit(names)
	s.roundsAtOpen = s.journal.round
	// After a kill, what was just read may be in the page cache only. It must
	// be durable before the checkpoint overwrites the generation behind it.
	return runNow([]job{
		s.journal.files[s.journal.generation%2].Sync,
		s.disk.dir.Sync,
		func() error { return s.disk.remove(orphans...) }, // the checkpoint may need their space
		s.checkpointNow,
	})
}

// findRounds returns the rounds to replay. Only the newest round of which there
// is any trace can be torn; each one before it was synced, and must be there.
func (s *Store) findRounds(scans [2]scan) (rounds []foundRound, err error) {
	j := &s.journal
	newest := newestHeader(scans)
	// If the newest round is a torn checkpoint, the generation before it still stands.
	for _, generation := range []uint64{newest.generation, newest.generation - 1} {
		if rounds, err = j.rounds(scans[generation%2], generation); err != nil {
			return nil, err
		}
		if n := len(rounds) - 1; n >= 0 && rounds[n].round >= newest.round {
			if whole, err := s.confirm(rounds[n]); err != nil {
				return nil, err
			} else if !whole {
				rounds = rounds[:n]
			}
		}
		if n := len(rounds) - 1; n >= 0 && rounds[n].round+1 >= newest.round {
			j.generation, j.round = generation, rounds[n].round
			return rounds, nil
		}
		if newest.retired || newest.start > 0 {
			break
		}
	}
	return nil, &DamageError{
		File:    journalNames[newest.generation%2],
		Problem: fmt.Sprintf("both copies of a synced record are lost, after %d sound ones", len(rounds)),
	}
}

// confirm reports whether all of a round's entries arrived, and syncs those that went to segments.
func (s *Store) confirm(r foundRound) (whole bool, err error) {
	if !r.entriesSound() {
		return false, nil
	}
	for _, rec := range r.records {
		for _, p := range rec.pieces {
			id := fileID{rec.group, p.file, segmentFile}
			b, err := s.disk.read(id, p.start, p.bytes)
			if isAbsent(err) || (err == nil && !p.arrived(b)) {
				return false, nil
			}
			if err == nil {
				err = s.disk.with(id, s.disk.dir.Open, vfs.File.Sync)
			}
			if err != nil {
				return false, err
			}
		}
	}
	return true, nil
}

// replay applies a round. Damaged entries leave a gap in their tail, which
// matters only if no later round trims them or moves them to a segment.
func (s *Store) replay(r foundRound) {
	if r.founding != nil {
		s.founding = r.founding
	}
	for _, id := range r.deleted {
		delete(s.groups, id)
	}
	for rec, b := range r.eachRecord {
		g := s.group(rec.group)
		g.stored.Hard, g.damage = rec.hard, Damage{}
		if rec.snapshot != nil {
			g.stored.Snapshot = *rec.snapshot
		}
		if rec.outline != nil {
			g.stored.Log = *rec.outline
		}
		g.stored.Log.Last, g.staged.keep = rec.last, rec.last
		if rec.harm != nil {
			g.damage = rec.harm.damage
			for _, patch := range rec.harm.patches {
				g.log.patches = append(g.log.patches, &patch)
			}
		}
		for _, filled := range rec.filled {
			g.log.place(filled)
		}
		g.log.retain(g.stored.Log.Base.Index, rec.keep)
		for _, p := range rec.pieces {
			g.log.place(p.segment)
		}
		for entries := range soundRuns(b, 0) {
			// A lost write can leave sound entries of an earlier generation here.
			after := max(g.stored.Log.Base.Index, g.log.end())
			for _, r := range selectRuns(entries, func(at raft.Position) bool { return at.Index > after && g.stored.Log.Holds(at) }) {
				g.log.tail.addCopy(r)
			}
		}
	}
}

// audit records as damage the entries and files that are not there, and returns the files that nothing needs.
func (s *Store) audit(names []string) (orphans []fileID) {
	unclaimed := map[fileID]bool{}
	for _, name := range names {
		if id, ok := parseFileID(name); ok {
			unclaimed[id], orphans, s.lastFile = true, append(orphans, id), max(s.lastFile, id.number)
		}
	}
	for _, g := range s.groups {
		s.tailBytes += g.log.tail.bytes
		for at := range g.log.places(Span{g.stored.Log.Base.Index + 1, g.stored.Log.Last}) {
			if at.nowhere || (at.segment != nil && !unclaimed[fileID{g.id, at.segment.file, segmentFile}]) {
				g.damage.Entries = withSpan(g.damage.Entries, at.Span)
			}
		}
		for _, file := range g.appendSnapshotID(g.appendSegmentIDs(nil, g.log.files())) {
			g.damage.Snapshot = g.damage.Snapshot || (file.kind == snapshotFile && !unclaimed[file] && g.stored.Snapshot.Bytes > 0)
			s.lastFile = max(s.lastFile, file.number) // a lost file keeps its number
			delete(unclaimed, file)
		}
	}
	return slices.DeleteFunc(orphans, func(id fileID) bool { return !unclaimed[id] })
}
