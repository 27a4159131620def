package chaos

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// An Anomaly is a way in which a history can break the log's promises.
type Anomaly string

// The anomalies.
const (
	Lost       Anomaly = "lost"                // acknowledged, and not in the log
	Duplicated Anomaly = "duplicated"          // in the log more than once
	Reordered  Anomaly = "reordered"           // in the log before one that its writer sent earlier
	Moved      Anomaly = "moved"               // not where it was acknowledged
	Revived    Anomaly = "refused yet present" // certainly not committed, and in the log
	Invented   Anomaly = "never written"       // in the log, and sent by no writer
	Changed    Anomaly = "changed after read"  // a reader saw what the log does not hold there
	Skipped    Anomaly = "out of sequence"     // a reader's offsets did not count up from 0
	Undeleted  Anomaly = "deleted yet present" // a key in a compacted topic, after its tombstone
	Unaborted  Anomaly = "aborted yet read"    // given to a reader of committed transactions
)

const maxExamples = 5

// A Finding is the cases of one anomaly.
type Finding struct {
	Count    int
	Examples []string
}

// Findings is the error that Check returns.
type Findings map[Anomaly]Finding

func (f Findings) add(anomaly Anomaly, format string, args ...any) {
	finding := f[anomaly]
	if finding.Count++; finding.Count <= maxExamples {
		finding.Examples = append(finding.Examples, fmt.Sprintf(format, args...))
	}
	f[anomaly] = finding
}

func (f Findings) Error() string {
	lines := []string{"the history breaks the log's promises"}
	for _, anomaly := range slices.Sorted(maps.Keys(f)) {
		lines = append(lines, fmt.Sprintf("  %s: %d", anomaly, f[anomaly].Count))
		for _, example := range f[anomaly].Examples {
			lines = append(lines, "    "+example)
		}
	}
	return strings.Join(lines, "\n")
}

// Check holds a history against the final log, which must have been read after
// all else in it. Any error is of type Findings.
func Check(h History, final Log) error {
	f := Findings{}
	f.checkSequence("the final read", final)
	offsets := f.checkContents(h, final)
	for _, stream := range slices.SortedFunc(maps.Keys(h.Writes), func(a, b Stream) int {
		return cmp.Or(cmp.Compare(a.Partition, b.Partition), cmp.Compare(a.Writer, b.Writer))
	}) {
		f.checkWrites(stream, h.Writes[stream], offsets)
	}
	for _, reader := range slices.Sorted(maps.Keys(h.Reads)) {
		f.checkSequence(reader, h.Reads[reader])
		f.checkReads(reader, h.Reads[reader], final)
	}
	if len(f) == 0 {
		return nil
	}
	return f
}

func (f Findings) checkSequence(reader string, log Log) {
	for _, partition := range slices.Sorted(maps.Keys(log)) {
		var next int64
		for _, e := range log[partition] {
			if e.Offset != next {
				f.add(Skipped, "%s got offset %d of partition %d when %d was next", reader, e.Offset, partition, next)
			}
			next = e.Offset + 1
		}
	}
}

// checkContents looks for what should not be in the log, and returns the
// offsets at which each record is.
func (f Findings) checkContents(h History, final Log) map[ID][]int64 {
	offsets := map[ID][]int64{}
	for _, partition := range slices.Sorted(maps.Keys(final)) {
		for _, e := range final[partition] {
			outcomes, earlier := h.Writes[e.ID.Stream], offsets[e.ID]
			switch {
			case e.ID == garbled || e.ID.Partition != partition || int(e.ID.N) >= len(outcomes):
				f.add(Invented, "%v is at offset %d of partition %d", e.ID, e.Offset, partition)
				continue
			case len(earlier) > 0:
				f.add(Duplicated, "%v is at offsets %d and %d", e.ID, earlier[0], e.Offset)
			case outcomes[e.ID.N] == Refused:
				f.add(Revived, "%v is at offset %d", e.ID, e.Offset)
			}
			offsets[e.ID] = append(earlier, e.Offset)
		}
	}
	return offsets
}

// checkWrites looks at acknowledged records only: one of unknown outcome may
// land at any later time, or never.
func (f Findings) checkWrites(stream Stream, outcomes []Outcome, offsets map[ID][]int64) {
	previous := Entry{Offset: -1}
	for n, outcome := range outcomes {
		if outcome < 0 {
			continue
		}
		id := ID{stream, int32(n)}
		found := offsets[id]
		if len(found) == 0 {
			f.add(Lost, "%v was acknowledged at offset %d", id, outcome)
			continue
		}
		if !slices.Contains(found, int64(outcome)) {
			f.add(Moved, "%v was acknowledged at offset %d, and is at %d", id, outcome, found[0])
		}
		if found[0] < previous.Offset {
			f.add(Reordered, "%v is at offset %d, and record %d at %d", id, found[0], previous.ID.N, previous.Offset)
		}
		previous = Entry{found[0], id}
	}
}

func (f Findings) checkReads(reader string, log, final Log) {
	for _, partition := range slices.Sorted(maps.Keys(log)) {
		held := final[partition]
		for _, e := range log[partition] {
			i, found := slices.BinarySearchFunc(held, e.Offset, func(e Entry, offset int64) int { return cmp.Compare(e.Offset, offset) })
			if !found {
				f.add(Changed, "%s saw %v at offset %d of partition %d, which now has nothing", reader, e.ID, e.Offset, partition)
			} else if held[i] != e {
				f.add(Changed, "%s saw %v at offset %d of partition %d, which now has %v", reader, e.ID, e.Offset, partition, held[i].ID)
			}
		}
	}
}
