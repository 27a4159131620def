package differential

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const codecMask = 7

// A batch's attributes, besides its codec.
const (
	logAppendTime = 1 << (3 + iota)
	transactional
	control
)

// Where a batch's length ends, and its checksum.
const lengthEnd, checksumEnd = 12, 21

// recordTime is that of a batch's first record. Each later one is a second younger.
var recordTime = started.Add(-time.Hour).UnixMilli()

func checksum(data []byte) uint32 { return crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli)) }

type batch struct{ kmsg.RecordBatch }

// records returns a batch of records with keys, from a producer that is not idempotent.
func records(count int) *batch {
	all := make([]kmsg.Record, count)
	for i := range all {
		all[i] = kmsg.Record{OffsetDelta: int32(i), TimestampDelta64: int64(i) * 1000, Key: []byte("key"), Value: fmt.Append(nil, "value ", i)}
	}
	return batchOf(all...)
}

func batchOf(all ...kmsg.Record) *batch {
	b := &batch{kmsg.RecordBatch{
		PartitionLeaderEpoch: -1, Magic: 2, LastOffsetDelta: int32(len(all)) - 1, NumRecords: int32(len(all)),
		FirstTimestamp: recordTime, MaxTimestamp: recordTime, ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1,
	}}
	for _, record := range all {
		body := record.AppendTo(nil)[1:] // without its length, which is 0
		b.Records = append(binary.AppendVarint(b.Records, int64(len(body))), body...)
		b.MaxTimestamp = max(b.MaxTimestamp, recordTime+record.TimestampDelta64)
	}
	return b
}

// after moves the records' times on.
func (b *batch) after(d time.Duration) *batch {
	b.FirstTimestamp, b.MaxTimestamp = b.FirstTimestamp+d.Milliseconds(), b.MaxTimestamp+d.Milliseconds()
	return b
}

func (b *batch) from(p producer, sequence int32) *batch {
	if b.ProducerID, b.ProducerEpoch, b.FirstSequence = p.id, p.epoch, sequence; p.name != "" {
		b.Attributes |= transactional
	}
	return b
}

func (b *batch) compressed(codec kgo.CompressionCodec) *batch {
	compressor, err := kgo.DefaultCompressor(codec)
	check(err)
	compressed, attribute := compressor.Compress(new(bytes.Buffer), b.Records)
	b.Records, b.Attributes = compressed, b.Attributes|int16(attribute)
	return b
}

// bytes has the right length and checksum.
func (b *batch) bytes() []byte {
	encoded := b.AppendTo(nil)
	binary.BigEndian.PutUint32(encoded[lengthEnd-4:], uint32(len(encoded)-lengthEnd))
	binary.BigEndian.PutUint32(encoded[checksumEnd-4:], checksum(encoded[checksumEnd:]))
	return encoded
}

// readBatches skips a last batch that is cut short, as clients do. A checksum covers times and ids, so a right one becomes 0.
// Records are given decompressed, and then without the length, since no two encoders agree.
func readBatches(data []byte) []kmsg.RecordBatch {
	batches := []kmsg.RecordBatch{}
	for b := (kmsg.RecordBatch{}); b.ReadFrom(data) == nil; data = data[lengthEnd+b.Length:] {
		b.CRC ^= int32(checksum(data[checksumEnd : lengthEnd+b.Length]))
		read := b
		if plain, err := kgo.DefaultDecompressor().Decompress(b.Records, kgo.CompressionCodecType(b.Attributes&codecMask)); err == nil && b.Attributes&codecMask != 0 {
			read.Records, read.Length = plain, 0
		}
		batches = append(batches, read)
	}
	return batches
}
