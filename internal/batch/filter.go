package batch

import (
	"encoding/binary"
	"math"
	"sync"

	"github.com/quorlog/quorlog/internal/memory"
)

// keptRecords holds buffers for the records that one batch keeps.
var keptRecords = sync.Pool{New: func() any { return new([]byte) }}

// Filter returns the batch with only the records that keep accepts, or b itself
// if that is all of them. The offsets, the last offset, the producer's sequence
// and the codec stay. Filtering in several steps gives the same bytes as in one.
func (b Batch) Filter(keep func(Record) bool) (Batch, error) {
	kept := keptRecords.Get().(*[]byte)
	defer func() {
		if *kept = (*kept)[:0]; cap(*kept) <= memory.InflaterBytes {
			keptRecords.Put(kept)
		}
	}()
	count, newest := int32(0), int64(math.MinInt64)
	err := b.walk(func(record Record, encoded []byte) bool {
		if keep(record) {
			*kept, count, newest = append(*kept, encoded...), count+1, max(newest, record.Timestamp)
		}
		return true
	})
	if err != nil || count == b.Count() {
		return b, err
	}
	compression := Compression{codec: b.codec()}
	if count == 0 {
		compression, newest = Compression{}, NoTimestamp
	}
	filtered, err := b.withRecords(*kept, compression, math.MaxInt)
	if err != nil {
		return nil, err
	}
	if count == 0 {
		filtered.putInt64(firstTimestampAt, NoTimestamp)
	}
	filtered.putInt64(maxTimestampAt, newest)
	binary.BigEndian.PutUint32(filtered[countAt:], uint32(count))
	filtered.Seal()
	return filtered, nil
}
