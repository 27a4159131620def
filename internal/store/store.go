package store

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/quorlog/quorlog/internal/raft"
)

// A Store is one node's data directory.
type Store struct {
	options                 Options
	segmentBytes, bulkBytes int

	identity identityFile
	disk     *disk
	journal  journal
	founding []byte
	groups   map[raft.GroupID]*group
	lastFile uint64

	staged       batch
	round        round
	inFlight     bool // round is being written
	durable      raft.WriteSeq
	roundsAtOpen uint64

	tailBytes            int // of all groups
	fills                fills
	garbage              garbage
	indexed              []*segment // closed segments whose spans are cached, oldest first
	space                space
	strain               strain
	scrub                scrub
	aside, checkingAside bool
	ticks                uint64
	jobs                 int
	err                  error // why the store stopped
}

var errClosed = errors.New("the store is closed")

// Disk returns the id that the directory drew when it was first used, or last renewed.
func (s *Store) Disk() raft.DiskID { return s.identity.disk }

// Rounds returns how many rounds had ever become durable when Open began, and how many
// have now. The count never falls, unless the directory is put back from an older copy.
func (s *Store) Rounds() (atOpen, durable uint64) { return s.roundsAtOpen, s.journal.durableRound }

// Founding returns the last record that SaveFounding made durable, or nil.
func (s *Store) Founding() []byte { return slices.Clone(s.founding) }

// SaveFounding replaces the founding record atomically, and calls done once that is durable.
func (s *Store) SaveFounding(record []byte, done func()) {
	s.staged.founding = append([]byte{}, record...)
	s.afterRound(func(err error) {
		if err == nil {
			done()
		}
	})
}

// Groups returns the groups in order, tombstones included.
func (s *Store) Groups() []raft.GroupID { return slices.Sorted(maps.Keys(s.groups)) }

// Stored returns a copy of a group's state, with every staged write applied.
func (s *Store) Stored(id raft.GroupID) (raft.Stored, bool) {
	g := s.groups[id]
	if g == nil {
		return raft.Stored{}, false
	}
	stored := g.stored
	stored.Log = g.stored.Log.Clone()
	return stored, true
}

// LogBytes returns the space that a group's entries take, staged ones aside.
func (s *Store) LogBytes(id raft.GroupID) (bytes int64) {
	g := s.groups[id]
	if g == nil {
		return 0
	}
	for _, seg := range g.log.segments {
		bytes += cmp.Or(seg.indexAt, seg.bytes)
	}
	return bytes + int64(g.log.tail.bytes)
}

// Write stages w, creating the group if it is new. A crash keeps a prefix of
// the node's writes, each of them whole.
func (s *Store) Write(id raft.GroupID, w raft.Write) raft.WriteSeq {
	g := s.group(id)
	if w.Snapshot != nil && w.Snapshot.File != g.stored.Snapshot.File {
		s.staged.garbage = g.appendSnapshotID(s.staged.garbage)
	}
	s.markDirty(g)
	s.staged.bytes += g.stage(w)
	s.staged.seq++
	return s.staged.seq
}

// Delete stages the removal of all that the store knows of a group.
func (s *Store) Delete(id raft.GroupID) raft.WriteSeq {
	if g := s.groups[id]; g != nil {
		delete(s.groups, id)
		g.deleted, s.tailBytes = true, s.tailBytes-g.log.tail.bytes
		s.staged.deleted, s.staged.garbage = append(s.staged.deleted, g), g.appendSnapshotID(s.staged.garbage)
	}
	s.staged.seq++
	return s.staged.seq
}

// Backlog returns the bytes of the entries that are staged and not yet durable.
func (s *Store) Backlog() int { return s.staged.bytes + s.round.bytes }

// Idle reports that no job is in flight, and that nothing is staged, or the store has stopped or is waiting for space.
func (s *Store) Idle() bool {
	return s.jobs == 0 && (s.err != nil || !s.hasStaged() || s.inFlight || (s.fills.resting && s.tailsOverflow()))
}

// Close seals the journal and releases the directory. It blocks, and drops
// staged writes. No job may be in flight.
func (s *Store) Close() error {
	if errors.Is(s.err, errClosed) {
		return nil
	}
	var err error
	if s.err == nil && !s.inFlight && !s.journal.sealed {
		if err = runNow(s.journal.appendRound(nil, manifest{}, nil, false)); errors.Is(err, ErrDiskFull) {
			err = nil // no write depends on the seal
		}
	}
	s.err = errClosed
	s.journal.close()
	return s.describe(cmp.Or(err, s.disk.close()))
}

func (s *Store) group(id raft.GroupID) *group {
	g := s.groups[id]
	if g == nil {
		g = &group{id: id}
		s.groups[id] = g
	}
	return g
}

func (s *Store) markDirty(g *group) {
	if !g.dirty {
		g.dirty, s.staged.dirty = true, append(s.staged.dirty, g)
	}
}

func (s *Store) newFileNumber() uint64 {
	s.lastFile++
	return s.lastFile
}

func byID(a, b *group) int { return cmp.Compare(a.id, b.id) }

func (s *Store) describe(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("data directory %s: %w", s.options.FS, err)
}
