package store

import (
	"cmp"
	"errors"
	"slices"

	"github.com/quorlog/quorlog/internal/raft"
)

const (
	defaultScrubBytesPerTick = 384 << 10
	defaultScrubPauseTicks   = 24 * 60 * 60 * 10
	firstScrubTicks          = 50
	// Small files cost more than their bytes, so a tick takes only so many steps.
	maxScrubStepsPerTick = 8
)

// A scrub reads all that is stored, a step at a time, to find damage while there
// are still good copies. A pass takes the identity, the journal, and then each
// group's snapshot and entries.
type scrub struct {
	bytesPerTick, pauseTicks int

	ticksLeft int // before the next pass; zero during one
	credit    int // the bytes that may be read before the next tick
	busy      bool

	// What is left of this pass:
	journal  journalCheck
	groups   []raft.GroupID
	group    *group
	snapshot snapshotCheck
	entries  Span
}

// A snapshotCheck is the part of a snapshot that is left to read.
type snapshotCheck struct {
	raft.Snapshot
	offset     int64
	wasDamaged bool
}

func newScrub(options Options) scrub {
	pause := max(1, cmp.Or(options.ScrubPauseTicks, defaultScrubPauseTicks))
	return scrub{
		bytesPerTick: cmp.Or(options.ScrubBytesPerTick, defaultScrubBytesPerTick),
		pauseTicks:   pause, ticksLeft: min(pause, firstScrubTicks),
	}
}

func (s *Store) tickScrub() {
	c := &s.scrub
	if c.bytesPerTick < 0 {
		return
	}
	c.credit = min(c.credit, 0) + c.bytesPerTick
	if c.ticksLeft > 0 {
		if c.ticksLeft--; c.ticksLeft > 0 {
			return
		}
		s.keepIdentity()
		c.journal, c.groups = s.journal.settled, s.Groups()
		// A file that is open goes on working after someone has removed it.
		s.scrubStep(func(int) int { s.disk.closeFiles(); return 0 }, func() {})
	}
	s.advanceScrub()
}

// advanceScrub starts the next step that has anything to read.
func (s *Store) advanceScrub() {
	for c := &s.scrub; !c.busy && c.credit > 0 && c.ticksLeft == 0 && s.err == nil; {
		switch g := c.group; {
		case c.journal.offset < c.journal.end && c.journal.generation == s.journal.generation:
			s.scrubJournal()
		case g != nil && !g.deleted && c.snapshot.File != 0 && c.snapshot.File == g.stored.Snapshot.File:
			s.scrubSnapshot(g)
		case g != nil && !g.deleted && c.entries.From <= min(c.entries.Through, g.durableThrough):
			s.scrubEntries(g)
		case len(c.groups) > 0:
			if c.group, c.groups = s.groups[c.groups[0]], c.groups[1:]; c.group != nil {
				c.snapshot = snapshotCheck{Snapshot: c.group.stored.Snapshot, wasDamaged: c.group.damage.Snapshot}
				c.entries = Span{1, c.group.durableThrough}
			}
		default:
			c.group, c.groups, c.ticksLeft = nil, nil, c.pauseTicks
		}
	}
}

// scrubStep runs work, which is told about how many bytes to read and returns how many it did.
func (s *Store) scrubStep(work func(maxBytes int) int, done func()) {
	c, bytes := &s.scrub, 0
	maxBytes := min(c.credit, transferBytes)
	c.busy = true
	s.run(func() { bytes = work(maxBytes) }, func() {
		c.busy, c.credit = false, c.credit-max(bytes, c.bytesPerTick/maxScrubStepsPerTick, 1)
		done()
		s.advanceScrub()
	})
}

// scrubJournal checks some rounds. All that they say is in memory too, so a checkpoint repairs them.
func (s *Store) scrubJournal() {
	j, check := &s.journal, s.scrub.journal
	var err error
	s.scrubStep(func(maxBytes int) int {
		start := check.offset
		err = j.checkRounds(&check, int64(maxBytes))
		return int(check.offset - start)
	}, func() {
		if s.scrub.journal = check; err == nil {
			return
		}
		s.scrub.journal = journalCheck{}
		if problemOf(err) != "" && check.generation == j.generation {
			j.spoiled, s.staged.wanted = true, true
		}
	})
}

func (s *Store) scrubSnapshot(g *group) {
	check, reader := &s.scrub.snapshot, s.OpenSnapshot(g.id)
	offset := check.offset
	var (
		n   int
		err error
	)
	s.scrubStep(func(maxBytes int) int {
		reader.aheadBlocks = max(1, int64(maxBytes/blockBytes))
		n, err = reader.ReadAt(make([]byte, min(reader.aheadBlocks*blockContentBytes, reader.snapshot.Bytes-offset)), offset)
		return n
	}, func() {
		reader.Close()
		if check.offset += int64(n); err == nil && check.offset < check.Bytes {
			return
		}
		if err == nil && check.wasDamaged && !g.deleted && g.stored.Snapshot.File == check.File {
			g.damage.Snapshot = false
			s.saveDamage(g)
		}
		*check = snapshotCheck{}
	})
}

// scrubEntries checks entries even if they count as damaged. A read that failed
// once, or a file that was put back, must not lose a group its only copy.
func (s *Store) scrubEntries(g *group) {
	left := &s.scrub.entries
	if left.From <= g.stored.Log.Base.Index {
		left.From = g.stored.Log.Base.Index + 1
		return
	}
	at := g.log.locate(Span{left.From, min(left.Through, g.durableThrough)})
	if at.segment == nil {
		left.From = at.Through + 1
		return
	}
	read, known := g.planRead(at), g.damage.Entries
	if read.segment.closed() {
		read.segment.spans = nil // the index on the disk is checked too
	}
	var err error
	s.pin(read.id)
	s.scrubStep(func(maxBytes int) (bytes int) {
		read.maxBytes = maxBytes
		bytes, err = read.check(s.disk)
		return bytes
	}, func() {
		s.unpin(read.id)
		if _, damaged := errors.AsType[*DamageError](err); err != nil && !damaged {
			left.From = at.Through + 1
			return
		}
		left.From = read.checked + 1
		if len(known) > 0 && !g.deleted && g.cuts == read.cuts && slices.Equal(known, g.damage.Entries) {
			s.noteSoundEntries(g, read)
		}
		s.noteBadEntries(g, read)
	})
}

func (s *Store) noteSoundEntries(g *group, r *segmentRead) {
	sound, before := []Span{{r.from, r.checked}}, g.damage.Entries
	for _, bad := range r.bad {
		sound = withoutSpan(sound, bad)
	}
	for _, sp := range sound {
		g.damage.Entries = withoutSpan(g.damage.Entries, sp)
	}
	if !slices.Equal(before, g.damage.Entries) {
		s.saveDamage(g)
	}
}
