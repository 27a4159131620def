package vfs

import (
	"math"
	"math/rand/v2"
	"slices"
)

// An Op describes an operation that a Memory is about to do.
type Op struct {
	Kind   OpKind
	Name   string // the file, if any
	Offset int64  // of a read or write
	Bytes  int    // of a read or write
}

// OpKind names a method of Dir or File.
type OpKind string

// The operations that a hook sees.
const (
	OpCreate  OpKind = "create"
	OpOpen    OpKind = "open"
	OpRename  OpKind = "rename"
	OpRemove  OpKind = "remove"
	OpSyncDir OpKind = "sync directory"
	OpSpace   OpKind = "space"
	OpRead    OpKind = "read"
	OpWrite   OpKind = "write"
	OpSize    OpKind = "size"
	OpSync    OpKind = "sync"
)

// SetHook has hook called before each operation; nil removes it. If it returns
// an error the operation fails with that, and a file whose sync fails forgets
// its unsynced writes. The hook may block, and may call Crash or Kill.
func (m *Memory) SetHook(hook func(Op) error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.hook = hook
}

// SetCapacity makes a write stop with ENOSPC where it would take the files'
// total size above bytes. Zero means no limit.
func (m *Memory) SetCapacity(bytes int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.capacity = bytes
}

// Kill ends the process: its handles and its lock go. What it wrote stays
// visible, and no more durable than it was.
func (m *Memory) Kill() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.kill()
}

func (m *Memory) kill() { m.process, m.locked, m.handles = m.process+1, false, 0 }

// Crash cuts the power. Beside what Kill does, it keeps only some of the
// unsynced sectors, lengths and names: those that rng picks, or none if it is nil.
func (m *Memory) Crash(rng *rand.Rand) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.kill()
	for len(m.dirty) > 0 {
		m.settle(m.dirty[0], keepSome(rng))
	}
	m.settleNames(keepSome(rng))
}

// keepSome draws its odds first. With even odds alone, a long write would
// never survive whole, or all but whole.
func keepSome(rng *rand.Rand) func() bool {
	if rng == nil {
		return keepNone
	}
	odds := []float64{0, 0.1, 0.5, 0.9, 1, 1}[rng.IntN(6)]
	return func() bool { return rng.Float64() < odds }
}

// FlipBit inverts one bit of a file, counted from its start, on the medium and
// in the cache. It reports whether the file has such a bit.
func (m *Memory) FlipBit(name string, bit int64) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	file := m.names[name]
	if file == nil || bit < 0 || bit/8 >= file.visible.bytes() {
		return false
	}
	at := int(bit / 8 / memorySectorBytes)
	flip := func(data **sector) {
		var flipped sector
		if *data != nil {
			flipped = **data
		}
		flipped[bit/8%memorySectorBytes] ^= 1 << (bit % 8)
		*data = &flipped
	}
	flip(&file.visible[at])
	if at < len(file.durable) {
		flip(&file.durable[at])
	}
	for i := range file.unsynced {
		if file.unsynced[i].at == at {
			flip(&file.unsynced[i].data)
		}
	}
	return true
}

// Clone returns an independent copy, unsynced state and capacity included,
// that is not locked and has no hook.
func (m *Memory) Clone() *Memory {
	m.mu.Lock()
	defer m.mu.Unlock()
	copies := map[*inode]*inode{nil: nil}
	copyOf := func(file *inode) *inode {
		if _, copied := copies[file]; !copied {
			copies[file] = &inode{slices.Clone(file.visible), slices.Clone(file.durable), slices.Clone(file.unsynced)}
		}
		return copies[file]
	}
	clone := NewMemory()
	clone.capacity = m.capacity
	for name, file := range m.names {
		clone.names[name] = copyOf(file)
	}
	for name, file := range m.durable {
		clone.durable[name] = copyOf(file)
	}
	for _, change := range m.relinks {
		clone.relinks = append(clone.relinks, relink{change.remove, change.add, copyOf(change.file)})
	}
	for _, file := range m.dirty {
		clone.dirty = append(clone.dirty, copyOf(file))
	}
	return clone
}

// FileBytes returns the size of a file, or zero if there is none.
func (m *Memory) FileBytes(name string) int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	if file := m.names[name]; file != nil {
		return file.visible.bytes()
	}
	return 0
}

// UsedBytes returns the total size of the files.
func (m *Memory) UsedBytes() int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.usedBytes()
}

// OpenFiles returns the number of files that are open.
func (m *Memory) OpenFiles() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.handles
}

func (m *Memory) usedBytes() (total int64) {
	for _, file := range m.names {
		total += file.visible.bytes()
	}
	return total
}

func (m *Memory) freeBytes() int64 {
	if m.capacity == 0 {
		return math.MaxInt64
	}
	return m.capacity - m.usedBytes()
}
