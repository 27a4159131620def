package batch_test

import (
	"bytes"
	"runtime"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/batch"
	"github.com/quorlog/quorlog/internal/batch/batchtest"
)

func validate(b []byte) *kerr.Error {
	_, err := batch.Inspect(b, 7)
	return err
}

func sampleFields() kmsg.RecordBatch {
	return kmsg.RecordBatch{
		Magic: 2, LastOffsetDelta: 2, NumRecords: 3, FirstTimestamp: 1010, MaxTimestamp: 1030, ProducerID: 5,
		Records: batchtest.EncodeRecords(
			kmsg.Record{Key: []byte("key"), Value: []byte("value")},
			kmsg.Record{OffsetDelta: 1, TimestampDelta64: 20, Headers: []kmsg.Header{{Key: "a", Value: []byte("b")}, {Key: "null"}}},
			kmsg.Record{OffsetDelta: 2, TimestampDelta64: 10, Value: []byte{}},
		),
	}
}

func wantRefusal(t *testing.T, name string, b []byte, want *kerr.Error) {
	t.Helper()
	if err := validate(b); err == nil || err.Code != want.Code || err.Description == want.Description {
		t.Errorf("%s: got %v, want %s with its cause", name, err, want.Message)
	}
}

func allocatedBytes(run func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	run()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestBadHeadersAreRefused(t *testing.T) {
	type fields = kmsg.RecordBatch
	for name, test := range map[string]struct {
		change func(*fields)
		want   *kerr.Error
	}{
		"unknown magic":         {func(f *fields) { f.Magic = 3 }, kerr.CorruptMessage},
		"old magic":             {func(f *fields) { f.Magic = 1 }, kerr.InvalidRecord},
		"base offset":           {func(f *fields) { f.FirstOffset = 1 }, kerr.InvalidRecord},
		"no records":            {func(f *fields) { f.NumRecords, f.LastOffsetDelta, f.Records = 0, -1, nil }, kerr.InvalidRecord},
		"last offset":           {func(f *fields) { f.LastOffsetDelta = 3 }, kerr.InvalidRecord},
		"too few records":       {func(f *fields) { f.NumRecords, f.LastOffsetDelta = 4, 3 }, kerr.InvalidRecord},
		"too many records":      {func(f *fields) { f.NumRecords, f.LastOffsetDelta = 2, 1 }, kerr.InvalidRecord},
		"unknown codec":         {func(f *fields) { f.Attributes = 5 }, kerr.InvalidRecord},
		"anonymous transaction": {func(f *fields) { f.Attributes, f.ProducerID = 0x10, -1 }, kerr.InvalidRecord},
		"control":               {func(f *fields) { f.Attributes = 0x20 }, kerr.InvalidRecord},
		"delete horizon":        {func(f *fields) { f.Attributes = 0x40 }, kerr.InvalidRecord},
		"negative sequence":     {func(f *fields) { f.FirstSequence = -1 }, kerr.InvalidRecord},
		"negative epoch":        {func(f *fields) { f.ProducerEpoch = -1 }, kerr.InvalidRecord},
	} {
		f := sampleFields()
		test.change(&f)
		wantRefusal(t, name, batchtest.Encode(f), test.want)
	}
}

func TestBadFramingIsRefused(t *testing.T) {
	good := batchtest.Encode(sampleFields())
	for size := range len(good) {
		wantRefusal(t, "cut", good[:size], kerr.InvalidRecord)
	}
	wantRefusal(t, "two batches", slices.Concat(good, good), kerr.InvalidRecord)
	for at := 17; at < len(good); at++ {
		flipped := slices.Clone(good)
		flipped[at] ^= 1
		wantRefusal(t, "flipped bit", flipped, kerr.CorruptMessage)
	}
	good[8] = 0xff
	wantRefusal(t, "negative length", good, kerr.CorruptMessage)
}

func TestBadRecordsAreRefusedInEveryCodec(t *testing.T) {
	// Varints are zigzag: 2n stands for n, and 1 for null. A record is its length,
	// attributes, time, offset, key, value and headers.
	const good = "\x0c\x00\x00\x00\x01\x01\x00"
	for name, record := range map[string]string{
		"good":                  good,
		"wrong offset":          "\x0c\x00\x00\x02\x01\x01\x00",
		"negative length":       "\x01\x00\x00\x00\x01\x01\x00",
		"zero length":           "\x00",
		"length short":          "\x0a\x00\x00\x00\x01\x01\x00",
		"spare byte":            "\x0e\x00\x00\x00\x01\x01\x00\x00",
		"key past the end":      "\x0c\x00\x00\x00\x10\x01\x00",
		"value length -2":       "\x0c\x00\x00\x00\x01\x03\x00",
		"negative header count": "\x0c\x00\x00\x00\x01\x01\x01",
		"missing header":        "\x0c\x00\x00\x00\x01\x01\x02",
		"null header key":       "\x10\x00\x00\x00\x01\x01\x02\x01\x01",
		"six-byte varint":       "\x16\x00\x00\x80\x80\x80\x80\x80\x00\x01\x01\x00",
	} {
		for codecName, codec := range codecs {
			fields := kmsg.RecordBatch{Magic: 2, NumRecords: 1, Records: []byte(record)}
			codec.apply(&fields)
			if b := batchtest.Encode(fields); record != good {
				wantRefusal(t, name+" in "+codecName, b, kerr.InvalidRecord)
			} else if err := validate(b); err != nil {
				t.Errorf("%s: %v", codecName, err)
			}
		}
	}
}

func TestZstdNeedsVersionSeven(t *testing.T) {
	fields := sampleFields()
	codecs["zstd"].apply(&fields)
	_, err := batch.Inspect(batchtest.Encode(fields), 6)
	if err == nil || err.Code != kerr.UnsupportedCompressionType.Code {
		t.Errorf("got %v", err)
	}
}

func TestMaxTimestampIsRepaired(t *testing.T) {
	for name, codec := range codecs {
		fields := sampleFields()
		codec.apply(&fields)
		want := batchtest.Encode(fields)
		for _, fields.MaxTimestamp = range []int64{-1, 1020, 1030, 1 << 60} {
			if b := batchtest.Encode(fields); validate(b) != nil || !bytes.Equal(b, want) {
				t.Errorf("%s: max timestamp %d became %d", name, fields.MaxTimestamp, b.MaxTimestamp())
			}
		}
	}
}

func TestAPlainBatchTakesNoAllocation(t *testing.T) {
	b := batchtest.Encode(sampleFields())
	if allocations := testing.AllocsPerRun(100, func() { _ = validate(b) }); allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func BenchmarkValidate(b *testing.B) {
	plain := batchtest.New(-1, -1, -1, 0, slices.Repeat([][]byte{make([]byte, 1024)}, 64)...)
	b.SetBytes(int64(len(plain)))
	for b.Loop() {
		if err := validate(plain); err != nil {
			b.Fatal(err)
		}
	}
}
