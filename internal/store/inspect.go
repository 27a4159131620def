package store

import (
	"errors"
	"slices"

	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/store/vfs"
)

// ErrNoStore reports a directory in which no node has kept anything.
var ErrNoStore = errors.New("no node has kept data there")

// An Inspection is a stopped node's directory as Open would find it, but with
// nothing written. Its methods block, and any goroutine may call them.
type Inspection struct {
	// Version is the format's. It is zero, as is Member, if the identity is lost.
	Version uint32
	raft.Member
	Founding []byte
	// Groups are in order, tombstones included.
	Groups []raft.GroupID
	// Faults are those of the identity and the journal. Verify finds each group's.
	Faults []Fault
	// Torn is set if a crash cut the last round short.
	Torn *TornRound
	// SetAside are the files of stores that were lost earlier.
	SetAside []string

	store *Store
}

// A Fault is synced data that is missing or fails its checksum.
type Fault struct {
	File, Problem string
	// It lies between these offsets of the file. ToByte is zero if they are unknown.
	FromByte, ToByte int64
	Cost             Cost
	// Entries is set if they are the Cost.
	Entries Span
}

// A Cost is what a Fault takes from its node.
type Cost string

// The costs.
const (
	// CostsNothing is for what is stored twice, or is no longer needed. Any entries
	// that went with it are a Fault of their own.
	CostsNothing  Cost = "nothing"
	CostsEntries  Cost = "entries"
	CostsSnapshot Cost = "snapshot"
	// CostsEverything is for lost state, with which Open fails or starts afresh.
	CostsEverything Cost = "everything"
)

// A TornRound is the newest round, where not all of it reached the disk. So its sync never returned.
type TornRound struct {
	File     string
	FromByte int64
	// Kept is set if only a spare copy of its manifest is missing. Otherwise Open drops it.
	Kept bool
}

// Inspect locks a directory and reads its journal. Lost state is a Fault, and no error.
func Inspect(fs vfs.FS) (*Inspection, error) {
	sector := sectorSize(fs.SectorBytes())
	s := &Store{options: Options{FS: fs}, disk: newDisk(sector, 16), journal: journal{sector: sector}, groups: map[raft.GroupID]*group{}}
	names, fresh, err := s.survey()
	if fresh || errors.Is(err, ErrForeignDirectory) {
		err = ErrNoStore
	}
	if err == nil {
		s.disk.dir, err = fs.Lock()
	}
	if err != nil {
		return nil, s.describe(err)
	}
	in := &Inspection{store: s, SetAside: slices.DeleteFunc(names, func(name string) bool { return !isAside(name) })}
	err = in.load()
	s.journal.close()
	if lost, ok := errors.AsType[*DamageError](err); ok {
		in.Faults = append(in.Faults, Fault{File: lost.File, Problem: lost.Problem, Cost: CostsEverything})
	} else if err != nil {
		return nil, errors.Join(s.describe(err), in.Close())
	}
	return in, nil
}

func (in *Inspection) load() error {
	s := in.store
	id, err := s.disk.readIdentity()
	if err != nil {
		return err
	}
	in.Version, in.Member = id.version, raft.Member{Node: id.node, Disk: id.disk}
	if !s.disk.holdsIdentity(id) {
		in.Faults = append(in.Faults, Fault{File: identityName, Problem: "one of its two copies is bad", Cost: CostsNothing})
	}
	if err := s.openJournal(id, s.disk.dir.Open); err != nil {
		return err
	}
	scans, err := s.journal.scanFiles()
	if err != nil {
		return err
	}
	rounds, err := s.findRounds(scans)
	if err != nil {
		return err
	}
	newest := newestHeader(scans)
	for _, r := range rounds {
		s.replay(r)
		in.checkRound(r.header, scans[r.generation%2].content, r.round >= newest.round)
	}
	if last := rounds[len(rounds)-1]; last.round < newest.round {
		in.Torn = &TornRound{File: journalNames[newest.generation%2]}
		if last.generation == newest.generation {
			in.Torn.FromByte = s.journal.end(last.header)
		}
	}
	in.Founding, in.Groups = s.founding, s.Groups()
	return nil
}

// checkRound judges all of a round that recovery could use, as the scrub would.
func (in *Inspection) checkRound(h header, content []byte, isNewest bool) {
	j, file := &in.store.journal, journalNames[h.generation%2]
	switch n, end := len(in.Faults)-1, j.end(h); {
	case end <= int64(len(content)) && j.checkRound(h, content[h.start:]) == nil:
	case isNewest:
		in.Torn = &TornRound{File: file, FromByte: h.start, Kept: true}
	case n >= 0 && in.Faults[n].File == file && in.Faults[n].ToByte == h.start:
		in.Faults[n].ToByte = end
	default:
		in.Faults = append(in.Faults, Fault{File: file, Problem: problemChecksum, FromByte: h.start, ToByte: end, Cost: CostsNothing})
	}
}

// Stored returns the state of one of the Groups, and the space that its entries take.
func (in *Inspection) Stored(id raft.GroupID) (stored raft.Stored, logBytes int64) {
	stored, _ = in.store.Stored(id)
	return stored, in.store.LogBytes(id)
}

// Close releases the directory.
func (in *Inspection) Close() error { return in.store.describe(in.store.disk.close()) }
