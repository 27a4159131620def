package vfs

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"math"
	"slices"
	"sync"
)

// ErrCrashed is what a Dir or File returns once its Memory has crashed or been killed.
var ErrCrashed = errors.New("the process that opened this has ended")

// Memory is an FS that keeps, beside what a process sees, what would survive a power cut.
type Memory struct {
	mu       sync.Mutex
	names    map[string]*inode
	durable  map[string]*inode
	relinks  []relink // changes to names since the directory was synced
	dirty    []*inode // files with unsynced writes
	process  int      // counts crashes and kills; a handle belongs to one process
	locked   bool
	handles  int
	capacity int64
	hook     func(Op) error
}

// A relink is one atomic change to the directory. Either name may be empty.
type relink struct {
	remove, add string
	file        *inode
}

func (r relink) applyTo(names map[string]*inode) {
	delete(names, r.remove)
	if r.add != "" {
		names[r.add] = r.file
	}
}

// NewMemory returns an empty directory without a capacity.
func NewMemory() *Memory {
	return &Memory{names: map[string]*inode{}, durable: map[string]*inode{}}
}

func (*Memory) String() string { return "(memory)" }

// SectorBytes implements FS.
func (*Memory) SectorBytes() int { return memorySectorBytes }

// List implements FS.
func (m *Memory) List() ([]string, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Sorted(maps.Keys(m.names)), nil
}

// Lock implements FS.
func (m *Memory) Lock() (Dir, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.locked {
		return nil, ErrLocked
	}
	m.locked = true
	return &memoryDir{handle{memory: m, process: m.process}}, nil
}

type handle struct {
	memory  *Memory
	process int
	closed  bool
}

// do runs one operation under the lock, unless the handle is dead or the hook
// objects. A file whose sync the hook fails forgets its unsynced writes.
func (h *handle) do(op Op, file *inode, operation func() error) error {
	m := h.memory
	m.mu.Lock()
	defer m.mu.Unlock()
	err := h.check()
	if hook := m.hook; err == nil && hook != nil {
		err = m.unlocked(hook, op)
		if dead := h.check(); dead != nil {
			err = dead
		} else if err != nil && op.Kind == OpSync {
			m.settle(file, keepNone)
		}
	}
	if err == nil {
		err = operation()
	}
	if err != nil {
		return &fs.PathError{Op: string(op.Kind), Path: op.Name, Err: err}
	}
	return nil
}

// unlocked lets the hook call back into m, to crash it for instance.
func (m *Memory) unlocked(hook func(Op) error, op Op) error {
	m.mu.Unlock()
	defer m.mu.Lock()
	return hook(op)
}

func (h *handle) check() error {
	switch {
	case h.process != h.memory.process:
		return ErrCrashed
	case h.closed:
		return fs.ErrClosed
	}
	return nil
}

// close ends a live handle, and calls release under the lock.
func (h *handle) close(release func()) error {
	h.memory.mu.Lock()
	defer h.memory.mu.Unlock()
	if err := h.check(); err != nil {
		return err
	}
	h.closed = true
	release()
	return nil
}

type memoryDir struct{ handle }

func (d *memoryDir) Create(name string) (file File, err error) {
	err = d.do(Op{Kind: OpCreate, Name: name}, nil, func() error {
		d.relink(relink{add: name, file: &inode{}})
		file = d.open(name)
		return nil
	})
	return file, err
}

func (d *memoryDir) Open(name string) (file File, err error) {
	err = d.withFile(OpOpen, name, func(*inode) { file = d.open(name) })
	return file, err
}

func (d *memoryDir) Rename(from, to string) error {
	return d.withFile(OpRename, from, func(file *inode) { d.relink(relink{remove: from, add: to, file: file}) })
}

func (d *memoryDir) Remove(name string) error {
	return d.withFile(OpRemove, name, func(*inode) { d.relink(relink{remove: name}) })
}

func (d *memoryDir) Sync() error {
	return d.do(Op{Kind: OpSyncDir}, nil, func() error {
		d.memory.settleNames(keepAll)
		return nil
	})
}

func (d *memoryDir) Space() (space Space, err error) {
	err = d.do(Op{Kind: OpSpace}, nil, func() error {
		space = Space{FreeBytes: max(0, d.memory.freeBytes()), TotalBytes: cmp.Or(d.memory.capacity, math.MaxInt64)}
		return nil
	})
	return space, err
}

func (d *memoryDir) Close() error { return d.close(func() { d.memory.locked = false }) }

func (d *memoryDir) withFile(kind OpKind, name string, use func(*inode)) error {
	return d.do(Op{Kind: kind, Name: name}, nil, func() error {
		file := d.memory.names[name]
		if file == nil {
			return fs.ErrNotExist
		}
		use(file)
		return nil
	})
}

func (d *memoryDir) open(name string) File {
	d.memory.handles++
	return &memoryFile{handle: d.handle, name: name, inode: d.memory.names[name]}
}

func (d *memoryDir) relink(change relink) {
	change.applyTo(d.memory.names)
	d.memory.relinks = append(d.memory.relinks, change)
}

// settleNames makes the chosen changes durable, and undoes the others.
func (m *Memory) settleNames(keep func() bool) {
	for _, change := range m.relinks {
		if keep() {
			change.applyTo(m.durable)
		}
	}
	for _, change := range m.relinks {
		for _, name := range []string{change.remove, change.add} {
			if file := m.durable[name]; file != nil {
				m.names[name] = file
			} else {
				delete(m.names, name)
			}
		}
	}
	m.relinks = nil
}
