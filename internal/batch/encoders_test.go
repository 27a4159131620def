package batch_test

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/quorlog/quorlog/internal/batch"
	"github.com/quorlog/quorlog/internal/batch/batchtest"
)

var compressionTypes = []string{"uncompressed", "gzip", "snappy", "lz4", "zstd"}

func noise(size int) []byte {
	b := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b)
	return b
}

func TestRecompressKeepsTheRecordsAndItsBounds(t *testing.T) {
	for _, size := range []int{0, 1, 300_000} {
		values := [][]byte{noise(size), nil}
		plain := batchtest.New(7, 1, 5, 1000, values...)
		for _, name := range compressionTypes[1:] {
			compression, _ := batch.CompressionOf(name, 9)
			got, err := plain.Recompress(compression, plain.RecompressedBound(compression))
			if err != nil || validate(got) != nil || !slices.EqualFunc(batchtest.Values(got), values, bytes.Equal) || got.RecompressedBound(compression) != 0 {
				t.Fatalf("%s of %d bytes: %v", name, size, err)
			}
			if _, err := plain.Recompress(compression, len(got)-1); !errors.Is(err, batch.ErrTooLarge) {
				t.Errorf("%s of %d bytes, with a byte too few: got %v", name, size, err)
			}
			if again, err := plain.Recompress(compression, len(got)); !bytes.Equal(again, got) {
				t.Errorf("%s of %d bytes differs after a failure: %v", name, size, err)
			}
			if back, err := got.Recompress(batch.Compression{}, math.MaxInt); !bytes.Equal(back, plain) {
				t.Errorf("%s of %d bytes does not come back the same: %v", name, size, err)
			}
		}
	}
}

func TestRecompressStopsAtItsLimitNotAfterIt(t *testing.T) {
	const size, limit = 24 << 20, 100_000
	fields := fieldsWith(t, noise(size))
	for _, name := range compressionTypes {
		compression, _ := batch.CompressionOf(name, 3)
		b := batchtest.Encode(fields)
		var err error
		if got := allocatedBytes(func() { _, err = b.Recompress(compression, limit) }); got > size/2 || !errors.Is(err, batch.ErrTooLarge) {
			t.Errorf("%s took %d bytes, and gave %v", name, got, err)
		}
	}
}

func BenchmarkRecompress(b *testing.B) {
	random, values := rand.New(rand.NewPCG(1, 2)), make([][]byte, 1000)
	for i := range values {
		values[i] = fmt.Appendf(nil, `{"order":%d,"customer":%d,"state":"shipped","cents":%d}`, i, random.IntN(1e6), random.IntN(1e5))
	}
	plain := batchtest.New(-1, -1, -1, 1000, values...)
	for name, level := range map[string]int{"gzip": -1, "snappy": 0, "lz4": 9, "zstd": 3} {
		compression, _ := batch.CompressionOf(name, level)
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(plain)))
			for b.Loop() {
				if _, err := plain.Recompress(compression, batch.MaxBytes); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
