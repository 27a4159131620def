package batch_test

import (
	"bytes"
	"math"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/batch"
	"github.com/quorlog/quorlog/internal/batch/batchtest"
)

func TestAccessorsReadTheHeaderAlone(t *testing.T) {
	b := batchtest.New(7, 3, 40, 1000, []byte("a"), []byte("b"), []byte("c"))
	b.Stamp(500, 9)
	header := b[:batch.HeaderBytes:batch.HeaderBytes]
	got := []int64{
		header.BaseOffset(), header.LastOffset(), int64(header.LeaderEpoch()), int64(header.Count()), header.MaxTimestamp(),
		header.ProducerID(), int64(header.ProducerEpoch()), int64(header.BaseSequence()), int64(header.LastSequence()),
	}
	if want := []int64{500, 502, 9, 3, 1002, 7, 3, 40, 42}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestStampLeavesTheChecksumRight(t *testing.T) {
	b := batchtest.New(-1, -1, -1, 1000, []byte("a"))
	b.Stamp(500, 9)
	sealed := slices.Clone(b)
	sealed.Seal()
	var decoded kmsg.RecordBatch
	if err := decoded.ReadFrom(b); err != nil || decoded.FirstOffset != 500 || decoded.PartitionLeaderEpoch != 9 || !bytes.Equal(b, sealed) {
		t.Errorf("stamped batch is %+v, %v", decoded, err)
	}
}

func TestLastSequenceWraps(t *testing.T) {
	for first, want := range map[int32]int32{-1: -1, 0: 2, math.MaxInt32 - 2: math.MaxInt32, math.MaxInt32 - 1: 0, math.MaxInt32: 1} {
		if got := batchtest.New(1, 0, first, 0, nil, nil, nil).LastSequence(); got != want {
			t.Errorf("three records from %d end at %d, want %d", first, got, want)
		}
	}
}
