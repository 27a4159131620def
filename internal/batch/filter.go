package batch

import (
	"bytes"
	"encoding/binary"
	"io"
	"math"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"github.com/quorlog/quorlog/internal/memory"
)

// Filter returns the batch with only the records that keep accepts, or b itself
// if that is all of them. The offsets, the last offset, the producer's sequence
// and the codec stay. Filtering in several steps gives the same bytes as in one.
func (b Batch) Filter(keep func(Record) bool) (Batch, error) {
	d, _ := deflaters.Get().(*deflater)
	defer d.release()
	count, newest := int32(0), int64(math.MinInt64)
	err := b.walk(func(record Record, encoded []byte) bool {
		if keep(record) {
			d.records, count, newest = append(d.records, encoded...), count+1, max(newest, record.Timestamp)
		}
		return true
	})
	if err != nil || count == b.Count() {
		return b, err
	}
	filtered := Batch(bytes.Clone(b[:HeaderBytes]))
	if count == 0 {
		newest = NoTimestamp
		filtered.putInt64(firstTimestampAt, NoTimestamp)
		filtered.putAttributes(b.attributes() &^ codecMask)
	} else if filtered, err = d.appendRecords(filtered, b.codec()); err != nil {
		return nil, err
	}
	filtered.putInt64(maxTimestampAt, newest)
	binary.BigEndian.PutUint32(filtered[countAt:], uint32(count))
	filtered.Seal()
	return filtered, nil
}

// A deflater holds the records that one batch keeps, and the encoders.
type deflater struct {
	records []byte
	gzip    *gzip.Writer
	lz4     *lz4.Writer
	zstd    *zstd.Encoder
}

var deflaters = sync.Pool{New: func() any { return new(deflater) }}

func (d *deflater) release() {
	if d.records = d.records[:0]; cap(d.records) > memory.InflaterBytes {
		d.records = nil
	}
	deflaters.Put(d)
}

func (d *deflater) appendRecords(b []byte, codec codec) (_ []byte, err error) {
	switch codec {
	case codecGzip:
		if d.gzip == nil {
			d.gzip = gzip.NewWriter(nil)
		}
		return d.appendStream(b, d.gzip)
	case codecSnappy:
		return append(b, snappy.Encode(nil, d.records)...), nil
	case codecLz4:
		if d.lz4 == nil {
			d.lz4 = lz4.NewWriter(nil)
			if err := d.lz4.Apply(lz4.BlockSizeOption(lz4.Block64Kb)); err != nil {
				return nil, err
			}
		}
		return d.appendStream(b, d.lz4)
	case codecZstd:
		if d.zstd == nil {
			if d.zstd, err = zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1)); err != nil {
				return nil, err
			}
		}
		return d.zstd.EncodeAll(d.records, b), nil
	default:
		return append(b, d.records...), nil
	}
}

type streamEncoder interface {
	io.WriteCloser
	Reset(io.Writer)
}

func (d *deflater) appendStream(b []byte, encoder streamEncoder) ([]byte, error) {
	output := bytes.NewBuffer(b)
	encoder.Reset(output)
	if _, err := encoder.Write(d.records); err != nil {
		return nil, err
	}
	err := encoder.Close()
	return output.Bytes(), err
}
