package txn

import (
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/coordinator"
	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/raft"
)

// An overlay is all that only the leader knows. It dies with the term, so a
// truncated log leaves nothing to roll back.
type overlay struct {
	// accounts has every id with a transaction open or ending, or with an entry in flight.
	accounts map[string]*live
	sweeper  *engine.Timer
	pausing

	// The rest belongs to the decision that is being made.
	records, prefix []byte
	changed         bool
}

// A live account is one as the leader has decided it. Its producer is nobody if there is no such id.
type live struct {
	coordinator *Coordinator
	overlay     *overlay
	account
	// written is the account's newest entry, and decided the one that ended its last transaction.
	written, decided raft.Index
	// deadline is when the open transaction is aborted.
	deadline raft.Time
	// unanswered counts the markers that are on their way.
	unanswered int
	// unrecorded is set while the log does not say that the markers have arrived. That
	// can wait for the next entry, since it only spares a new leader sending them again.
	unrecorded bool
	waiters    []waiter

	timer *engine.Timer
	due   raft.Time
}

// A waiter waits for the last transaction's markers.
type waiter struct {
	until  raft.Time
	resume func(*kerr.Error)
}

const (
	// pulse is the longest that an account in the overlay goes without a look at the clock.
	pulse = time.Second
	// recordDelay is how long the arrival of markers waits for another entry to carry it.
	recordDelay = 50 * time.Millisecond
)

func (c *Coordinator) open(id string) *live {
	t := c.overlay.accounts[id]
	if t != nil {
		return t
	}
	t = &live{coordinator: c, overlay: c.overlay, account: account{id: id, head: head{producer: nobody, previous: nobody}}, due: raft.Never}
	if a := c.accounts[id]; a != nil {
		t.account = a.account
		t.open = slices.Clone(a.open)
	}
	c.overlay.accounts[id] = t
	return t
}

func (t *live) now() raft.Time { return t.coordinator.node.engine.Now() }

// current is false once the account has left the overlay, or the term has ended.
func (t *live) current() bool {
	return t.coordinator.overlay == t.overlay && t.coordinator.desk.Serving() && t.overlay.accounts[t.id] == t
}

func (t *live) inFlight() bool { return t.written > t.coordinator.replica.Applied() }

// change adds the head, as it will be when the decision is made, to the decision's entry.
func (t *live) change() {
	o := t.overlay
	if o.changed = true; t.unrecorded {
		o.records, t.unrecorded = append(o.records, recordMarked), false
	}
}

// conclude appends the decision, and calls done when it is certain.
func (t *live) conclude(done func(error)) {
	c, o := t.coordinator, t.overlay
	outcome := engine.OutcomeFunc(func(err error) {
		t.advance() // Markers leave before the answer does.
		done(err)
	})
	if !o.changed {
		c.desk.Confirm(t.inFlight(), outcome)
		return
	}
	if t.updated = c.replica.StampMilli(); !t.inDoubt() {
		t.term = c.replica.Leading()
	}
	o.prefix = appendHead(append(o.prefix[:0], formatVersion), &t.account)
	if c.accounts[t.id] == nil || c.idleBytes > c.node.options.MaxBytes {
		o.records = appendTrim(o.records, c.node.options.MaxBytes, 0)
	}
	at, err := c.replica.Append(o.prefix, o.records)
	if err != nil {
		panic(fmt.Sprintf("a decision of %d bytes was made that cannot be appended: %v", len(o.records), err))
	}
	t.written, t.decided, o.records, o.changed = at.Index, min(t.decided, at.Index), o.records[:0], false
	c.replica.Await(outcome)
}

// undecided stands for the index of the entry that is being made.
const undecided = ^raft.Index(0) >> 1

// advance sends the markers of an end that is committed, and drops an account that has come to rest.
func (t *live) advance() {
	if !t.current() {
		return
	}
	if len(t.ending) > 0 && t.unanswered == 0 && t.decided <= t.coordinator.replica.Applied() {
		t.unanswered = len(t.ending)
		for _, p := range t.ending {
			t.coordinator.node.sendMarker(p, t.marker, t.current, t.marked)
		}
	}
	switch {
	case t.unrecorded:
		t.wake(t.now() + recordDelay)
	case len(t.open) > 0:
		t.wake(min(t.now()+pulse, max(t.deadline, t.now()+recordDelay)))
	case len(t.ending) > 0 || t.inFlight():
		t.wake(t.now() + pulse)
	default:
		t.timer.Stop()
		delete(t.overlay.accounts, t.id)
	}
}

func (t *live) marked() {
	if t.unanswered--; t.unanswered > 0 || !t.current() {
		return
	}
	waiters := t.waiters
	t.ending, t.unrecorded, t.waiters = nil, true, nil
	for _, w := range waiters {
		w.resume(nil)
	}
	t.advance()
}

// whenMarked calls resume once no transaction is ending, or with an error if that takes too long.
func (t *live) whenMarked(resume func(*kerr.Error)) {
	switch {
	case len(t.ending) == 0:
		resume(nil)
	case !t.current():
		resume(kerr.CoordinatorNotAvailable)
	default:
		t.waiters = append(t.waiters, waiter{t.now() + coordinator.Patience(t.coordinator.node.engine) - pulse, resume})
	}
}

// wake has tick run no later than at.
func (t *live) wake(at raft.Time) {
	if at < t.due {
		t.timer.Stop()
		t.due, t.timer = at, t.coordinator.node.engine.After(at-t.now(), t.tick)
	}
}

// tick does whatever has fallen due.
func (t *live) tick() {
	if t.due = raft.Never; !t.current() {
		return
	}
	for len(t.waiters) > 0 && t.waiters[0].until <= t.now() {
		w := t.waiters[0]
		t.waiters = t.waiters[1:]
		w.resume(kerr.ConcurrentTransactions)
	}
	if t.coordinator.replica.Accepting() == nil {
		if len(t.open) > 0 && t.deadline <= t.now() && t.revoke() == errNeedsProducerID {
			t.coordinator.node.topics.WithProducerIDs(func(error) {})
		}
		if t.overlay.changed || t.unrecorded {
			t.change()
			t.conclude(func(error) {})
		}
	}
	t.advance()
}
