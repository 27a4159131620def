package store

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/store/vfs"
)

const (
	identityName = "identity"
	// The identity has this name until the rest of a new directory is durable.
	// So a directory is unfinished, whole or damaged, and none passes for another.
	unfinishedName = "identity.new"
	// A new identity for a whole directory has this name until it is durable.
	replacementName = "identity.next"
	identityMagic   = "QUORLOG\n"
	identityBytes   = 36
)

// An identity stands at offsets 0 and 4096 of its file. Every version
// of the format keeps the magic, the version and the checksum where they are.
//
//	0       8         12     16     24       32       36
//	+-------+---------+------+------+--------+--------+
//	| magic | version | node | disk | secret | CRC32C |
//	+-------+---------+------+------+--------+--------+
type identity struct {
	version uint32
	node    raft.NodeID
	disk    raft.DiskID
	secret  uint64
}

func (id identity) encode() []byte {
	b := le.AppendUint32(le.AppendUint32([]byte(identityMagic), id.version), uint32(id.node))
	b = appendChecksum(le.AppendUint64(le.AppendUint64(b, uint64(id.disk)), id.secret))
	return slices.Concat(b, zeros[:vfs.MaxSectorBytes-len(b)], b)
}

func (d *disk) readIdentity() (identity, error) {
	damage := DamageError{File: identityName}
	file, err := d.dir.Open(identityName)
	if err != nil {
		return identity{}, asDamage(err, damage)
	}
	defer closeSynced(file)
	for _, offset := range []int64{0, vfs.MaxSectorBytes} {
		var b []byte
		if b, err = d.sector.read(file, offset, offset+identityBytes); err != nil {
			continue
		}
		if _, sound := cutChecksum(b); sound && bytes.HasPrefix(b, []byte(identityMagic)) {
			return identity{le.Uint32(b[8:]), raft.NodeID(le.Uint32(b[12:])), raft.DiskID(le.Uint64(b[16:])), le.Uint64(b[24:])},
				checkVersion(identityName, le.Uint32(b[8:]))
		}
		err = errChecksum
	}
	return identity{}, asDamage(err, damage)
}

// writeIdentity durably writes id to a new file.
func (d *disk) writeIdentity(name string, id identity) error {
	file, err := d.create(name)
	if err != nil {
		return err
	}
	defer closeSynced(file)
	if err := d.sector.writeAndSync(file, 0, id.encode()); err != nil {
		return err
	}
	return d.dir.Sync()
}

// holdsIdentity reports whether the file is exactly id, in both copies.
func (d *disk) holdsIdentity(id identity) bool {
	file, err := d.dir.Open(identityName)
	if err != nil {
		return false
	}
	defer closeSynced(file)
	want := id.encode()
	got, err := d.sector.read(file, 0, int64(len(want)))
	return err == nil && bytes.Equal(got, want)
}

// replaceIdentity atomically makes the file hold id, unless it does.
func (d *disk) replaceIdentity(id identity) error {
	if d.holdsIdentity(id) {
		return nil
	}
	return runNow([]job{
		func() error { return d.writeIdentity(replacementName, id) },
		func() error { return asDiskFull(d.dir.Rename(replacementName, identityName)) },
		d.dir.Sync,
	})
}

// An identityFile is the durable identity, and the queue for changing it.
type identityFile struct {
	identity
	busy     bool
	renewals []func()
}

// Renew draws a new disk id, and keeps all else. Disk returns the new id from
// just before done. If the store stops, done is not called.
func (s *Store) Renew(done func()) {
	s.identity.renewals = append(s.identity.renewals, done)
	s.keepIdentity()
}

// keepIdentity makes the file whole, with a new disk id if one was asked for.
func (s *Store) keepIdentity() {
	f := &s.identity
	if f.busy || s.err != nil {
		return
	}
	id, renewals := f.identity, f.renewals
	if len(renewals) > 0 {
		id.disk = raft.DiskID(s.draw())
	}
	f.busy, f.renewals = true, nil
	s.runAll([]job{func() error { return s.disk.replaceIdentity(id) }}, func() {
		f.identity, f.busy = id, false
		for _, done := range renewals {
			done()
		}
		if len(f.renewals) > 0 {
			s.keepIdentity()
		}
	})
}

// draw returns a random number other than zero.
func (s *Store) draw() uint64 { return 1 + s.options.Rand.Uint64N(math.MaxUint64) }

// isNew reports whether a directory with these names has never been a store.
func isNew(names []string) (bool, error) {
	if slices.Contains(names, identityName) {
		return false, nil
	}
	unfinished, foreign := slices.Contains(names, unfinishedName), ""
	for _, name := range names {
		_, isData := parseFileID(name)
		isJournal := slices.Contains(journalNames[:], name)
		switch {
		case isData || (isJournal && !unfinished):
			return false, nil // a store that lost its identity
		case isJournal, name == unfinishedName, name == replacementName, isAside(name), isNote(name):
		case name == vfs.LockName, name == "lost+found", strings.HasPrefix(name, "."):
		default:
			foreign = name
		}
	}
	if foreign != "" {
		return false, fmt.Errorf("%w (it holds %q)", ErrForeignDirectory, foreign)
	}
	return true, nil
}
