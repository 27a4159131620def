package main

import (
	"strings"
	"testing"
)

func play(events string) (ledger, error) {
	l := ledger{partitions: make([]partitionLedger, 2)}
	for line := range strings.SplitSeq(events, ";") {
		if err := l.note(line); err != nil {
			return l, err
		}
	}
	return l, nil
}

const firstTwo = "a assigned 0 1; a record 0 0 0/0; a committed 0 1; a record 0 1 0/1;"

func TestLedgerNamesEachBrokenPromise(t *testing.T) {
	for event, want := range map[string]string{
		"a record 0 3 0/3": "offsets 2 to 2 were skipped",
		"a record 1 1 1/1": "offsets 0 to 0 were skipped",
		"a record 0 0 0/0": "the commit of 1 was lost",
		"a record 0 2 0/3": "the record written there was 0/2",
		"a committed 0 3":  "only 2 records have been read",
		"b assigned 1":     "two owners",
		"a assigned 2":     "no partition 2",
		"a record 0 2":     "not an event",
	} {
		if _, err := play(firstTwo + event); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", event, err, want)
		}
	}
}

func TestLedgerCountsAnUncommittedRecordReadAgain(t *testing.T) {
	l, err := play(firstTwo + "a revoked 0; b assigned 0; b record 0 1 0/1; b committed 0 2")
	if err != nil || l.duplicates != 1 || l.rebalances != 3 {
		t.Fatalf("got %+v, %v", l, err)
	}
	if !l.sharedBy([]string{"a", "b"}) || l.sharedBy([]string{"a"}) || l.sharedBy([]string{"a", "c"}) {
		t.Errorf("a and b share the partitions: %+v", l)
	}
	if l.keptIn(map[int]int64{0: 2}) != nil || l.keptIn(map[int]int64{0: 1}) == nil || l.keptIn(nil) == nil {
		t.Error("the coordinator must have offset 2 of partition 0")
	}
}
