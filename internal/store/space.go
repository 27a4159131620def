package store

import (
	"cmp"
	"math"

	"github.com/quorlog/quorlog/internal/store/vfs"
)

const (
	maxDefaultReserveBytes = 256 << 20
	// A quiet store looks at the free space this often, since other programs take it too.
	quietProbeTicks = 10
)

// space is what the store knows of the room on its disk.
type space struct {
	vfs.Space       // at the latest probe
	written   int64 // what the store has added since that probe began
	low       bool  // the room fell below the reserve, and has not yet risen well above it
	scarce    bool  // the same, for the last quarter of the reserve
	probing   bool

	waiting int      // batches of jobs that were starved, and have not succeeded since
	retries []func() // for the next Tick
}

// Full reports that the disk is nearly full, or that a write is waiting for
// space. The store refuses nothing: its caller should hold back all but small writes.
func (s *Store) Full() bool { return s.Exhausted() || s.spaceIsLow() }

// Exhausted reports that the disk is Full, and down to a quarter of its reserve
// or less. Its caller should hold back all but the writes that free space.
func (s *Store) Exhausted() bool {
	return s.space.waiting > 0 || s.fills.starved || s.spaceIsScarce()
}

// Space returns the disk's size and room as last measured, or zero if the system does not say.
func (s *Store) Space() vfs.Space {
	if s.space.TotalBytes == math.MaxInt64 {
		return vfs.Space{}
	}
	return s.space.Space
}

// FreeBytes returns the room that will be left once all that is staged is written.
func (s *Store) FreeBytes() int64 {
	return s.space.FreeBytes - s.space.written - int64(s.staged.bytes+s.tailBytes)
}

// SpareBytes returns what can be added while twice the reserve stays free. It may be negative.
func (s *Store) SpareBytes() int64 { return s.FreeBytes() - 2*s.reserveBytes() }

func (s *Store) reserveBytes() int64 {
	return cmp.Or(int64(s.options.ReserveBytes), min(maxDefaultReserveBytes, s.space.TotalBytes/8))
}

func (s *Store) spaceIsLow() bool { return s.spaceIsBelow(s.reserveBytes(), s.space.low) }

func (s *Store) spaceIsScarce() bool { return s.spaceIsBelow(s.reserveBytes()/4, s.space.scarce) }

func (s *Store) spaceIsBelow(bytes int64, wasBelow bool) bool {
	if wasBelow {
		bytes += bytes / 4
	}
	return s.FreeBytes() < bytes
}

// measureSpace returns the space on a disk. One that does not say counts as endless, until a write fails.
func measureSpace(dir vfs.Dir) (vfs.Space, error) {
	measured, err := dir.Space()
	if err != nil || measured.TotalBytes <= 0 {
		measured = vfs.Space{FreeBytes: math.MaxInt64, TotalBytes: math.MaxInt64}
	}
	return measured, err
}

// tickSpace tries again what was starved, and measures the disk if that is due.
func (s *Store) tickSpace() {
	sp := &s.space
	retries := sp.retries
	sp.retries, s.fills.resting = nil, false
	for _, retry := range retries {
		retry()
	}
	if sp.probing || (sp.written == 0 && !s.Full() && s.ticks%quietProbeTicks != 0) {
		return
	}
	var (
		measured vfs.Space
		err      error
	)
	seen := sp.written
	sp.probing = true
	s.run(func() { measured, err = measureSpace(s.disk.dir) }, func() {
		if sp.probing = false; err == nil {
			sp.Space, sp.written = measured, sp.written-seen
			sp.low, sp.scarce = s.spaceIsLow(), s.spaceIsScarce()
		}
	})
}

// fitToDisk returns the size that was asked for, or else the usual one, cut down to suit a small disk.
func (s *Store) fitToDisk(asked int, usual, share int64) int64 {
	if asked != 0 {
		return int64(asked)
	}
	return min(usual, max(s.space.TotalBytes/share, 64<<10))
}

func pieceBytes(pieces []piece) (bytes int64) {
	for _, p := range pieces {
		bytes += p.bytes - p.start
	}
	return bytes
}
