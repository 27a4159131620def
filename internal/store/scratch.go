package store

import (
	"fmt"
	"iter"

	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/store/vfs"
)

// A Scratch is a file for work that outgrows memory. It is never synced, and is
// named as a snapshot that no Write records, so Open removes it after a crash.
// Its methods and its tapes' block, and any one goroutine at a time may call them.
// After an error they do nothing, and the store runs on.
type Scratch struct {
	disk *disk
	id   fileID
	file vfs.File
	end  int64
	err  error
}

// NewScratch returns an empty Scratch. It does no I/O.
func (s *Store) NewScratch(id raft.GroupID) *Scratch {
	return &Scratch{disk: s.disk, id: fileID{id, s.newFileNumber(), snapshotFile}}
}

// Err returns the first error. Nothing that was read may be trusted until it has returned nil.
func (s *Scratch) Err() error { return s.err }

// Remove frees the file.
func (s *Scratch) Remove() {
	if s.file != nil {
		closeSynced(s.file)
		_ = s.disk.remove(s.id) // failing that, the next Open removes it
	}
}

// A Tape is a sequence of chunks in a Scratch. Its last chunk is in memory.
type Tape struct {
	scratch    *Scratch
	chunkBytes int
	written    []extent
	held       []byte
}

type extent struct {
	start, end int64
	checksum   uint32
}

// NewTape returns an empty tape, whose chunks will be about so large.
func (s *Scratch) NewTape(chunkBytes int) *Tape { return &Tape{scratch: s, chunkBytes: chunkBytes} }

// Append adds an item, which no chunk's end will split.
func (t *Tape) Append(item []byte) {
	if len(t.held)+len(item) > t.chunkBytes {
		t.flush()
	}
	t.held = append(t.held, item...)
}

// flush moves the last chunk to the file.
func (t *Tape) flush() {
	s, chunk := t.scratch, t.held
	if t.held = nil; len(chunk) == 0 || s.err != nil {
		return
	}
	if s.file == nil {
		if s.file, s.err = s.disk.create(s.id.String()); s.err != nil {
			return
		}
	}
	s.err = s.disk.sector.write(s.file, s.end, chunk)
	t.written = append(t.written, extent{s.end, s.end + int64(len(chunk)), checksum(chunk)})
	s.end += s.disk.sector.roundUp(int64(len(chunk)))
}

// Chunk returns the nth chunk, or nil past the last or after an error.
func (t *Tape) Chunk(n int) (chunk []byte) {
	s := t.scratch
	switch {
	case s.err != nil || n > len(t.written):
		return nil
	case n == len(t.written):
		return t.held
	}
	at := t.written[n]
	if chunk, s.err = s.disk.sector.read(s.file, at.start, at.end); s.err == nil && checksum(chunk) != at.checksum {
		s.err = errChecksum
	}
	if s.err != nil {
		s.err = fmt.Errorf("read %s: %w", s.id, s.err)
		return nil
	}
	return chunk
}

// Chunks yields the chunks in order.
func (t *Tape) Chunks() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for n := 0; ; n++ {
			if chunk := t.Chunk(n); chunk == nil || !yield(chunk) {
				return
			}
		}
	}
}
