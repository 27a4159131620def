package chaos

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"
)

// An Outcome is the offset at which a write was acknowledged, Unknown or Refused.
type Outcome int64

const (
	// Unknown is a write that may or may not be committed.
	Unknown Outcome = -1
	// Refused is a write that is certainly not committed.
	Refused Outcome = -2
)

// An Entry is a record that was read, and where.
type Entry struct {
	Offset int64
	ID     ID
}

// A Log is what one reader got from each partition, from its start, in the order that it came.
type Log map[int32][]Entry

func (l Log) add(fetches kgo.Fetches) {
	for r := range fetches.RecordsAll() {
		l[r.Partition] = append(l[r.Partition], Entry{r.Offset, identify(r.Value)})
	}
}

// next returns the offset after the last one read.
func (l Log) next(partition int32) int64 {
	entries := l[partition]
	if len(entries) == 0 {
		return 0
	}
	return entries[len(entries)-1].Offset + 1
}

// A History is all that clients were told.
type History struct {
	// Writes has the outcome of every record that was sent, by its N.
	Writes map[Stream][]Outcome
	// Reads has what each reader saw, by its name.
	Reads map[string]Log
}

// before returns the history as it would be, had nothing been promised of the records from these offsets on.
func (h History) before(ends map[int32]int64) History {
	cut := History{Writes: map[Stream][]Outcome{}, Reads: map[string]Log{}}
	for stream, outcomes := range h.Writes {
		for _, outcome := range outcomes {
			if int64(outcome) >= ends[stream.Partition] {
				outcome = Unknown
			}
			cut.Writes[stream] = append(cut.Writes[stream], outcome)
		}
	}
	for reader, log := range h.Reads {
		cut.Reads[reader] = Log{}
		for partition, entries := range log {
			cut.Reads[reader][partition] = entries[:min(int64(len(entries)), ends[partition])]
		}
	}
	return cut
}

// String counts the writes and reads.
func (h History) String() string {
	var acknowledged, refused, unknown, read int
	for _, outcomes := range h.Writes {
		for _, outcome := range outcomes {
			switch outcome {
			case Unknown:
				unknown++
			case Refused:
				refused++
			default:
				acknowledged++
			}
		}
	}
	for _, log := range h.Reads {
		for _, entries := range log {
			read += len(entries)
		}
	}
	return fmt.Sprintf("%d records acknowledged, %d refused, %d of unknown outcome; %d read by %d readers",
		acknowledged, refused, unknown, read, len(h.Reads))
}
