package store

import (
	"cmp"
	"math/rand/v2"
	"slices"

	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/store/vfs"
)

// Options configures a Store. Sizes that are zero take their defaults, and may differ from one Open to the next.
type Options struct {
	FS     vfs.FS
	Runner Runner
	// Rand draws a new directory's id, and the secret that marks its records.
	// Outside a simulation it must be seeded unpredictably.
	Rand *rand.Rand
	Node raft.NodeID
	// Durable reports that every write up to this one is durable. It only rises.
	Durable func(raft.WriteSeq)
	// Failed is called once: a failed sync, or a write that fails for any
	// reason but a lack of space, stops the store for good.
	Failed func(error)
	// Damaged, if set, reports that a group's Damage has grown. What Open finds is there from the start.
	Damaged func(g raft.GroupID, cause *DamageError)
	// SetAsideIfLost says what Open does if state that no peer can give back is
	// lost: it renames the files and starts empty, under a new disk id, rather than fail.
	SetAsideIfLost bool

	// JournalBytes is the usual size of the two journal files together: 128 MiB, or an eighth of a small disk.
	// With thousands of groups they grow to four times that.
	JournalBytes int
	// TailBytes bounds the memory for entries that are only in the journal, whose default size it may lessen: 64 MiB.
	TailBytes int
	// SegmentBytes is the size at which a segment is closed: 64 MiB, or a 32nd of a small disk. At most 1 GiB.
	SegmentBytes int
	// BulkBytes is the least that a group must append in a round to bypass the journal: 64 KiB.
	BulkBytes int
	// MaxOpenFiles bounds the segments and snapshots that stay open between uses: 256.
	MaxOpenFiles int
	// ReserveBytes is the free space below which the store is Full: 256 MiB, or an eighth of a small disk.
	ReserveBytes int
	// ScrubBytesPerTick is the pace of the background search for damage: 384 KiB. Negative turns it off.
	ScrubBytesPerTick int
	// ScrubPauseTicks is the rest between two passes of the scrub: a day.
	ScrubPauseTicks int
}

// Open locks a directory and recovers it, or starts a store in an empty one.
// It blocks. All that the store then holds is durable.
func Open(options Options) (*Store, error) {
	if options.Damaged == nil {
		options.Damaged = func(raft.GroupID, *DamageError) {}
	}
	sector := sectorSize(options.FS.SectorBytes())
	s := &Store{
		options:   options,
		bulkBytes: cmp.Or(options.BulkBytes, 64<<10),
		disk:      newDisk(sector, cmp.Or(options.MaxOpenFiles, 256)),
		journal:   journal{sector: sector},
		scrub:     newScrub(options),
		groups:    map[raft.GroupID]*group{},
		garbage:   garbage{pins: map[fileID]pin{}},
	}
	// Look before locking as well, so as to leave no lock file among someone else's.
	_, _, err := s.survey()
	if err == nil {
		s.disk.dir, err = options.FS.Lock()
	}
	if err != nil {
		return nil, s.describe(asDiskFull(err))
	}
	if s.err = s.load(); s.err != nil {
		err = s.describe(asDiskFull(s.err))
		_ = s.Close() // the first error is the one to act on
		return nil, err
	}
	return s, nil
}

func (s *Store) survey() (names []string, fresh bool, err error) {
	if names, err = s.options.FS.List(); err == nil {
		fresh, err = isNew(names)
	}
	return names, fresh, err
}

func (s *Store) load() error {
	names, fresh, err := s.survey()
	if err != nil {
		return err
	}
	s.space.Space, _ = measureSpace(s.disk.dir) // a later Tick tries again
	s.segmentBytes = int(min(s.fitToDisk(s.options.SegmentBytes, 64<<20, 32), 1<<30))
	least := s.fitToDisk(s.options.JournalBytes, 2*int64(cmp.Or(s.options.TailBytes, 64<<20)), 8)
	s.journal.minBytes, s.journal.maxBytes = least/2, max(least, s.fitToDisk(0, 4*least, 8))/2
	s.journal.fitTo(0)
	s.aside, s.journal.cramped = slices.ContainsFunc(names, isAside), s.Full()
	if !fresh {
		if err = s.reopen(names); !s.options.SetAsideIfLost || !isLost(err) {
			return err
		}
		s.journal.close()
		s.disk.closeFiles()
		if err := s.setAside(names); err != nil {
			return err
		}
	}
	return s.create()
}

// reopen recovers a directory that has been a store. If it finds state lost, it has changed nothing.
func (s *Store) reopen(names []string) error {
	id, err := s.disk.readIdentity()
	switch {
	case err != nil:
		return err
	case id.node != s.options.Node:
		return &WrongNodeError{Owner: id.node, Opener: s.options.Node}
	}
	if err := s.openJournal(id, s.disk.dir.Open); err != nil {
		return err
	}
	return s.recover(names)
}

func (s *Store) create() error {
	id := identity{version: formatVersion, node: s.options.Node, disk: raft.DiskID(s.draw()), secret: s.draw()}
	dir := s.disk.dir
	return runNow([]job{
		func() error { return s.disk.writeIdentity(unfinishedName, id) },
		func() error { return s.openJournal(id, dir.Create) },
		s.checkpointNow,
		dir.Sync,
		func() error { return dir.Rename(unfinishedName, identityName) },
		dir.Sync,
	})
}

func (s *Store) openJournal(id identity, open func(string) (vfs.File, error)) (err error) {
	s.identity.identity, s.journal.secret = id, id.secret
	for i, name := range journalNames {
		if s.journal.files[i], err = open(name); err != nil {
			return asDamage(err, DamageError{File: name})
		}
		if s.journal.sizes[i], err = s.journal.files[i].Size(); err != nil {
			return err
		}
	}
	return nil
}

// checkpointNow starts a new generation of the journal, and blocks until it is durable.
func (s *Store) checkpointNow() error {
	err := runNow(s.buildRound(true))
	s.settleRound()
	return err
}
