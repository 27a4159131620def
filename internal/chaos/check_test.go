package chaos

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"
)

var producer, probe = Stream{Writer: 0}, Stream{Writer: 1}

// The producer's first three records, and the probe's first two.
var a, b, c, x, y = ID{producer, 0}, ID{producer, 1}, ID{producer, 2}, ID{probe, 0}, ID{probe, 1}

func logOf(ids ...ID) Log {
	log := Log{}
	for offset, id := range ids {
		log[0] = append(log[0], Entry{int64(offset), id})
	}
	return log
}

func TestCheckNamesEachAnomalyAndNoOther(t *testing.T) {
	for _, test := range []struct {
		name             string
		produced, probed []Outcome
		read, final      Log
		want             []Anomaly
	}{
		{name: "clean", produced: []Outcome{0, 2, 3}, probed: []Outcome{Refused, 1}, read: logOf(a, y), final: logOf(a, y, b, c)},
		{name: "unknown and absent", probed: []Outcome{Unknown, 0}, final: logOf(y)},
		{name: "unknown and late", probed: []Outcome{Unknown, 0}, final: logOf(y, x)},
		{name: "lost tail", produced: []Outcome{0, 1, 2}, final: logOf(a, b), want: []Anomaly{Lost}},
		{name: "lost partition", produced: []Outcome{0}, want: []Anomaly{Lost}},
		{name: "offset given twice", produced: []Outcome{0}, probed: []Outcome{0}, final: logOf(x), want: []Anomaly{Lost}},
		{name: "retry appended", produced: []Outcome{0, 2}, final: logOf(a, b, b), want: []Anomaly{Duplicated}},
		{name: "unknown and twice", probed: []Outcome{Unknown}, final: logOf(x, x), want: []Anomaly{Duplicated}},
		{name: "reordered", produced: []Outcome{0, 2, 1}, final: logOf(a, c, b), want: []Anomaly{Reordered}},
		{name: "moved", produced: []Outcome{0}, probed: []Outcome{Unknown}, final: logOf(x, a), want: []Anomaly{Moved}},
		{name: "refused yet present", probed: []Outcome{Refused}, final: logOf(x), want: []Anomaly{Revived}},
		{name: "never sent", produced: []Outcome{0}, final: logOf(a, b), want: []Anomaly{Invented}},
		{name: "garbled", produced: []Outcome{0}, final: logOf(garbled), want: []Anomaly{Lost, Invented}},
		{name: "wrong partition", produced: []Outcome{0}, final: Log{1: {{0, a}}}, want: []Anomaly{Lost, Invented}},
		{name: "read, then replaced", probed: []Outcome{Unknown, 0}, read: logOf(x), final: logOf(y), want: []Anomaly{Changed}},
		{name: "read, then cut off", probed: []Outcome{0, Unknown}, read: logOf(x, y), final: logOf(x), want: []Anomaly{Changed}},
		{name: "reader skips", produced: []Outcome{0, 1}, read: Log{0: {{1, b}}}, final: logOf(a, b), want: []Anomaly{Skipped}},
		{name: "reader goes back", produced: []Outcome{0}, read: Log{0: {{0, a}, {0, a}}}, final: logOf(a), want: []Anomaly{Skipped}},
		{name: "hole in the log", produced: []Outcome{0, 2}, final: Log{0: {{0, a}, {2, b}}}, want: []Anomaly{Skipped}},
	} {
		t.Run(test.name, func(t *testing.T) {
			err := Check(History{
				Writes: map[Stream][]Outcome{producer: test.produced, probe: test.probed},
				Reads:  map[string]Log{"reader": test.read},
			}, test.final)
			var found Findings
			if errors.As(err, &found) != (test.want != nil) || !slices.Equal(slices.Sorted(maps.Keys(found)), test.want) {
				t.Errorf("want %q, got %v", test.want, err)
			}
		})
	}
}

func TestFindingsCountEveryCaseAndShowTheFirstFew(t *testing.T) {
	acknowledged := make([]Outcome, 1000)
	for n := range acknowledged {
		acknowledged[n] = Outcome(n)
	}
	report := Check(History{Writes: map[Stream][]Outcome{producer: acknowledged}}, logOf(a)).Error()
	if !strings.Contains(report, "lost: 999\n    writer 0's record 1 for partition 0 was acknowledged at offset 1\n") ||
		strings.Count(report, "was acknowledged") != maxExamples {
		t.Error(report)
	}
}

func TestOnlyARecordsExactBytesIdentifyIt(t *testing.T) {
	for _, n := range []int32{0, 10, 77, 200} {
		id := ID{Stream{Writer: 2, Partition: 3}, n}
		value, flipped := id.Value(), id.Value()
		if got := identify(value); got != id {
			t.Errorf("%v was taken for %v", id, got)
		}
		flipped[len(flipped)-2] ^= 1
		for _, damaged := range [][]byte{flipped, value[:len(value)-1], append(value, 0), nil} {
			if got := identify(damaged); got == id {
				t.Errorf("%d damaged bytes were taken for %v", len(damaged), id)
			}
		}
	}
}
