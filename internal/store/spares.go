package store

import (
	"errors"
	"io/fs"
	"slices"

	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/store/vfs"
)

// spareTicks is how long a spare waits for its group to need it.
const spareTicks = 100

// A spare is an emptied segment whose file will become its group's next one. To
// sync bytes that overwrite others costs half as much as to sync a file that
// grows. It stays in its group, so that what it held can never pass for the
// entries that replace it: those have other indexes or terms.
type spare struct {
	id    fileID
	since uint64 // in ticks
}

// Recycle says whether a group's emptied segments may be reused. Trimmed entries
// then stay on the disk until they are overwritten, so it does not suit a trim
// that is meant to erase them. It holds until the store is closed.
func (s *Store) Recycle(id raft.GroupID, recycle bool) {
	if g := s.groups[id]; g != nil {
		g.recycles = recycle
	}
}

func (s *Store) wantsSpare(id fileID) bool {
	g := s.groups[id.group]
	return id.kind == segmentFile && g != nil && g.recycles && !s.Full()
}

// useSpares gives one to each piece that starts a file, while they last.
func (s *Store) useSpares(pieces []piece) {
	for i := range pieces {
		p, spares := &pieces[i], s.garbage.spares
		if p.start > 0 {
			continue
		}
		if at := slices.IndexFunc(spares, func(sp spare) bool { return sp.id.group == p.id.group }); at >= 0 {
			p.spare = spares[at].id
			s.garbage.spares = slices.Delete(spares, at, at+1)
		}
	}
}

// tickSpares removes those that are not going to be used.
func (s *Store) tickSpares() {
	s.garbage.spares = slices.DeleteFunc(s.garbage.spares, func(sp spare) bool {
		unwanted := s.ticks-sp.since > spareTicks || !s.wantsSpare(sp.id)
		if unwanted {
			s.garbage.ready = append(s.garbage.ready, sp.id)
		}
		return unwanted
	})
	s.discard()
}

// reuse opens a spare under a new name. If the spare is gone, it creates the file.
func (d *disk) reuse(spare fileID, name string) (vfs.File, error) {
	d.forget(spare)
	if err := d.dir.Rename(spare.String(), name); errors.Is(err, fs.ErrNotExist) {
		return d.create(name)
	} else if err != nil {
		return nil, asDiskFull(err)
	}
	return d.dir.Open(name)
}
