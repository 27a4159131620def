package store

import (
	"bytes"
	"errors"
	"io"
	"sync"

	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/store/vfs"
)

// A snapshot file is a row of blocks, all full but the last. The journal holds
// the content's size. The checksum also covers the group, the file's number and
// the block's, so a block is sound only in its own place.
//
//	0        4         8             65536
//	+--------+---------+-------------+
//	| CRC32C | version |   content   |
//	+--------+---------+-------------+
const (
	blockBytes        = 64 << 10
	blockHeaderBytes  = 8
	blockContentBytes = blockBytes - blockHeaderBytes
	blocksPerTransfer = transferBytes / blockBytes
)

var errSnapshotEnded = errors.New("the snapshot is already finished or aborted")

func blockHeader(id fileID, block int64, version uint32, content []byte) []byte {
	place := le.AppendUint64(le.AppendUint64(le.AppendUint64(nil, uint64(id.group)), id.number), uint64(block))
	return le.AppendUint32(le.AppendUint32(nil, checksum(le.AppendUint32(place, version), content)), version)
}

// A SnapshotWriter writes a snapshot's content to a new file. Its methods block,
// and any one goroutine at a time may call them. Their errors do not stop the store.
type SnapshotWriter struct {
	disk    *disk
	id      fileID
	file    vfs.File
	held    []byte // content not yet written
	written int64
	err     error
}

// NewSnapshot returns a writer for a group's next snapshot. It does no I/O.
// The snapshot takes effect by a Write that names the finished file.
func (s *Store) NewSnapshot(id raft.GroupID) *SnapshotWriter {
	return &SnapshotWriter{disk: s.disk, id: fileID{id, s.newFileNumber(), snapshotFile}}
}

// Write adds to the content.
func (w *SnapshotWriter) Write(b []byte) (n int, err error) {
	const limit = blocksPerTransfer * blockContentBytes
	for n < len(b) && w.err == nil {
		part := b[n:min(len(b), n+limit-len(w.held))]
		w.held, n = append(w.held, part...), n+len(part)
		if len(w.held) == limit {
			w.err = w.writeHeld()
		}
	}
	return n, w.err
}

func (w *SnapshotWriter) writeHeld() (err error) {
	if w.file == nil {
		if w.file, err = w.disk.create(w.id.String()); err != nil {
			return err
		}
	}
	first := w.written / blockContentBytes
	var parts [][]byte
	for block, rest := first, w.held; len(rest) > 0; block++ {
		content := rest[:min(len(rest), blockContentBytes)]
		parts, rest = append(parts, blockHeader(w.id, block, formatVersion, content), content), rest[len(content):]
	}
	w.written, w.held = w.written+int64(len(w.held)), w.held[:0]
	return w.disk.sector.write(w.file, first*blockBytes, parts...)
}

// Finish makes the file and its name durable, and returns its number and the
// content's size. If it fails, it removes the file.
func (w *SnapshotWriter) Finish() (file uint64, bytes int64, err error) {
	if errors.Is(w.err, errSnapshotEnded) {
		return 0, 0, w.err
	}
	if err = w.err; err == nil {
		err = runNow([]job{w.writeHeld, func() error { return w.file.Sync() }, w.disk.dir.Sync})
	}
	if err != nil {
		w.Abort()
		return 0, 0, err
	}
	w.end()
	return w.id.number, w.written, nil
}

// Abort removes the file, finished or not. No Write to the store may have named it.
func (w *SnapshotWriter) Abort() {
	w.end()
	_ = w.disk.remove(w.id) // failing that, the next Open removes it
}

func (w *SnapshotWriter) end() {
	if w.file != nil {
		closeSynced(w.file)
	}
	w.file, w.held, w.err = nil, nil, errSnapshotEnded
}

// A SnapshotReader reads the content of one snapshot, and keeps its file from being removed.
type SnapshotReader struct {
	store       *Store
	id          fileID
	snapshot    raft.Snapshot
	aheadBlocks int64
	closed      bool

	mu      sync.Mutex
	ahead   []byte // verified content that the last transfer had to spare
	aheadAt int64
	damage  *DamageError // the first that a read met
}

// OpenSnapshot returns a reader of a group's snapshot as of the staged writes.
// It does no I/O. If the group has none, the content is empty.
func (s *Store) OpenSnapshot(id raft.GroupID) *SnapshotReader {
	r := &SnapshotReader{store: s, aheadBlocks: blocksPerTransfer}
	if g := s.groups[id]; g != nil {
		r.snapshot = g.stored.Snapshot
	}
	r.id = fileID{id, r.snapshot.File, snapshotFile}
	s.pin(r.id)
	return r
}

// Snapshot returns the snapshot that r reads.
func (r *SnapshotReader) Snapshot() raft.Snapshot { return r.snapshot }

// SkipReadAhead suits r to a single read at a random place.
func (r *SnapshotReader) SkipReadAhead() { r.aheadBlocks = 1 }

// ReadAt implements io.ReaderAt. It blocks, and any goroutine may call it.
func (r *SnapshotReader) ReadAt(b []byte, offset int64) (n int, err error) {
	if offset < 0 {
		return 0, errors.New("negative offset in a snapshot")
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for at := offset; n < len(b); at = offset + int64(n) {
		if at >= r.snapshot.Bytes {
			return n, io.EOF
		}
		if r.aheadAt <= at && at < r.aheadAt+int64(len(r.ahead)) {
			n += copy(b[n:], r.ahead[at-r.aheadAt:])
			continue
		}
		// An error that follows some content comes again, if the read gets that far.
		copied, err := r.transfer(b[n:], at)
		if n += copied; copied == 0 {
			err = asDamage(err, DamageError{File: r.id.String(), Group: r.id.group})
			if r.damage == nil {
				r.damage, _ = errors.AsType[*DamageError](err)
			}
			return n, err
		}
	}
	return n, nil
}

// transfer reads the disk once. It copies the verified content at an offset to b, and keeps what is left over.
func (r *SnapshotReader) transfer(b []byte, at int64) (n int, err error) {
	blocksFor := func(bytes int64) int64 { return (bytes + blockContentBytes - 1) / blockContentBytes }
	first, skip := at/blockContentBytes, at%blockContentBytes
	count := min(max(blocksFor(skip+int64(len(b))), r.aheadBlocks), blocksPerTransfer)
	end := min((first+count)*blockBytes, r.snapshot.Bytes+blocksFor(r.snapshot.Bytes)*blockHeaderBytes)
	r.ahead, r.aheadAt = r.ahead[:0], at+int64(len(b))
	err = r.store.disk.view(r.id, first*blockBytes, end, func(blocks []byte, err error) error {
		for i := int64(0); err == nil && i*blockBytes < int64(len(blocks)); i, skip = i+1, 0 {
			var content []byte
			if content, err = r.verify(first+i, within(blocks, i*blockBytes, blockBytes)); err == nil {
				copied := copy(b[n:], content[skip:])
				n, r.ahead = n+copied, append(r.ahead, content[skip:][copied:]...)
			}
		}
		return err
	})
	return n, err
}

// verify returns the content of a block that is sound.
func (r *SnapshotReader) verify(number int64, block []byte) ([]byte, error) {
	version, content := le.Uint32(block[checksumBytes:]), block[blockHeaderBytes:]
	if !bytes.Equal(block[:blockHeaderBytes], blockHeader(r.id, number, version, content)) {
		return nil, errChecksum
	}
	if version > formatVersion {
		return nil, checkVersion(r.id.String(), version)
	}
	return content, nil
}

// Close lets the file go, and reports any damage that a read met. The store's
// owner calls it, when no ReadAt is running.
func (r *SnapshotReader) Close() {
	if !r.closed {
		r.closed = true
		if r.store.unpin(r.id); r.damage != nil {
			r.store.noteBadSnapshot(r.id, r.damage)
		}
	}
}
