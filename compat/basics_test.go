package main

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/quorlog/quorlog/compat/golang"
)

func TestRecordsMustComeBackWholeAndInOrder(t *testing.T) {
	written := golang.FormatRecords(sampleRecords("a"))
	for name, test := range map[string]struct {
		change func(r []*kgo.Record)
		ok     bool
	}{
		"the same":                    {func([]*kgo.Record) {}, true},
		"swapped in two partitions":   {func(r []*kgo.Record) { r[0].Partition, r[0], r[1] = 1, r[1], r[0] }, true},
		"swapped in one":              {func(r []*kgo.Record) { r[0], r[1] = r[1], r[0] }, false},
		"one twice, and another lost": {func(r []*kgo.Record) { twin := *r[0]; twin.Partition, r[1] = 1, &twin }, false},
		"an empty key for a null one": {func(r []*kgo.Record) { r[1].Key = []byte{} }, false},
		"no headers":                  {func(r []*kgo.Record) { r[5].Headers = nil }, false},
	} {
		read := sampleRecords("a")
		test.change(read)
		if err := sameInEachPartition(written, read); (err == nil) != test.ok {
			t.Errorf("%s: got %v", name, err)
		}
	}
	if sameInEachPartition(written, sampleRecords("a")[1:]) == nil {
		t.Error("a lost record went unnoticed")
	}
}
