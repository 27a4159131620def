package partition

import (
	"errors"

	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/store"
)

// probeBytes is enough to pass over a run of Raft's own entries in one read.
const probeBytes = 4 << 10

// A search bisects the applied log for the first batch that has reached some
// goal. Every later batch must have reached it too.
type search struct {
	partition *Partition
	low, high raft.Index
	// stride, unless it is zero, bounds how far past low the next probe goes.
	stride raft.Index
	test   goal
	// guess, if set, says where between two batches the goal should be. It has so many tries, since it may be far out.
	guess   func(passed, found batchEntry) (share float64)
	guesses int
	// passed is the last batch that fell short.
	passed, found raft.Entry
	// skipped is the damage that was passed over, in which the goal may lie.
	skipped []*store.DamageError
	done    func(passed, found raft.Entry, err error)
}

// A goal is exact if the batch is known to be the first to reach it.
type goal func(raft.Entry, batchEntry) (reached, exact bool)

// search calls done with the batches on either side of the goal. Either may be nil.
func (p *Partition) search(test goal, done func(passed, found raft.Entry, err error)) {
	s := &search{partition: p, low: p.start.index + 1, high: p.replica.Applied(), test: test, done: done}
	// Readers often start at the beginning, so that is tried first.
	s.probe(s.low, s.low)
}

// maxGuesses is enough for a log that was written at a steady rate.
const maxGuesses = 6

// searchTime finds the first batch by which the log has had a timestamp. It interpolates, which takes fewer reads than to bisect.
func (p *Partition) searchTime(timestamp int64, done func(passed, found raft.Entry, err error)) {
	s := &search{partition: p, low: p.start.index + 1, high: p.replica.Applied(), guesses: maxGuesses, done: done}
	s.test = func(_ raft.Entry, e batchEntry) (reached, exact bool) { return e.tally().newest >= timestamp, false }
	s.guess = func(passed, found batchEntry) float64 {
		from, to := float64(passed.tally().newest), float64(p.newest)
		if found != nil {
			to = float64(found.tally().newest)
		}
		return (float64(timestamp) - from) / max(to-from, 1)
	}
	s.probe(s.low, s.low)
}

// searchNear is search from an index on, for a goal that is likely to be close to it.
func (p *Partition) searchNear(from raft.Index, test goal, done func(passed, found raft.Entry, err error)) {
	s := &search{partition: p, low: from, high: p.replica.Applied(), stride: 1, test: test, done: done}
	s.probe(s.low, s.low)
}

func (s *search) bisect() {
	switch {
	case s.low <= s.high:
		middle := s.low + (s.high-s.low)/2
		if s.stride > 0 && s.found == nil && s.stride < middle-s.low {
			middle, s.stride = s.low+s.stride, 4*s.stride
		} else if s.guesses > 0 && s.passed != nil {
			var found batchEntry
			if s.guesses--; s.found != nil {
				found = batchIn(s.found)
			}
			middle = s.low + raft.Index(min(max(s.guess(batchIn(s.passed), found), 0), 1)*float64(s.high-s.low))
		}
		s.probe(middle, middle)
	case s.mayBeDamaged() != nil:
		s.done(nil, nil, s.mayBeDamaged())
	default:
		s.done(s.passed, s.found, nil)
	}
}

// mayBeDamaged returns any damage between the last batch that fell short and the first that did not.
func (s *search) mayBeDamaged() *store.DamageError {
	for _, damage := range s.skipped {
		if damage.Through >= s.low && (s.found == nil || damage.From < s.found.Index()) {
			return damage
		}
	}
	return nil
}

// probe judges by the first batch at or after middle. There is none before from.
func (s *search) probe(middle, from raft.Index) {
	if from = max(from, s.partition.start.index+1); from > s.high {
		s.high = middle - 1
		s.bisect()
		return
	}
	s.partition.read(from, s.high, probeBytes, func(entries raft.Entries, err error) {
		if damage := (*store.DamageError)(nil); errors.As(err, &damage) && damage.Through >= from {
			s.skipped = append(s.skipped, damage)
			s.probe(middle, damage.Through+1)
			return
		}
		if err != nil {
			s.done(nil, nil, err)
			return
		}
		for entry := range entries.All() {
			if e := batchIn(entry); e != nil && entry.Index() <= s.high {
				s.narrow(middle, entry, e)
				return
			}
		}
		s.probe(middle, entries.Last().Index()+1)
	})
}

func (s *search) narrow(middle raft.Index, entry raft.Entry, e batchEntry) {
	switch reached, exact := s.test(entry, e); {
	case exact:
		s.found, s.high, s.skipped = entry, 0, nil
	case reached:
		s.found, s.high = entry, middle-1
	default:
		s.passed, s.low = entry, entry.Index()+1
	}
	s.bisect()
}
