package partition

import (
	"errors"

	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/store"
)

const (
	// probeBytes is enough to pass over a run of Raft's own entries in one read.
	probeBytes = 4 << 10
	// A guess reads guessBytes, from guessLeadBytes before its place, so that a near miss ends the search too.
	guessBytes, guessLeadBytes = 128 << 10, 40 << 10
	// maxGuesses is enough for a log that was written at a steady rate.
	maxGuesses = 6
)

// A search bisects the applied log for the first batch that has reached some
// goal. Every later batch must have reached it too.
type search struct {
	partition *Partition
	low, high raft.Index
	// stride, unless it is zero, bounds how far past low the next probe goes.
	stride raft.Index
	test   goal
	// guess, if set, says how far from low to high the goal should be. It has so many tries, since it may be far out.
	guess   func() (share float64)
	guesses int
	// passed is the last batch that fell short.
	passed, found raft.Entry
	// skipped is the damage that was passed over, in which the goal may lie.
	skipped []*store.DamageError
	done    func(passed, found raft.Entry, err error)
}

// A goal is exact if the batch is known to be the first to reach it.
type goal func(raft.Entry, batchEntry) (reached, exact bool)

// search calls done with the batches on either side of the goal. Either may be nil, or only a head.
func (p *Partition) search(test goal, done func(passed, found raft.Entry, err error)) {
	s := &search{partition: p, low: p.start.index + 1, high: p.replica.Applied(), test: test, done: done}
	// Readers often start at the beginning, so that is tried first.
	s.probe(s.low, s.low, probeBytes)
}

// searchTime finds the first batch by which the log has had a timestamp. It interpolates, which takes fewer reads than to bisect.
func (p *Partition) searchTime(timestamp int64, done func(passed, found raft.Entry, err error)) {
	s := &search{partition: p, low: p.start.index + 1, high: p.replica.Applied(), guesses: maxGuesses, done: done}
	s.test = func(_ raft.Entry, e batchEntry) (reached, exact bool) { return e.tally().newest >= timestamp, false }
	earliest := max(p.firstNewest, p.start.next.newest)
	s.guess = func() float64 {
		from, to := earliest, p.newest
		if s.passed != nil {
			if from = batchIn(s.passed).tally().newest; earliest <= 0 {
				earliest, p.firstNewest = from, from
			}
		}
		if s.found != nil {
			to = batchIn(s.found).tally().newest
		}
		return (float64(timestamp) - float64(from)) / max(float64(to)-float64(from), 1)
	}
	if earliest > 0 && timestamp > earliest {
		s.bisect()
	} else {
		s.probe(s.low, s.low, probeBytes)
	}
}

// searchNear is search from an index on, for a goal that is likely to be close to it.
func (p *Partition) searchNear(from raft.Index, test goal, done func(passed, found raft.Entry, err error)) {
	s := &search{partition: p, low: from, high: p.replica.Applied(), stride: 1, test: test, done: done}
	s.probe(s.low, s.low, probeBytes)
}

func (s *search) bisect() {
	switch {
	case s.low <= s.high:
		middle, bytes := s.low+(s.high-s.low)/2, probeBytes
		if s.stride > 0 && s.found == nil && s.stride < middle-s.low {
			middle, s.stride = s.low+s.stride, 4*s.stride
		} else if s.guesses > 0 {
			middle, bytes, s.guesses = s.guessed(), guessBytes, s.guesses-1
		}
		s.probe(middle, middle, bytes)
	case s.mayBeDamaged() != nil:
		s.done(nil, nil, s.mayBeDamaged())
	default:
		s.done(s.passed, s.found, nil)
	}
}

func (s *search) guessed() raft.Index {
	p, span := s.partition, float64(s.high-s.low)
	lead := guessLeadBytes * float64(p.replica.Applied()-p.start.index) / float64(max(p.total-p.start.total, 1))
	return s.low + raft.Index(max(min(s.guess(), 1)*span-lead, 0))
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

// probe judges by the first batches at or after middle. There is none before from.
func (s *search) probe(middle, from raft.Index, bytes int) {
	if from = max(from, s.partition.start.index+1); from > s.high {
		s.high = middle - 1
		s.bisect()
		return
	}
	s.passed, s.found = headOf(s.passed), headOf(s.found)
	s.partition.read(from, s.high, bytes, func(entries raft.Entries, err error) {
		if damage := (*store.DamageError)(nil); errors.As(err, &damage) && damage.Through >= from {
			s.skipped = append(s.skipped, damage)
			s.probe(middle, damage.Through+1, bytes)
			return
		}
		if err != nil {
			s.done(nil, nil, err)
			return
		}
		if s.narrow(middle, entries) {
			s.bisect()
		} else {
			s.probe(middle, entries.Last().Index()+1, bytes)
		}
	})
}

// narrow reports whether entries had a batch to judge by.
func (s *search) narrow(middle raft.Index, entries raft.Entries) (judged bool) {
	for entry := range entries.All() {
		e := batchIn(entry)
		if e == nil || entry.Index() > s.high {
			continue
		}
		switch reached, exact := s.test(entry, e); {
		case exact:
			s.found, s.high, s.skipped = entry, 0, nil
			return true
		case reached:
			s.found, s.high = entry, max(middle, s.low)-1
			return true
		}
		s.passed, s.low, judged = entry, entry.Index()+1, true
	}
	return judged
}
