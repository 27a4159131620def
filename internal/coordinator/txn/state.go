package txn

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/quorlog/quorlog/internal/raft"
)

// A Producer is one holder of a transactional id.
type Producer struct {
	ID    int64
	Epoch int16
}

var nobody = Producer{-1, -1}

// exhausted reports whether the producer's successor needs a new id. The last
// epoch is never given out, so that a marker can always fence.
func (p Producer) exhausted() bool { return p.Epoch >= math.MaxInt16-1 }

// A participant is a partition, or if that is zero a consumer group.
type participant struct {
	partition raft.GroupID
	group     string
}

func (p participant) compare(other participant) int {
	return cmp.Or(cmp.Compare(p.partition, other.partition), cmp.Compare(p.group, other.group))
}

type outcome uint8

const (
	noOutcome outcome = 0
	committed outcome = 1
	aborted   outcome = 2
	// revoked is an abort that the producer did not ask for.
	revoked outcome = 3
)

// A head is all that is known of an id between its transactions.
type head struct {
	producer Producer
	// previous is what the producer was before its epoch was last raised, for as
	// long as it may not have heard of that. It is nobody if that one was fenced.
	previous Producer
	// outcome is the last transaction's, and serial the number of the open one, or else of the last.
	outcome outcome
	serial  int64
	timeout time.Duration
	// started is when the last transaction began. Both are in Unix milliseconds.
	started, updated int64
	// term is the last in which the coordinator knew all that the producer had done.
	term raft.Term
}

// A marker ends a transaction at a participant.
type marker struct {
	producer Producer
	serial   int64
	commit   bool
	// raised says that the epoch is one above the transaction's.
	raised bool
}

// An account is one transactional id.
type account struct {
	id string
	head
	// open are the participants of the open transaction, and ending those of the last
	// one, until all have its marker. Both are sorted.
	open, ending []participant
	marker       marker
}

func (a *account) includes(p participant) bool {
	_, found := slices.BinarySearchFunc(a.open, p, participant.compare)
	return found
}

func (a *account) add(p participant) {
	if i, found := slices.BinarySearchFunc(a.open, p, participant.compare); !found {
		a.open = slices.Insert(a.open, i, p)
	}
}

func (a *account) end(m marker) { a.open, a.ending, a.marker = nil, a.open, m }

func (a *account) idle() bool { return len(a.open)+len(a.ending) == 0 }

// These estimate the memory of each thing, without its strings.
const (
	accountCostBytes     = 256
	participantCostBytes = 64
)

// size counts groups' names, which sort first.
func (a *account) size() int {
	size := accountCostBytes + len(a.id) + participantCostBytes*(len(a.open)+len(a.ending))
	for _, all := range [...][]participant{a.open, a.ending} {
		for i := 0; i < len(all) && all[i].partition == 0; i++ {
			size += len(all[i].group)
		}
	}
	return size
}

// state is what the committed entries add up to.
type state struct {
	accounts map[string]*listed
	// oldest and newest are the ends of a list of the idle accounts, by their last entry.
	oldest, newest       *listed
	idleBytes, busyBytes int
}

type listed struct {
	account
	older, newer *listed
}

// take returns an id's account, which it makes if need be, for a change that ends with put.
func (s *state) take(id []byte) *listed {
	a := s.accounts[string(id)]
	switch {
	case a == nil:
		a = &listed{account: account{id: string(id)}}
		s.accounts[a.id] = a
	case a.idle():
		s.unlist(a)
	default:
		s.busyBytes -= a.size()
	}
	return a
}

func (s *state) put(a *listed) {
	if !a.idle() {
		s.busyBytes += a.size()
		return
	}
	if a.older = s.newest; a.older == nil {
		s.oldest = a
	} else {
		a.older.newer = a
	}
	s.newest, s.idleBytes = a, s.idleBytes+a.size()
}

func (s *state) unlist(a *listed) {
	if a.older == nil {
		s.oldest = a.newer
	} else {
		a.older.newer = a.newer
	}
	if a.newer == nil {
		s.newest = a.older
	} else {
		a.newer.older = a.older
	}
	a.older, a.newer, s.idleBytes = nil, nil, s.idleBytes-a.size()
}

// trim forgets idle ids, oldest first, while they take too much or were last used too long ago.
// It needs no look at the overlay: an entry in flight has the whole of an idle id, and brings it back.
func (s *state) trim(maxBytes int, before int64) {
	for a := s.oldest; a != nil && (s.idleBytes > maxBytes || a.updated < before); a = s.oldest {
		s.unlist(a)
		delete(s.accounts, a.id)
	}
}
