// Package batchtest builds and reads record batches for tests and the simulator.
package batchtest

import (
	"bytes"
	"encoding/binary"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/batch"
)

// Transactional is the attribute of a batch that is part of a transaction.
const Transactional = 0x10

// New returns an uncompressed batch as a producer sends it, in which record i
// has the time timestamp+i. A producer that is not idempotent has -1 for its id,
// epoch and sequence.
func New(producerID int64, epoch int16, sequence int32, timestamp int64, values ...[]byte) batch.Batch {
	records := make([]kmsg.Record, len(values))
	for i, value := range values {
		records[i] = kmsg.Record{TimestampDelta64: int64(i), OffsetDelta: int32(i), Value: value}
	}
	last := len(values) - 1
	return Encode(kmsg.RecordBatch{
		PartitionLeaderEpoch: -1,
		Magic:                2,
		LastOffsetDelta:      int32(last),
		FirstTimestamp:       timestamp,
		MaxTimestamp:         timestamp + int64(last),
		ProducerID:           producerID,
		ProducerEpoch:        epoch,
		FirstSequence:        sequence,
		NumRecords:           int32(len(values)),
		Records:              EncodeRecords(records...),
	})
}

// Encode returns the batch with these fields, and the right length and CRC.
func Encode(fields kmsg.RecordBatch) batch.Batch {
	b := batch.Batch(fields.AppendTo(nil))
	b.Seal()
	return b
}

// EncodeRecords returns the records, uncompressed, each with the right length.
func EncodeRecords(records ...kmsg.Record) []byte {
	var encoded, scratch []byte
	for _, record := range records {
		record.Length = 0 // So that it takes one byte.
		scratch = record.AppendTo(scratch[:0])
		encoded = append(binary.AppendVarint(encoded, int64(len(scratch)-1)), scratch[1:]...)
	}
	return encoded
}

// Values returns copies of the values of a valid batch, with any codec.
func Values(b batch.Batch) [][]byte {
	values := make([][]byte, 0, b.Count())
	for record := range b.Records() {
		values = append(values, bytes.Clone(record.Value))
	}
	return values
}
