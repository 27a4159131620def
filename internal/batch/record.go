package batch

import (
	"encoding/binary"
	"iter"
)

// A Record is one record of a batch, without its headers. A null key or value is nil.
type Record struct {
	Offset, Timestamp int64
	Key, Value        []byte
}

// Records yields the records in order. A key or value is valid only until the
// next one is yielded, and the loop's body must not open another batch.
func (b Batch) Records() iter.Seq[Record] {
	return func(yield func(Record) bool) {
		_ = b.walk(func(record Record, _ []byte) bool { return yield(record) }) // Inspect has seen that this succeeds.
	}
}

// Java's readers refuse longer varints than these, whatever their value.
const (
	maxVarintBytes  = 5
	maxVarlongBytes = 10
)

// walk decompresses and parses the records until visit returns false.
func (b Batch) walk(visit func(record Record, encoded []byte) bool) error {
	if b.codec() == codecNone {
		return b.parse(b[HeaderBytes:], visit)
	}
	return decompress(b.codec(), b[HeaderBytes:], func(records []byte) error { return b.parse(records, visit) })
}

func (b Batch) parse(rest []byte, visit func(record Record, encoded []byte) bool) error {
	baseOffset, firstTimestamp := b.BaseOffset(), b.int64At(firstTimestampAt)
	appendTime := b.AppendTime() != NoTimestamp
	for records := (cursor{bytes: rest}); records.left() > 0; {
		begin := records.at
		fields := cursor{bytes: records.field(false)}
		fields.take(1) // The attributes are unused.
		var record Record
		record.Timestamp = firstTimestamp + fields.varint(maxVarlongBytes)
		record.Offset = baseOffset + fields.varint(maxVarintBytes)
		record.Key = fields.field(true)
		record.Value = fields.field(true)
		headers := fields.varint(maxVarintBytes)
		for ; headers > 0 && !fields.failed; headers-- {
			fields.field(false)
			fields.field(true)
		}
		if fields.failed || headers != 0 || fields.left() > 0 {
			return errMalformedRecord
		}
		if appendTime {
			record.Timestamp = b.MaxTimestamp()
		}
		if !visit(record, rest[begin:records.at]) {
			break
		}
	}
	return nil
}

// A cursor reads zigzag varints and the byte strings that they measure. Once a
// read has failed, the later results mean nothing.
type cursor struct {
	bytes  []byte
	at     int
	failed bool
}

func (c *cursor) left() int { return len(c.bytes) - c.at }

func (c *cursor) varint(maxBytes int) int64 {
	// Nearly all have one byte or two, and a small record has seven.
	if b := c.bytes[c.at:]; len(b) > 0 && b[0] < 0x80 {
		c.at++
		return unzigzag(int64(b[0]))
	} else if len(b) > 1 && b[1] < 0x80 {
		c.at += 2
		return unzigzag(int64(b[0]&0x7f) | int64(b[1])<<7)
	}
	value, size := binary.Varint(c.bytes[c.at:])
	if size <= 0 || size > maxBytes {
		c.failed = true
		return 0
	}
	c.at += size
	return value
}

func unzigzag(n int64) int64 { return n>>1 ^ -(n & 1) }

func (c *cursor) take(size int64) []byte {
	if size < 0 || size > int64(c.left()) {
		c.failed = true
		return nil
	}
	start := c.at
	c.at += int(size)
	return c.bytes[start:c.at:c.at]
}

func (c *cursor) field(nullable bool) []byte {
	size := c.varint(maxVarintBytes)
	if size == -1 && nullable {
		return nil
	}
	return c.take(size)
}
