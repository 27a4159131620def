package batch_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/batch"
	"github.com/quorlog/quorlog/internal/batch/batchtest"
	"github.com/quorlog/quorlog/internal/fuzztest"
)

// FuzzBatches checks that whatever a producer or a backup gets past the checks
// can be read by a client, before and after a compaction.
func FuzzBatches(f *testing.F) {
	for _, codec := range codecs {
		fields := sampleFields()
		codec.apply(&fields)
		f.Add([]byte(batchtest.Encode(fields)))
	}
	f.Add([]byte(batch.NewMarker(1, 2, true, 1000)))
	f.Add([]byte(batch.Empty(7, 1, 2, 3, 4)))
	f.Add([]byte(batchtest.Encode(kmsg.RecordBatch{Magic: 2, NumRecords: 1, Records: batchtest.EncodeRecords(kmsg.Record{})})))
	decompressor := kgo.DefaultDecompressor()
	wantReadable := func(t *testing.T, b batch.Batch) {
		fetched, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{KeepControlRecords: true},
			&kmsg.FetchResponseTopicPartition{RecordBatches: b}, decompressor, nil)
		same := func(record *kgo.Record, value []byte) bool { return bytes.Equal(record.Value, value) }
		if fetched.Err != nil || len(fetched.Records) != int(b.Count()) || !slices.EqualFunc(fetched.Records, batchtest.Values(b), same) {
			t.Fatalf("a client read %d of %d records: %v", len(fetched.Records), b.Count(), fetched.Err)
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		b := batch.Batch(slices.Clone(data))
		if _, err := batch.Split(b); err != nil && len(b) >= batch.HeaderBytes {
			b.Seal() // Or the checksum would stop nearly every input.
		}
		var produced bool
		fuzztest.WantAllocationBelow(t, batch.MaxDecompressedBytes+64<<20, func() { produced = validate(b) == nil })
		stored, err := batch.InspectStored(b)
		if produced && (err != nil || len(stored) != 1) {
			t.Fatalf("a producer's batch could not be restored from a backup: %v", err)
		}
		if err != nil || len(stored) != 1 {
			return
		}
		wantReadable(t, b)
		if filtered, err := b.Filter(func(r batch.Record) bool { return r.Offset%2 == 0 }); err != nil {
			t.Fatal(err)
		} else {
			wantReadable(t, filtered)
		}
	})
}
