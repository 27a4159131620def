package store

import (
	"errors"
	"io/fs"
	"slices"

	"github.com/quorlog/quorlog/internal/store/vfs"
)

// maxUnsynced bounds the files that one job holds open between their write and their sync.
const maxUnsynced = 16

// writePieces makes the pieces durable, and the names of the files that they start.
func (d *disk) writePieces(pieces []piece) error {
	for some := range slices.Chunk(pieces, maxUnsynced) {
		if err := d.writeThenSync(some); err != nil {
			return err
		}
	}
	if slices.ContainsFunc(pieces, func(p piece) bool { return p.start == 0 }) {
		return d.dir.Sync()
	}
	return nil
}

// writeThenSync writes every piece before it syncs any, so that the first sync does most of the work of the
// rest. Each file stays open meanwhile: a new descriptor might never hear that the write had failed.
func (d *disk) writeThenSync(pieces []piece) error {
	if len(pieces) == 0 {
		return nil
	}
	p := pieces[0]
	return d.with(p.id, d.opener(p), func(file vfs.File) error {
		if err := d.sector.write(file, p.start, p.parts...); err != nil {
			return err
		}
		if err := d.writeThenSync(pieces[1:]); err != nil {
			return err
		}
		return file.Sync()
	})
}

func (d *disk) opener(p piece) func(name string) (vfs.File, error) {
	switch {
	case p.spare != fileID{}:
		return func(name string) (vfs.File, error) { return d.reuse(p.spare, name) }
	case p.start == 0:
		return d.create
	default:
		return d.openToExtend
	}
}

// openToExtend opens a segment. If it is lost, writing goes on in a new file of
// its name, whose front reads as damaged.
func (d *disk) openToExtend(name string) (vfs.File, error) {
	file, err := d.dir.Open(name)
	if !errors.Is(err, fs.ErrNotExist) {
		return file, err
	}
	if file, err = d.create(name); err != nil {
		return nil, err
	}
	if err := d.dir.Sync(); err != nil {
		closeSynced(file)
		return nil, err
	}
	return file, nil
}

// appendPieceJobs shares the pieces among at most limit jobs.
func (d *disk) appendPieceJobs(jobs []job, pieces []piece, limit int) []job {
	for share := range slices.Chunk(pieces, max(1, (len(pieces)+limit-1)/limit)) {
		jobs = append(jobs, func() error { return d.writePieces(share) })
	}
	return jobs
}
