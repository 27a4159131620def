package store

import (
	"encoding/binary"
	"hash/crc32"
	"sync"

	"github.com/quorlog/quorlog/internal/store/vfs"
)

const (
	checksumBytes      = 4
	transferBytes      = vfs.LargeBufferBytes // the most that one system call moves
	smallTransferBytes = 16 << 10
)

var (
	le         = binary.LittleEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	zeros      [transferBytes]byte

	smallBuffers = sync.Pool{New: func() any { return new(vfs.Buffer(smallTransferBytes)) }}
)

// withBuffer lends use the memory for a transfer of some bytes. Only one of
// over largeBytes gets a large buffer, since a round may make many at once.
func withBuffer(bytes, largeBytes int, use func(buffer []byte) error) error {
	if bytes <= smallTransferBytes {
		buffer := smallBuffers.Get().(*[]byte)
		defer smallBuffers.Put(buffer)
		return use(*buffer)
	}
	pool := vfs.MediumBuffers
	if bytes > largeBytes {
		pool = vfs.LargeBuffers
	}
	buffer := pool.Get()
	defer pool.Put(buffer)
	return use(buffer)
}

func checksum(parts ...[]byte) (sum uint32) {
	for _, part := range parts {
		sum = crc32.Update(sum, castagnoli, part)
	}
	return sum
}

func appendChecksum(b []byte) []byte { return le.AppendUint32(b, checksum(b)) }

// cutChecksum undoes appendChecksum, and reports whether b was sound.
func cutChecksum(b []byte) ([]byte, bool) {
	n := len(b) - checksumBytes
	if n < 0 || checksum(b[:n]) != le.Uint32(b[n:]) {
		return nil, false
	}
	return b[:n], true
}

// sectorSize fits reads and writes of any length to the file system's unit.
type sectorSize int64

func (size sectorSize) roundUp(n int64) int64 { return n + int64(len(size.padding(n))) }

func (size sectorSize) roundDown(n int64) int64 { return n &^ int64(size-1) }

// padding returns the zeros that complete the last sector of n bytes.
func (size sectorSize) padding(n int64) []byte { return zeros[:-n&int64(size-1)] }

// write joins parts and writes them at offset, where a sector must start,
// padding the last sector with zeros.
func (size sectorSize) write(file vfs.File, offset int64, parts ...[]byte) error {
	bytes := 0
	for _, part := range parts {
		bytes += len(part)
	}
	return withBuffer(bytes, 2*transferBytes, func(buffer []byte) error { return size.writeThrough(buffer, file, offset, parts) })
}

func (size sectorSize) writeThrough(buffer []byte, file vfs.File, offset int64, parts [][]byte) error {
	held := 0
	for _, part := range parts {
		for len(part) > 0 {
			if held == len(buffer) {
				if _, err := file.WriteAt(buffer, offset); err != nil {
					return asDiskFull(err)
				}
				offset, held = offset+int64(held), 0
			}
			n := copy(buffer[held:], part)
			held, part = held+n, part[n:]
		}
	}
	held += copy(buffer[held:], size.padding(int64(held)))
	_, err := file.WriteAt(buffer[:held], offset)
	return asDiskFull(err)
}

func (size sectorSize) writeAndSync(file vfs.File, offset int64, parts ...[]byte) error {
	if err := size.write(file, offset, parts...); err != nil {
		return err
	}
	return file.Sync()
}

// view lends use the bytes from start up to end. With an error, they are those that came before it.
func (size sectorSize) view(file vfs.File, start, end int64, use func([]byte, error) error) error {
	from, through := size.roundDown(start), size.roundUp(end)
	if through-from > transferBytes {
		return use(size.read(file, start, end))
	}
	return withBuffer(int(through-from), vfs.MediumBufferBytes, func(buffer []byte) error {
		return use(size.readInto(buffer, file, start, end))
	})
}

// readInto is view into a buffer that has room for the sectors.
func (size sectorSize) readInto(buffer []byte, file vfs.File, start, end int64) ([]byte, error) {
	from, through := size.roundDown(start), size.roundUp(end)
	n, err := file.ReadAt(buffer[:through-from], from)
	b := within(buffer[:n], start-from, end-start)
	if int64(len(b)) == end-start {
		err = nil
	}
	return b, err
}

// read is view into a new buffer.
func (size sectorSize) read(file vfs.File, start, end int64) (b []byte, err error) {
	room := end - start
	if room > transferBytes { // a length that is wrong must not take more memory than the file has
		length, err := file.Size()
		if err != nil {
			return nil, err
		}
		room = min(room, length)
	}
	b = make([]byte, 0, room)
	for ; start < end && err == nil; start = size.roundDown(start) + transferBytes {
		err = size.view(file, start, min(end, size.roundDown(start)+transferBytes), func(part []byte, err error) error {
			b = append(b, part...)
			return err
		})
	}
	return b, err
}

// readFront returns the first limit bytes of file, or all if it is shorter.
func (size sectorSize) readFront(file vfs.File, limit int64) ([]byte, error) {
	end, err := file.Size()
	if err != nil {
		return nil, err
	}
	return size.read(file, 0, min(end, limit))
}
