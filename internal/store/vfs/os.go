package vfs

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"github.com/gofrs/flock"
)

// OS returns the real directory at dir. It does no I/O.
func OS(dir string) FS { return osFS(filepath.Clean(dir)) }

type osFS string

func (path osFS) String() string { return string(path) }

func (osFS) SectorBytes() int { return MaxSectorBytes }

func (path osFS) List() ([]string, error) {
	entries, err := os.ReadDir(string(path))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, err
}

func (path osFS) Lock() (Dir, error) {
	if err := makeDirectory(string(path)); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(string(path), LockName))
	locked, err := lock.TryLock()
	if err != nil {
		return nil, err
	}
	if !locked {
		return nil, ErrLocked
	}
	return &osDir{path: string(path), lock: lock}, nil
}

// makeDirectory creates path and its missing parents, so that they survive a power cut.
func makeDirectory(path string) error {
	parent := filepath.Dir(path)
	_, err := os.Stat(path)
	if err == nil {
		// An earlier process may have died before this sync. The parent need
		// not be ours to open, so a failure here proves nothing.
		_ = syncDirectory(parent)
	}
	if !errors.Is(err, fs.ErrNotExist) || parent == path {
		return err
	}
	if err := makeDirectory(parent); err != nil {
		return err
	}
	if err := os.Mkdir(path, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncDirectory(parent)
}

func syncDirectory(path string) error {
	if runtime.GOOS == "windows" {
		return nil // a directory opened by package os cannot be flushed there
	}
	dir, err := os.Open(path) //nolint:gosec // the operator chooses the data directory
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

type osDir struct {
	path string
	lock *flock.Flock
}

func (d *osDir) Create(name string) (File, error) { return d.open(name, os.O_CREATE|os.O_TRUNC) }

func (d *osDir) Open(name string) (File, error) { return d.open(name, 0) }

func (d *osDir) open(name string, flags int) (File, error) {
	file, err := os.OpenFile(filepath.Join(d.path, name), os.O_RDWR|flags, 0o600) //nolint:gosec // the store makes the names
	if err != nil {
		return nil, err
	}
	bypassCache(file)
	return osFile{file}, nil
}

func (d *osDir) Rename(from, to string) error {
	return os.Rename(filepath.Join(d.path, from), filepath.Join(d.path, to))
}

func (d *osDir) Remove(name string) error { return os.Remove(filepath.Join(d.path, name)) }

func (d *osDir) Sync() error { return syncDirectory(d.path) }

func (d *osDir) Close() error { return d.lock.Unlock() }

type osFile struct{ *os.File }

func (f osFile) Size() (int64, error) {
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

func (f osFile) Sync() error { return syncData(f.File) }
