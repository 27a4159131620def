package partition

import (
	"errors"

	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/store"
)

// probeBytes is enough to pass over a run of Raft's own entries in one read.
const probeBytes = 4 << 10

var errNotInLog = errors.New("the partition's state names a batch that its log lacks")

// A search bisects the applied log for the first batch that has reached some
// goal. Every later batch must have reached it too.
type search struct {
	replica   *engine.Replica
	low, high raft.Index
	test      func(batchEntry) (reached, exact bool)
	found     raft.Entry
	// skipped is the damage that was passed over, in which the goal may lie.
	skipped []*store.DamageError
	done    func(raft.Entry, error)
}

func (p *Partition) search(test func(batchEntry) (reached, exact bool), done func(raft.Entry, error)) {
	s := &search{replica: p.replica, low: p.replica.Raft().Log().Base.Index + 1, high: p.replica.Applied(), test: test, done: done}
	// Readers often start at the beginning, so that is tried first.
	s.probe(s.low, s.low)
}

func (s *search) bisect() {
	switch {
	case s.low <= s.high:
		middle := s.low + (s.high-s.low)/2
		s.probe(middle, middle)
	case s.mayBeDamaged() != nil:
		s.done(nil, s.mayBeDamaged())
	case s.found == nil:
		s.done(nil, errNotInLog)
	default:
		s.done(s.found, nil)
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
	if from > s.high {
		s.high = middle - 1
		s.bisect()
		return
	}
	s.replica.Read(from, s.high, probeBytes, func(entries raft.Entries, err error) {
		if damage := (*store.DamageError)(nil); errors.As(err, &damage) && damage.Through >= from {
			s.skipped = append(s.skipped, damage)
			s.probe(middle, damage.Through+1)
			return
		}
		if err != nil {
			s.done(nil, err)
			return
		}
		for entry := range entries.All() {
			if e := batchIn(entry); e != nil {
				s.narrow(middle, entry, e)
				return
			}
		}
		s.probe(middle, entries.Last().Index()+1)
	})
}

func (s *search) narrow(middle raft.Index, entry raft.Entry, e batchEntry) {
	switch reached, exact := s.test(e); {
	case exact:
		s.found, s.high, s.skipped = entry, 0, nil
	case reached:
		s.found, s.high = entry, middle-1
	default:
		s.low = entry.Index() + 1
	}
	s.bisect()
}
