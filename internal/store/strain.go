package store

// strainedBytes is a backlog that a disk with time to spare seldom has.
const strainedBytes = 1 << 20

// strain is how hard the disk has been pressed at each of the latest ticks.
type strain struct {
	recent [8]tickLoad
	next   int
	// written is the entry bytes that have become durable since the last tick.
	written int
}

type tickLoad struct{ backlog, written int }

func (s *strain) tick(backlog int) {
	s.recent[s.next] = tickLoad{backlog: backlog, written: s.written}
	s.next, s.written = (s.next+1)%len(s.recent), 0
}

// Strain returns the entry bytes that become durable in a tick, if writers have
// lately spent most of their time waiting for the disk. Otherwise it returns zero.
func (s *Store) Strain() int {
	strained, written := 0, 0
	for _, load := range s.strain.recent {
		if written += load.written; load.backlog >= strainedBytes {
			strained++
		}
	}
	if 2*strained <= len(s.strain.recent) {
		return 0
	}
	return written / len(s.strain.recent)
}
