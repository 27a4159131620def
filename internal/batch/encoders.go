package batch

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

const (
	// An encoder's memory follows from these, whatever the batch's size.
	snappyBlockBytes, zstdWindowBytes = 64 << 10, 1 << 20
	// lz4FastLevel is Kafka's default, and the one level at which it does not use the slow compressor.
	lz4FastLevel = 9
)

// ErrTooLarge says that a batch would outgrow its limit.
var ErrTooLarge = errors.New("the batch would be too large")

// A Compression is a codec at some level. The zero value leaves records uncompressed.
type Compression struct {
	codec codec
	// effort is the encoder's own level, or zero for its default.
	effort int
}

// CompressionOf takes the values of Kafka's compression.type and of that codec's level.
// It reports false for any other name, such as "producer".
func CompressionOf(name string, level int) (c Compression, known bool) {
	c.codec = codec(slices.Index([]string{"uncompressed", "gzip", "snappy", "lz4", "zstd"}, name))
	switch {
	case c.codec == codecGzip:
		c.effort = min(max(level, 0), gzip.BestCompression)
	case c.codec == codecLz4 && level != lz4FastLevel:
		c.effort = 1
	case c.codec == codecZstd && level != 0: // The best encoder takes over 30 MiB.
		c.effort = int(min(zstd.EncoderLevelFromZstd(level), zstd.SpeedBetterCompression))
	}
	return c, c.codec >= 0
}

// RecompressedBound returns the most bytes that Recompress could give, or zero if the batch has the codec already.
// The batch need not have been inspected.
func (b Batch) RecompressedBound(c Compression) int {
	recordBytes := len(b) - HeaderBytes
	if recordBytes < 0 || b.codec() == c.codec {
		return 0
	}
	if b.codec() != codecNone {
		recordBytes = MaxDecompressedBytes
	}
	const framingBytes = 64
	return HeaderBytes + framingBytes + recordBytes + recordBytes/6 // No codec adds more than snappy.
}

// Recompress returns a copy of the batch with another codec. It stops with ErrTooLarge as soon as that passes maxBytes.
func (b Batch) Recompress(c Compression, maxBytes int) (recompressed Batch, _ error) {
	err := decompress(b.codec(), b[HeaderBytes:], func(records []byte) (err error) {
		if recompressed, err = b.withRecords(records, c, maxBytes); err == nil {
			recompressed.Seal()
		}
		return err
	})
	return recompressed, err
}

// withRecords returns an unsealed batch that has b's header.
func (b Batch) withRecords(records []byte, c Compression, maxBytes int) (Batch, error) {
	pool := &encoders[c.codec][c.effort]
	e, _ := pool.Get().(*encoder)
	if e == nil {
		stream, err := c.newStream()
		if err != nil {
			return nil, err
		}
		e = &encoder{stream: stream}
	}
	defer pool.Put(e)
	e.output = boundedBuffer{bytes: bytes.Clone(b[:HeaderBytes]), maxBytes: maxBytes}
	err := e.encode(records)
	encoded := Batch(e.output.bytes)
	if e.output.bytes = nil; err != nil {
		return nil, err
	}
	encoded.putAttributes(b.attributes()&^codecMask | int16(c.codec))
	return encoded, nil
}

// encoders has a pool for each codec and effort.
var encoders [codecZstd + 1][gzip.BestCompression + 1]sync.Pool

type encoder struct {
	// stream is nil for no compression.
	stream stream
	output boundedBuffer
}

type stream interface {
	io.WriteCloser
	Reset(io.Writer)
}

func (e *encoder) encode(records []byte) error {
	switch stream := e.stream.(type) {
	case nil:
		_, err := e.output.Write(records)
		return err
	case *zstd.Encoder: // Told the size, librdkafka need not guess at it.
		stream.ResetContentSize(&e.output, int64(len(records)))
	default:
		stream.Reset(&e.output)
	}
	if _, err := e.stream.Write(records); err != nil {
		return err
	}
	return e.stream.Close()
}

func (c Compression) newStream() (stream, error) {
	switch c.codec {
	case codecGzip:
		return gzip.NewWriterLevel(nil, cmp.Or(c.effort, gzip.DefaultCompression))
	case codecSnappy:
		return new(snappyWriter), nil
	case codecLz4:
		w, levels := lz4.NewWriter(nil), [...]lz4.CompressionLevel{lz4.Fast, lz4.Level1}
		return w, w.Apply(lz4.BlockSizeOption(lz4.Block64Kb), lz4.CompressionLevelOption(levels[c.effort]))
	case codecZstd:
		return zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(zstdWindowBytes),
			zstd.WithEncoderLevel(cmp.Or(zstd.EncoderLevel(c.effort), zstd.SpeedDefault)))
	default:
		return nil, nil
	}
}

// A snappyWriter uses Java's framing, as Kafka does, since one raw block would have to be built whole.
type snappyWriter struct {
	output io.Writer
	// pending is what goes before the next block.
	pending, block []byte
}

func (w *snappyWriter) Reset(output io.Writer) {
	const versions = "\x00\x00\x00\x01\x00\x00\x00\x01"
	w.output, w.pending = output, append(w.pending[:0], snappyJavaMagic+versions...)
}

func (w *snappyWriter) Write(plain []byte) (int, error) {
	for piece := range slices.Chunk(plain, snappyBlockBytes) {
		w.block = snappy.Encode(w.block[:cap(w.block)], piece)
		framed := append(binary.BigEndian.AppendUint32(w.pending, uint32(len(w.block))), w.block...)
		w.pending = framed[:0]
		if _, err := w.output.Write(framed); err != nil {
			return 0, err
		}
	}
	return len(plain), nil
}

func (*snappyWriter) Close() error { return nil }

type boundedBuffer struct {
	bytes    []byte
	maxBytes int
}

func (b *boundedBuffer) Write(more []byte) (int, error) {
	if len(more) > b.maxBytes-len(b.bytes) {
		return 0, ErrTooLarge
	}
	b.bytes = append(b.bytes, more...)
	return len(more), nil
}
