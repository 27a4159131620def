package batch

import (
	"encoding/binary"
	"errors"
	"math"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/kafkaerr"
)

var errMalformedRecord = errors.New("a record's fields do not add up to its length")

// A Summary is what a topic's settings may object to in a sound batch.
type Summary struct {
	// Oldest is the least timestamp other than -1, or math.MaxInt64 if there is none.
	Oldest int64
	// These are the places of the first records that have no key, the least timestamp and the greatest.
	// KeylessAt is -1 if every record has a key.
	KeylessAt, OldestAt, NewestAt int32
	// InflatedBytes is the size of the largest record, without its length, if the batch is compressed.
	InflatedBytes int32
}

// Inspect checks that b is exactly one batch that a producer may write and
// every consumer can read. It repairs a wrong max timestamp or timestamp type in place, since some
// clients leave that to the broker.
//
// Only damage that may have happened on the way is CORRUPT_MESSAGE, because
// clients retry that.
func Inspect(b []byte, produceVersion int16) (summary Summary, err *kerr.Error) {
	if err := Batch(b).validateFraming(); err != nil {
		return summary, err
	}
	if err := Batch(b).validateHeader(produceVersion); err != nil {
		return summary, err
	}
	if attributes := Batch(b).attributes(); attributes&appendTimeFlag != 0 { // as in a batch that is copied from another log
		Batch(b).putAttributes(attributes &^ appendTimeFlag)
		Batch(b).Seal()
	}
	err = Batch(b).validateRecords(&summary)
	return summary, err
}

func (b Batch) validateFraming() *kerr.Error {
	if len(b) > magicAt && b[magicAt] > 2 {
		return kafkaerr.New(kerr.CorruptMessage, "there is no record format %d", b[magicAt])
	}
	if len(b) > magicAt && b[magicAt] < 2 {
		return kafkaerr.New(kerr.InvalidRecord, "record format %d is not served: use format 2 (Kafka 0.11 or later)", b[magicAt])
	}
	if len(b) < HeaderBytes {
		return kafkaerr.New(kerr.InvalidRecord, "%d bytes are too few for a record batch", len(b))
	}
	switch size := leaderEpochAt + int64(b.int32At(lengthAt)); {
	case size < HeaderBytes:
		return kafkaerr.New(kerr.CorruptMessage, "the batch claims %d bytes, fewer than its header", size)
	case size != int64(len(b)):
		return kafkaerr.New(kerr.InvalidRecord, "a partition takes exactly one batch, but %d bytes came with a batch of %d", len(b), size)
	case uint32(b.int32At(crcAt)) != b.checksum():
		return kafkaerr.New(kerr.CorruptMessage, "the batch fails its checksum")
	}
	return nil
}

func (b Batch) validateHeader(produceVersion int16) *kerr.Error {
	switch attributes := b.attributes(); {
	case b.BaseOffset() != 0:
		return kafkaerr.New(kerr.InvalidRecord, "the batch's base offset is %d, not 0", b.BaseOffset())
	case b.Count() <= 0 || b.LastOffset() != int64(b.Count())-1:
		return kafkaerr.New(kerr.InvalidRecord, "the batch counts %d records, with a last offset of %d", b.Count(), b.LastOffset())
	case attributes&(controlFlag|deleteHorizonFlag) != 0:
		return kafkaerr.New(kerr.InvalidRecord, "only a broker may write a control batch or a delete horizon")
	case b.Transactional() && b.ProducerID() < 0:
		return kafkaerr.New(kerr.InvalidRecord, "a transactional batch needs a producer id")
	case b.ProducerID() >= 0 && (b.BaseSequence() < 0 || b.ProducerEpoch() < 0):
		return kafkaerr.New(kerr.InvalidRecord, "producer %d sent a negative sequence or epoch", b.ProducerID())
	case b.codec() == codecZstd && produceVersion < 7:
		return kafkaerr.New(kerr.UnsupportedCompressionType, "zstd needs Produce version 7 or later")
	}
	return nil
}

func (b Batch) validateRecords(summary *Summary) *kerr.Error {
	summary.Oldest, summary.KeylessAt = math.MaxInt64, -1
	compressed := b.codec() != codecNone
	count, maxTimestamp, inOrder := int64(0), int64(math.MinInt64), true
	err := b.walk(func(record Record, encoded []byte) bool {
		inOrder = record.Offset == count
		if compressed && len(encoded) > int(summary.InflatedBytes) {
			size, _ := binary.Varint(encoded)
			summary.InflatedBytes = max(summary.InflatedBytes, int32(size))
		}
		if summary.KeylessAt < 0 && record.Key == nil {
			summary.KeylessAt = int32(count)
		}
		if record.Timestamp < summary.Oldest && record.Timestamp != NoTimestamp {
			summary.Oldest, summary.OldestAt = record.Timestamp, int32(count)
		}
		if record.Timestamp > maxTimestamp {
			maxTimestamp, summary.NewestAt = record.Timestamp, int32(count)
		}
		count++
		return inOrder
	})
	switch {
	case errors.Is(err, errInflatesTooFar):
		return kafkaerr.New(kerr.MessageTooLarge, "%v: send smaller batches", err)
	case err != nil:
		return kafkaerr.New(kerr.InvalidRecord, "the records cannot be read: %v", err)
	case !inOrder:
		return kafkaerr.New(kerr.InvalidRecord, "record %d has the wrong offset delta", count-1)
	case count != int64(b.Count()):
		return kafkaerr.New(kerr.InvalidRecord, "the batch counts %d records but holds %d", b.Count(), count)
	}
	if maxTimestamp != b.MaxTimestamp() {
		b.putInt64(maxTimestampAt, maxTimestamp)
		b.Seal()
	}
	return nil
}
