package batch

import (
	"encoding/binary"
	"math"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/kafkaerr"
)

// Empty returns a batch with no records that takes up some offsets, as compaction
// might leave it. A producer id of -1 means that it has no producer.
func Empty(base int64, producerID int64, epoch int16, firstSequence, lastSequence int32) Batch {
	b := make(Batch, HeaderBytes)
	b.Stamp(base, -1)
	b[magicAt] = 2
	b.putInt64(producerIDAt, producerID)
	binary.BigEndian.PutUint16(b[producerEpochAt:], uint16(epoch))
	binary.BigEndian.PutUint32(b[sequenceAt:], uint32(firstSequence))
	binary.BigEndian.PutUint32(b[lastDeltaAt:], uint32((lastSequence-firstSequence)&math.MaxInt32))
	b.Seal()
	return b
}

// Split cuts what a fetch gave into its batches, and checks each one's checksum.
func Split(joined []byte) (batches []Batch, _ *kerr.Error) {
	for len(joined) > 0 {
		size := int64(len(joined))
		if size >= HeaderBytes {
			size = min(size, max(leaderEpochAt+int64(Batch(joined).int32At(lengthAt)), HeaderBytes))
		}
		b := Batch(joined[:size:size])
		if err := b.validateFraming(); err != nil {
			return nil, err
		}
		batches, joined = append(batches, b), joined[size:]
	}
	return batches, nil
}

// InspectStored is Split that also checks that a partition could hold the
// batches, in that order. Unlike a producer's, they may have gaps.
func InspectStored(joined []byte) ([]Batch, *kerr.Error) {
	batches, err := Split(joined)
	var next int64
	for _, b := range batches {
		if !b.storableFrom(next) {
			return nil, kafkaerr.New(kerr.InvalidRecord, "the batch at offset %d is out of order, or is none that a partition could hold", b.BaseOffset())
		}
		next = b.LastOffset() + 1
	}
	return batches, err
}

func (b Batch) storableFrom(next int64) bool {
	const maxOffset = math.MaxInt64 / 2
	_, marker := b.Verdict()
	if b.BaseOffset() < next || b.BaseOffset() > maxOffset || b.LastOffset() < b.BaseOffset() ||
		b.attributes()&deleteHorizonFlag != 0 || b.Control() != marker || (b.Transactional() && b.ProducerID() < 0) ||
		(b.ProducerID() >= 0 && ((b.BaseSequence() < 0 && !marker) || b.ProducerEpoch() < 0)) {
		return false
	}
	count, sound := int32(0), true
	next = b.BaseOffset()
	err := b.walk(func(record Record, _ []byte) bool {
		sound = next <= record.Offset && record.Offset <= b.LastOffset() && record.Timestamp <= b.MaxTimestamp()
		count, next = count+1, record.Offset+1
		return sound
	})
	return err == nil && sound && count == b.Count()
}
