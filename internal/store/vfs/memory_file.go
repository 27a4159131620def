package vfs

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"syscall"
)

const memorySectorBytes = 512

var errUnaligned = errors.New("not a whole number of sectors")

// A sector never changes once written, so that copies of a file can share it.
type sector = [memorySectorBytes]byte

// content is a file's sectors. Nil stands for zeros.
type content []*sector

func (c *content) resize(sectors int) {
	clear((*c)[min(sectors, len(*c)):])
	*c = slices.Grow(*c, max(0, sectors-len(*c)))[:sectors]
}

func (c content) bytes() int64 { return int64(len(c)) * memorySectorBytes }

type inode struct {
	visible, durable content
	unsynced         []sectorWrite
}

type sectorWrite struct {
	at   int
	data *sector
}

func keepAll() bool  { return true }
func keepNone() bool { return false }

// settle makes the chosen writes durable, and undoes the others. The file's
// length is a write of its own, so it may grow by zeros, or hide kept sectors.
func (m *Memory) settle(file *inode, keep func() bool) {
	if len(file.unsynced) == 0 {
		return
	}
	sectors := len(file.visible)
	for sectors > len(file.durable) && !keep() {
		sectors--
	}
	file.durable.resize(sectors)
	file.visible.resize(sectors)
	for _, write := range file.unsynced {
		if write.at < sectors && keep() {
			file.durable[write.at] = write.data
		}
	}
	for _, write := range file.unsynced {
		if write.at < sectors {
			file.visible[write.at] = file.durable[write.at]
		}
	}
	file.unsynced = nil
	m.dirty = slices.DeleteFunc(m.dirty, func(other *inode) bool { return other == file })
}

type memoryFile struct {
	handle
	name  string
	inode *inode
}

// transfer runs a read or write of b, given the number of its first sector.
func (f *memoryFile) transfer(kind OpKind, b []byte, offset int64, operation func(at int) error) error {
	return f.do(Op{Kind: kind, Name: f.name, Offset: offset, Bytes: len(b)}, f.inode, func() error {
		if offset < 0 || offset%memorySectorBytes != 0 || len(b)%memorySectorBytes != 0 {
			return errUnaligned
		}
		return operation(int(offset / memorySectorBytes))
	})
}

func (f *memoryFile) ReadAt(b []byte, offset int64) (n int, err error) {
	err = f.transfer(OpRead, b, offset, func(at int) error {
		for ; n < len(b) && at < len(f.inode.visible); at, n = at+1, n+memorySectorBytes {
			if data := f.inode.visible[at]; data != nil {
				copy(b[n:], data[:])
			} else {
				clear(b[n : n+memorySectorBytes])
			}
		}
		return nil
	})
	if err == nil && n < len(b) {
		err = io.EOF
	}
	return n, err
}

func (f *memoryFile) WriteAt(b []byte, offset int64) (n int, err error) {
	m, file, data := f.memory, f.inode, bytes.Clone(b)
	err = f.transfer(OpWrite, b, offset, func(at int) error {
		room := m.freeBytes()
		for ; n < len(b); at, n = at+1, n+memorySectorBytes {
			if at >= len(file.visible) {
				if room -= int64(at+1)*memorySectorBytes - file.visible.bytes(); room < 0 {
					return syscall.ENOSPC
				}
				file.visible.resize(at + 1)
			}
			if len(file.unsynced) == 0 {
				m.dirty = append(m.dirty, file)
			}
			file.visible[at] = (*sector)(data[n:])
			file.unsynced = append(file.unsynced, sectorWrite{at, file.visible[at]})
		}
		return nil
	})
	return n, err
}

func (f *memoryFile) Size() (size int64, err error) {
	err = f.do(Op{Kind: OpSize, Name: f.name}, f.inode, func() error {
		size = f.inode.visible.bytes()
		return nil
	})
	return size, err
}

func (f *memoryFile) Sync() error {
	return f.do(Op{Kind: OpSync, Name: f.name}, f.inode, func() error {
		f.memory.settle(f.inode, keepAll)
		return nil
	})
}

func (f *memoryFile) Close() error { return f.close(func() { f.memory.handles-- }) }
