package batch_test

import (
	"bytes"
	"encoding/binary"
	"io"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/batch"
	"github.com/quorlog/quorlog/internal/batch/batchtest"
)

type codec struct {
	id       int16
	compress func([]byte) []byte
}

func (c codec) apply(fields *kmsg.RecordBatch) {
	fields.Attributes, fields.Records = c.id, c.compress(fields.Records)
}

var codecs = map[string]codec{
	"none":          {0, slices.Clone[[]byte]},
	"gzip":          {1, streamed(func(w io.Writer) (io.WriteCloser, error) { return gzip.NewWriterLevel(w, 1) })},
	"raw snappy":    {2, func(b []byte) []byte { return s2.EncodeSnappy(nil, b) }},
	"framed snappy": {2, frameSnappy},
	"lz4":           {3, lz4With(lz4.ChecksumOption(false))},
	"checked lz4":   {3, lz4With(lz4.ChecksumOption(true), lz4.BlockChecksumOption(true))},
	"sized lz4":     {3, func(b []byte) []byte { return lz4With(lz4.SizeOption(uint64(len(b))))(b) }},
	"zstd": {4, streamed(func(w io.Writer) (io.WriteCloser, error) {
		return zstd.NewWriter(w, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1))
	})},
}

func streamed(open func(io.Writer) (io.WriteCloser, error)) func([]byte) []byte {
	return func(plain []byte) []byte {
		var compressed bytes.Buffer
		w, err := open(&compressed)
		if err == nil {
			_, err = w.Write(plain)
		}
		if err != nil || w.Close() != nil {
			panic(err)
		}
		return compressed.Bytes()
	}
}

func lz4With(options ...lz4.Option) func([]byte) []byte {
	return streamed(func(w io.Writer) (io.WriteCloser, error) {
		writer := lz4.NewWriter(w)
		return writer, writer.Apply(append(options, lz4.BlockSizeOption(lz4.Block64Kb))...)
	})
}

func frameSnappy(plain []byte) []byte {
	framed := []byte("\x82SNAPPY\x00\x00\x00\x00\x01\x00\x00\x00\x01")
	for chunk := range slices.Chunk(plain, 32<<10) {
		block := snappy.Encode(nil, chunk)
		framed = append(binary.BigEndian.AppendUint32(framed, uint32(len(block))), block...)
	}
	return framed
}

func fieldsWith(t *testing.T, values ...[]byte) (fields kmsg.RecordBatch) {
	if err := fields.ReadFrom(batchtest.New(-1, -1, -1, 0, values...)); err != nil {
		t.Fatal(err)
	}
	return fields
}

func TestEveryCodecIsReadBack(t *testing.T) {
	values := [][]byte{bytes.Repeat([]byte("many blocks "), 30_000), nil, {}, []byte("last")}
	for name, codec := range codecs {
		fields := fieldsWith(t, values...)
		codec.apply(&fields)
		b := batchtest.Encode(fields)
		if err := validate(b); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if got := batchtest.Values(b); !slices.EqualFunc(got, values, bytes.Equal) || got[1] != nil || got[2] == nil {
			t.Errorf("%s changed the values", name)
		}
	}
}

func TestCutOrPaddedRecordsAreRefused(t *testing.T) {
	for name, codec := range codecs {
		fields := sampleFields()
		codec.apply(&fields)
		whole := fields.Records
		for size := range len(whole) {
			fields.Records = whole[:size]
			wantRefusal(t, name+" cut", batchtest.Encode(fields), kerr.InvalidRecord)
		}
		fields.Records = append(whole, 1)
		wantRefusal(t, name+" padded", batchtest.Encode(fields), kerr.InvalidRecord)
	}
}

func TestDialectsThatConsumersCannotReadAreRefused(t *testing.T) {
	for name, codec := range map[string]codec{
		"S2 as snappy":   {2, func(b []byte) []byte { return s2.Encode(nil, b) }},
		"legacy lz4":     {3, lz4With(lz4.LegacyOption(true))},
		"two lz4 frames": {3, func(b []byte) []byte { return append(lz4With()(b[:10]), lz4With()(b[10:])...) }},
	} {
		fields := fieldsWith(t, bytes.Repeat([]byte("repeat"), 50))
		codec.apply(&fields)
		wantRefusal(t, name, batchtest.Encode(fields), kerr.InvalidRecord)
	}
}

func TestDecompressedSizeIsCapped(t *testing.T) {
	// Each of these formats may be concatenated, which makes a large input cheaply.
	const pieceBytes = 1 << 20
	for name, join := range map[string]func(piece []byte, n int) []byte{
		"gzip":          bytes.Repeat,
		"zstd":          bytes.Repeat,
		"framed snappy": func(piece []byte, n int) []byte { return slices.Concat(piece[:16], bytes.Repeat(piece[16:], n)) },
		"lz4": func(piece []byte, n int) []byte {
			return slices.Concat(piece[:7], bytes.Repeat(piece[7:len(piece)-4], n), make([]byte, 4))
		},
	} {
		fields := sampleFields()
		fields.Records = make([]byte, pieceBytes)
		codecs[name].apply(&fields)
		fields.Records = join(fields.Records, batch.MaxDecompressedBytes/pieceBytes+1)
		wantRefusal(t, name, batchtest.Encode(fields), kerr.MessageTooLarge)
	}
}

func TestAClaimedSizeIsNotAllocated(t *testing.T) {
	for name, claim := range map[string]codec{
		"snappy": {2, func([]byte) []byte { return append(binary.AppendUvarint(nil, 60<<20), 0, 'x') }},
		// A single-segment frame that claims 60 MiB and holds one raw byte.
		"zstd": {4, func([]byte) []byte { return []byte("\x28\xb5\x2f\xfd\xa0\x00\x00\xc0\x03\x09\x00\x00x") }},
	} {
		fields := sampleFields()
		claim.apply(&fields)
		b := batchtest.Encode(fields)
		if got := allocatedBytes(func() { wantRefusal(t, name, b, kerr.InvalidRecord) }); got > 4<<20 {
			t.Errorf("%s: %d bytes were allocated for a batch of %d", name, got, len(b))
		}
	}
}

func TestLargeBatchesAreReadInTheMemoryOfOne(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	value := make([]byte, 9<<20)
	for _, name := range []string{"gzip", "raw snappy", "lz4", "zstd"} {
		fields := fieldsWith(t, value)
		codecs[name].apply(&fields)
		b := batchtest.Encode(fields)
		if got := batchtest.Values(b); len(got) != 1 || !bytes.Equal(got[0], value) {
			t.Fatalf("%s: the record was not read back", name)
		}
		if got := allocatedBytes(func() { _ = validate(b) }); got > batch.MaxDecompressedBytes/2 {
			t.Errorf("%s: %d bytes were allocated for a second one", name, got)
		}
	}
}

func TestALargeBatchHoldsUpNoSmallOne(t *testing.T) {
	large, small := fieldsWith(t, make([]byte, 9<<20)), sampleFields()
	codecs["zstd"].apply(&large)
	codecs["zstd"].apply(&small)
	b := batchtest.Encode(large)
	var queued sync.WaitGroup
	defer queued.Wait()
	for range b.Records() {
		for range runtime.GOMAXPROCS(0) + 1 {
			queued.Go(func() { _ = validate(b) })
		}
		for range 100 {
			if err := validate(batchtest.Encode(small)); err != nil {
				t.Fatal(err)
			}
			runtime.Gosched()
		}
	}
}
