package vfs

import (
	"errors"
	"fmt"
	"io"
	"unsafe"
)

// LockName is the file that Lock may leave in the directory.
const LockName = "lock"

// MaxSectorBytes is a multiple of every sector size.
const MaxSectorBytes = 4096

// ErrLocked reports that someone else holds the directory.
var ErrLocked = errors.New("in use by another process: stop that process, or choose another data directory")

// An FS is one data directory.
type FS interface {
	// String names the directory in messages.
	fmt.Stringer
	// SectorBytes is the unit of reading and writing. A power cut keeps or
	// loses each unsynced sector on its own.
	SectorBytes() int
	// List returns the names in the directory, sorted; none if it is absent.
	List() ([]string, error)
	// Lock creates the directory if need be, and takes it for the caller alone.
	Lock() (Dir, error)
}

// A Dir is a locked directory. Changes to its names are durable after Sync.
type Dir interface {
	// Create opens a new, empty file, replacing any of that name.
	Create(name string) (File, error)
	// Open opens an existing file for reading and writing.
	Open(name string) (File, error)
	// Rename atomically gives a closed file another name.
	Rename(from, to string) error
	// Remove deletes a closed file.
	Remove(name string) error
	// Sync makes the directory's names durable.
	Sync() error
	// Space measures the disk that the directory is on.
	Space() (Space, error)
	// Close releases the lock.
	Close() error
}

// Space is the size of a disk, and how much of it this user may still take. It is zero if the system does not say.
type Space struct {
	FreeBytes, TotalBytes int64
}

// A File is read and written in whole sectors, through memory from [Buffer].
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	// Size returns the file's length.
	Size() (int64, error)
	// Sync makes the file's content and length durable. After it fails, what
	// was written since the last Sync may be gone, whatever later calls say.
	Sync() error
}

// Buffer returns n zero bytes, placed in memory as direct I/O demands.
func Buffer(n int) []byte { return align(make([]byte, n+MaxSectorBytes), n, MaxSectorBytes) }

// align returns n bytes of b that start at a multiple of boundary.
func align(b []byte, n int, boundary uintptr) []byte {
	skip := int(-uintptr(unsafe.Pointer(unsafe.SliceData(b))) % boundary)
	return b[skip : skip+n : skip+n]
}
