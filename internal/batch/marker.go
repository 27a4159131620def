package batch

import "encoding/binary"

// A marker is a control batch of one record, which ends its producer's
// transaction. Its fields are big-endian, and all but the verdict are 0.
//
//	key:   | version (2) | 0 to abort, 1 to commit (2) |
//	value: | version (2) | coordinator epoch (4) |
const (
	markerKeyBytes   = 4
	markerValueBytes = 6
)

// Transactional reports whether the batch is part of a transaction, or ends one.
func (b Batch) Transactional() bool { return b.attributes()&transactionalFlag != 0 }

// Control reports whether the batch is a marker.
func (b Batch) Control() bool { return b.attributes()&controlFlag != 0 }

// NewMarker returns the batch that ends a producer's transaction.
func NewMarker(producerID int64, epoch int16, commit bool, unixMilli int64) Batch {
	var key [markerKeyBytes]byte
	if commit {
		key[markerKeyBytes-1] = 1
	}
	record := append(binary.AppendVarint([]byte{0, 0, 0}, markerKeyBytes), key[:]...)                   // no attributes, and no deltas
	record = append(binary.AppendVarint(record, markerValueBytes), make([]byte, markerValueBytes+1)...) // and no headers
	b := Batch(append(binary.AppendVarint(Empty(0, producerID, epoch, -1, -1), int64(len(record))), record...))
	b.putAttributes(transactionalFlag | controlFlag)
	b.putInt64(firstTimestampAt, unixMilli)
	b.putInt64(maxTimestampAt, unixMilli)
	binary.BigEndian.PutUint32(b[countAt:], 1)
	b.Seal()
	return b
}

// Verdict returns what a marker says. It is not sound if b is no marker.
func (b Batch) Verdict() (commit, sound bool) {
	if b.attributes() != transactionalFlag|controlFlag || b.Count() != 1 {
		return false, false
	}
	for record := range b.Records() {
		if len(record.Key) == markerKeyBytes && len(record.Value) == markerValueBytes {
			kind := binary.BigEndian.Uint32(record.Key)
			return kind == 1, kind <= 1
		}
	}
	return false, false
}

// Settled returns b, or a copy of it, as a batch that is part of no transaction and so needs no marker.
func (b Batch) Settled() Batch {
	if !b.Transactional() {
		return b
	}
	settled := append(Batch(nil), b...)
	settled.putAttributes(b.attributes() &^ transactionalFlag)
	settled.Seal()
	return settled
}
