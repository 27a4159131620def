package vfs

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

var errReadOnly = errors.New("the directory was opened only to be read")

// ReadOnly returns the real directory at dir, which it never changes or creates.
// Its lock keeps a node out, but not another reader. It does no I/O.
func ReadOnly(dir string) FS { return readOnlyFS{osFS(filepath.Clean(dir))} }

type readOnlyFS struct{ osFS }

func (r readOnlyFS) Lock() (Dir, error) {
	lock := flock.New(filepath.Join(r.String(), LockName), flock.SetFlag(os.O_RDONLY))
	switch locked, err := lock.TryRLock(); {
	case errors.Is(err, fs.ErrNotExist): // a copy may lack the file, and no node runs without it
	case err != nil:
		return nil, err
	case !locked:
		return nil, ErrLocked
	}
	return readOnlyDir{r.String(), lock}, nil
}

type readOnlyDir struct {
	path string
	lock *flock.Flock
}

func (d readOnlyDir) Open(name string) (File, error) {
	file, err := os.Open(filepath.Join(d.path, name)) //nolint:gosec // the store makes the names
	if err != nil {
		return nil, err
	}
	bypassCache(file) // it is the disk that is in question, not the cache
	return readOnlyFile{osFile{file}}, nil
}

func (readOnlyDir) Create(string) (File, error) { return nil, errReadOnly }
func (readOnlyDir) Rename(_, _ string) error    { return errReadOnly }
func (readOnlyDir) Remove(string) error         { return errReadOnly }
func (readOnlyDir) Sync() error                 { return nil }
func (readOnlyDir) Space() (Space, error)       { return Space{}, nil }
func (d readOnlyDir) Close() error              { return d.lock.Unlock() }

type readOnlyFile struct{ osFile }

func (readOnlyFile) Sync() error { return nil }
