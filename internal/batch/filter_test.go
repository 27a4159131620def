package batch_test

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/batch"
	"github.com/quorlog/quorlog/internal/batch/batchtest"
)

// consumed returns what a client makes of a batch, and the offset that it then asks for.
func consumed(t *testing.T, b batch.Batch) (seen string) {
	t.Helper()
	fetched, next := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{Offset: b.BaseOffset()},
		&kmsg.FetchResponseTopicPartition{RecordBatches: b}, kgo.DefaultDecompressor(), nil)
	if fetched.Err != nil {
		t.Fatal(fetched.Err)
	}
	for _, r := range fetched.Records {
		seen += fmt.Sprintf("offset %d, time %d, %d headers; ", r.Offset, r.Timestamp.UnixMilli(), len(r.Headers))
	}
	return fmt.Sprint(seen, "next ", next)
}

func TestFilterKeepsOffsetsSequenceAndCodec(t *testing.T) {
	for name, codec := range codecs {
		fields := sampleFields()
		codec.apply(&fields)
		whole := batchtest.Encode(fields)
		whole.Stamp(100, 1)
		filter := func(b batch.Batch, keep func(offset int64) bool) batch.Batch {
			filtered, err := b.Filter(func(r batch.Record) bool { return keep(r.Offset) })
			if err != nil || filtered.LastOffset() != 102 || filtered.LastSequence() != 2 {
				t.Fatalf("%s: the batch's end is lost: %v", name, err)
			}
			return filtered
		}
		if all := filter(whole, func(int64) bool { return true }); &all[0] != &whole[0] {
			t.Errorf("%s: a batch that lost nothing was copied", name)
		}
		two := filter(whole, func(offset int64) bool { return offset < 102 })
		if got := consumed(t, two); got != "offset 100, time 1010, 0 headers; offset 101, time 1030, 2 headers; next 103" {
			t.Errorf("%s: got %s", name, got)
		}
		first := func(offset int64) bool { return offset == 100 }
		one := filter(two, first)
		if err := fields.ReadFrom(one); err != nil || fields.Attributes != codec.id || fields.MaxTimestamp != 1010 || !bytes.Equal(one, filter(whole, first)) {
			t.Errorf("%s: got %+v, %v", name, fields, err)
		}
		if got := consumed(t, filter(one, func(int64) bool { return false })); got != "next 103" {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestAppendTimeReplacesEveryRecordsTime(t *testing.T) {
	b := batchtest.Encode(sampleFields())
	b.StampTime(5000)
	b, err := b.Filter(func(r batch.Record) bool { return r.Timestamp == 5000 && r.Offset != 1 })
	if got := consumed(t, b); err != nil || b.AppendTime() != 5000 || got != "offset 0, time 5000, 0 headers; offset 2, time 5000, 0 headers; next 3" {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestSummaryTellsOfNullKeysAndTheOldestTime(t *testing.T) {
	fields := sampleFields()
	if got, _ := batch.Inspect(batchtest.Encode(fields), 7); got != (batch.Summary{Oldest: 1010, KeylessAt: 1, NewestAt: 1}) {
		t.Errorf("got %+v", got)
	}
	fields.FirstTimestamp, fields.Records = batch.NoTimestamp, batchtest.EncodeRecords(
		kmsg.Record{Key: []byte{}}, kmsg.Record{Key: []byte{}, OffsetDelta: 1, TimestampDelta64: 9}, kmsg.Record{Key: []byte{}, OffsetDelta: 2})
	if got, _ := batch.Inspect(batchtest.Encode(fields), 7); got != (batch.Summary{Oldest: 8, KeylessAt: -1, OldestAt: 1, NewestAt: 1}) {
		t.Errorf("got %+v", got)
	}
}

func TestInspectGivesACopiedBatchItsRecordsOwnTimes(t *testing.T) {
	b, want := batchtest.Encode(sampleFields()), batchtest.Encode(sampleFields())
	b.StampTime(5000)
	if _, err := batch.Inspect(b, 7); err != nil || string(b) != string(want) {
		t.Errorf("got %x and %v, want %x", b, err, want)
	}
}
