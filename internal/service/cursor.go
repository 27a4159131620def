package service

import (
	"github.com/quorlog/quorlog/internal/batch"
	"github.com/quorlog/quorlog/internal/partition"
)

// A cursor is a consumer's place in one partition. It is read only when it is
// due, so one that has reached the end costs nothing until its partition moves.
type cursor struct {
	Read
	session *session
	watch   partition.Watch
	// These are the offsets that the consumer last heard.
	toldStart, toldStable, toldEnd int64
	// due is set while it waits to be read, and seen once the fetch under way has read it.
	due, seen bool
	forgotten bool
}

// aim takes what the consumer asks for, and ignores any outcome in r.
func (c *cursor) aim(r *Read) {
	c.Read = Read{PartitionRef: r.PartitionRef, LeaderEpoch: r.LeaderEpoch, Offset: r.Offset, MaxBytes: r.MaxBytes}
	c.markDue()
}

func (c *cursor) markDue() {
	if !c.due {
		c.due, c.session.due = true, append(c.session.due, c)
	}
}

// Moved implements partition.Watcher.
func (c *cursor) Moved(bytes int, stale bool) {
	if c.markDue(); c.session.fetch != nil {
		c.session.fetch.moved(bytes, stale)
	}
}

// atRest reports whether reading again would give nothing, until the partition moves.
func (c *cursor) atRest() bool { return c.Err == nil && c.Instead == 0 && c.Offset >= c.limit() }

// limit returns the offset before which the consumer may read.
func (c *cursor) limit() int64 {
	if c.session.committed {
		return c.StableOffset
	}
	return c.EndOffset
}

func (c *cursor) hasNews() bool {
	return c.Err != nil || c.Instead != 0 || len(c.Batches) > 0 ||
		c.StartOffset != c.toldStart || c.StableOffset != c.toldStable || c.EndOffset != c.toldEnd
}

// nextOffset is where the consumer will be once it has the batches.
func (c *cursor) nextOffset() int64 {
	if len(c.Batches) == 0 {
		return c.Offset
	}
	return offsetAfter(c.Batches)
}

func offsetAfter(batches [][]byte) int64 {
	return batch.Batch(batches[len(batches)-1]).LastOffset() + 1
}

func totalBytes(batches [][]byte) (bytes int) {
	for _, b := range batches {
		bytes += len(b)
	}
	return bytes
}
