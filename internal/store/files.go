package store

import (
	"container/list"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"
	"sync"

	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/store/vfs"
)

// A fileID names a segment or a snapshot. Numbers are unique in the directory.
type fileID struct {
	group  raft.GroupID
	number uint64
	kind   fileKind
}

type fileKind string

const (
	segmentFile  fileKind = "segment"
	snapshotFile fileKind = "snapshot"
)

func (id fileID) String() string { return fmt.Sprintf("%d-%d.%s", id.group, id.number, id.kind) }

func parseFileID(name string) (fileID, bool) {
	stem, kind, _ := strings.Cut(name, ".")
	groupText, numberText, _ := strings.Cut(stem, "-")
	// Text that does not parse fails the comparison below.
	group, _ := strconv.ParseUint(groupText, 10, 64)
	number, _ := strconv.ParseUint(numberText, 10, 64)
	id := fileID{raft.GroupID(group), number, fileKind(kind)}
	return id, (id.kind == segmentFile || id.kind == snapshotFile) && id.String() == name
}

// A disk does the I/O on segments and snapshots, keeping the most recently
// used ones open. Jobs share it.
type disk struct {
	dir     vfs.Dir
	sector  sectorSize
	maxOpen int

	mu     sync.Mutex
	open   map[fileID]*list.Element
	recent list.List // of *openFile, the most recently used first
}

type openFile struct {
	vfs.File
	id    fileID
	users int
}

func newDisk(sector sectorSize, maxOpen int) *disk {
	return &disk{sector: sector, maxOpen: maxOpen, open: map[fileID]*list.Element{}}
}

func (d *disk) create(name string) (vfs.File, error) {
	file, err := d.dir.Create(name)
	return file, asDiskFull(err)
}

// with calls use on the file, which it gets from open unless it is open already.
func (d *disk) with(id fileID, open func(string) (vfs.File, error), use func(vfs.File) error) error {
	file := d.acquire(id, nil)
	if file == nil {
		opened, err := open(id.String())
		if err != nil {
			return err
		}
		if file = d.acquire(id, opened); file.File != opened {
			closeSynced(opened) // another job was quicker
		}
	}
	defer d.release(file)
	return use(file.File)
}

func (d *disk) acquire(id fileID, opened vfs.File) *openFile {
	d.mu.Lock()
	defer d.mu.Unlock()
	element := d.open[id]
	if element == nil {
		if opened == nil {
			return nil
		}
		element = d.recent.PushFront(&openFile{File: opened, id: id})
		d.open[id] = element
	}
	d.recent.MoveToFront(element)
	file := element.Value.(*openFile)
	file.users++
	return file
}

func (d *disk) release(file *openFile) {
	d.mu.Lock()
	defer d.mu.Unlock()
	file.users--
	d.closeDownTo(d.maxOpen)
}

func (d *disk) closeDownTo(limit int) {
	for element := d.recent.Back(); element != nil && len(d.open) > limit; {
		file := element.Value.(*openFile)
		element = element.Prev()
		if file.users == 0 {
			d.closeFile(file.id)
		}
	}
}

func (d *disk) closeFile(id fileID) {
	if element := d.open[id]; element != nil {
		delete(d.open, id)
		closeSynced(d.recent.Remove(element).(*openFile))
	}
}

// closeSynced closes a file that holds no unsynced write that matters, so a failure loses nothing.
func closeSynced(file vfs.File) { _ = file.Close() }

func (d *disk) read(id fileID, start, end int64) (b []byte, err error) {
	err = d.with(id, d.dir.Open, func(file vfs.File) error {
		b, err = d.sector.read(file, start, end)
		return err
	})
	return b, err
}

// view calls use once, with bytes that are only lent.
func (d *disk) view(id fileID, start, end int64, use func([]byte, error) error) error {
	opened := false
	err := d.with(id, d.dir.Open, func(file vfs.File) error {
		opened = true
		return d.sector.view(file, start, end, use)
	})
	if !opened {
		return use(nil, err)
	}
	return err
}

// remove deletes files that nobody uses. It does not sync the directory: one
// that comes back after a power cut is an orphan, and Open removes it again.
func (d *disk) remove(ids ...fileID) error {
	for _, id := range ids {
		d.forget(id)
		if err := d.dir.Remove(id.String()); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// forget closes a file that nobody uses, if it is open.
func (d *disk) forget(id fileID) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.closeFile(id)
}

func (d *disk) closeFiles() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.closeDownTo(0)
}

func (d *disk) close() error {
	d.closeFiles()
	return d.dir.Close()
}
