package batch

import (
	"encoding/binary"
	"hash/crc32"
	"math"
)

// A Batch is one record batch. Its header is big-endian:
//
//	0             8        12             16      17    21           23
//	| base offset | length | leader epoch | magic | CRC | attributes | last offset delta |
//	27                35              43            51               53         57      61
//	| first timestamp | max timestamp | producer id | producer epoch | sequence | count | records
//
// The length counts from the leader epoch on. The CRC covers the attributes and
// all that follows, so the offset and the epoch can be stamped without it.
type Batch []byte

// HeaderBytes is the size of a batch without its records.
const HeaderBytes = 61

// MaxBytes bounds a batch, whatever its topic's max.message.bytes says.
const MaxBytes = 32 << 20

// NoTimestamp is the time of a record that has none.
const NoTimestamp = -1

const (
	lengthAt         = 8
	leaderEpochAt    = 12
	magicAt          = 16
	crcAt            = 17
	attributesAt     = 21
	lastDeltaAt      = 23
	firstTimestampAt = 27
	maxTimestampAt   = 35
	producerIDAt     = 43
	producerEpochAt  = 51
	sequenceAt       = 53
	countAt          = 57
)

// The bits of the attributes.
const (
	codecMask         = 0x07
	appendTimeFlag    = 0x08
	transactionalFlag = 0x10
	controlFlag       = 0x20
	deleteHorizonFlag = 0x40
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// BaseOffset returns the offset of the first record.
func (b Batch) BaseOffset() int64 { return b.int64At(0) }

// LastOffset returns the offset of the last record.
func (b Batch) LastOffset() int64 { return b.BaseOffset() + int64(b.int32At(lastDeltaAt)) }

// LeaderEpoch returns the epoch of the leader that appended the batch.
func (b Batch) LeaderEpoch() int32 { return b.int32At(leaderEpochAt) }

// Count returns the number of records.
func (b Batch) Count() int32 { return b.int32At(countAt) }

// MaxTimestamp returns the latest time of any record, in Unix milliseconds.
func (b Batch) MaxTimestamp() int64 { return b.int64At(maxTimestampAt) }

// ProducerID returns the producer's id. It is negative unless the producer is idempotent.
func (b Batch) ProducerID() int64 { return b.int64At(producerIDAt) }

// ProducerEpoch returns an idempotent producer's epoch.
func (b Batch) ProducerEpoch() int16 { return b.int16At(producerEpochAt) }

// BaseSequence returns an idempotent producer's number for the first record.
func (b Batch) BaseSequence() int32 { return b.int32At(sequenceAt) }

// LastSequence returns the number of the last record, or -1 if the batch has no
// sequence. Sequences wrap to 0 at 2^31.
func (b Batch) LastSequence() int32 {
	if b.BaseSequence() < 0 {
		return -1
	}
	return (b.BaseSequence() + b.int32At(lastDeltaAt)) & math.MaxInt32
}

// Stamp gives the batch its place in a partition.
func (b Batch) Stamp(baseOffset int64, leaderEpoch int32) {
	binary.BigEndian.PutUint64(b, uint64(baseOffset))
	binary.BigEndian.PutUint32(b[leaderEpochAt:], uint32(leaderEpoch))
}

// StampTime gives every record the broker's time, for LogAppendTime.
func (b Batch) StampTime(unixMilli int64) {
	b.putAttributes(b.attributes() | appendTimeFlag)
	b.putInt64(maxTimestampAt, unixMilli)
	b.Seal()
}

// AppendTime returns the time that StampTime gave, or NoTimestamp.
func (b Batch) AppendTime() int64 {
	if b.attributes()&appendTimeFlag == 0 {
		return NoTimestamp
	}
	return b.MaxTimestamp()
}

// Seal sets the length and the CRC to match the rest of the batch.
func (b Batch) Seal() {
	binary.BigEndian.PutUint32(b[lengthAt:], uint32(len(b)-leaderEpochAt))
	binary.BigEndian.PutUint32(b[crcAt:], b.checksum())
}

func (b Batch) codec() codec      { return codec(b.attributes() & codecMask) }
func (b Batch) attributes() int16 { return b.int16At(attributesAt) }
func (b Batch) checksum() uint32  { return crc32.Checksum(b[attributesAt:], castagnoli) }

func (b Batch) putAttributes(attributes int16) {
	binary.BigEndian.PutUint16(b[attributesAt:], uint16(attributes))
}
func (b Batch) putInt64(at int, value int64) { binary.BigEndian.PutUint64(b[at:], uint64(value)) }

func (b Batch) int16At(at int) int16 { return int16(binary.BigEndian.Uint16(b[at:])) }
func (b Batch) int32At(at int) int32 { return int32(binary.BigEndian.Uint32(b[at:])) }
func (b Batch) int64At(at int) int64 { return int64(binary.BigEndian.Uint64(b[at:])) }
