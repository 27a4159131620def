package store

import (
	"cmp"
	"math"
	"math/rand/v2"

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
	// Failed is called once: the first failed write or sync stops the store for good.
	Failed func(error)

	// JournalBytes is the usual size of the two journal files together: 128 MiB.
	JournalBytes int
	// SegmentBytes is the size at which a segment is closed: 64 MiB, and at most 1 GiB.
	SegmentBytes int
	// BulkBytes is the least that a group must append in a round to bypass the journal: 64 KiB.
	BulkBytes int
	// MaxOpenFiles bounds the segments and snapshots that stay open between uses: 256.
	MaxOpenFiles int
}

// Open locks a directory and recovers it, or starts a store in an empty one.
// It blocks. All that the store then holds is durable.
func Open(options Options) (*Store, error) {
	sector := sectorSize(options.FS.SectorBytes())
	s := &Store{
		options:      options,
		segmentBytes: min(cmp.Or(options.SegmentBytes, 64<<20), 1<<30),
		bulkBytes:    cmp.Or(options.BulkBytes, 64<<10),
		disk:         newDisk(sector, cmp.Or(options.MaxOpenFiles, 256)),
		journal:      journal{sector: sector, fileBytes: int64(cmp.Or(options.JournalBytes, 128<<20)) / 2},
		groups:       map[raft.GroupID]*group{},
		garbage:      garbage{pins: map[fileID]pin{}},
	}
	// Look before locking as well, so as to leave no lock file among someone else's.
	_, _, err := s.survey()
	if err == nil {
		s.disk.dir, err = options.FS.Lock()
	}
	if err != nil {
		return nil, s.describe(err)
	}
	if s.err = s.load(); s.err != nil {
		err = s.describe(s.err)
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
	if fresh {
		return s.create()
	}
	id, err := s.disk.readIdentity()
	switch {
	case err != nil:
		return err
	case id.version > formatVersion:
		return ErrNewerFormat
	case id.node != s.options.Node:
		return &WrongNodeError{Owner: id.node, Opener: s.options.Node}
	}
	if err := s.openJournal(id, s.disk.dir.Open); err != nil {
		return err
	}
	return s.recover(names)
}

func (s *Store) create() error {
	draw := func() uint64 { return 1 + s.options.Rand.Uint64N(math.MaxUint64) }
	id := identity{version: formatVersion, node: s.options.Node, disk: raft.DiskID(draw()), secret: draw()}
	dir := s.disk.dir
	return runNow([]job{
		func() error { return s.disk.writeIdentity(id) },
		func() error { return s.openJournal(id, dir.Create) },
		s.checkpointNow,
		dir.Sync,
		func() error { return dir.Rename(unfinishedName, identityName) },
		dir.Sync,
	})
}

func (s *Store) openJournal(id identity, open func(string) (vfs.File, error)) (err error) {
	s.id, s.journal.secret = id.disk, id.secret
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
