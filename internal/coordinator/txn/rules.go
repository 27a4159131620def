package txn

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/engine"
)

// These decide what becomes of an id. Each changes nothing unless it returns nil.

// init gives the id to a new producer. One that names what it was is the same
// producer still, which wants to start afresh and may ask twice.
func (t *live) init(was Producer, timeout time.Duration) *kerr.Error {
	switch {
	case was == nobody || t.producer == nobody || was == t.producer:
	case was != t.previous:
		return kerr.ProducerFenced
	case !t.inDoubt():
		return nil
	}
	if wait := t.end(aborted, true); wait != nil {
		return wait
	}
	t.previous, t.outcome, t.timeout = was, noOutcome, timeout
	return nil
}

func (a *account) identify(p Producer) *kerr.Error {
	switch {
	case p.ID < 0 || (p.ID != a.producer.ID && p.ID != a.previous.ID):
		return kerr.InvalidProducerIDMapping
	case p != a.producer:
		return kerr.ProducerFenced
	default:
		return nil
	}
}

// inDoubt reports whether a recovery may have lost the id's later epochs and participants. If so
// its producer could commit half of a transaction, and a partition may know a higher epoch of it.
func (t *live) inDoubt() bool {
	return t.producer != nobody && t.coordinator.replica.Leading() >= t.term+engine.UnheardTerms
}

// admit is identify for a producer that wants to go on.
func (t *live) admit(p Producer) *kerr.Error {
	refusal := t.identify(p)
	if refusal == nil && t.inDoubt() {
		return kerr.ProducerFenced
	}
	return refusal
}

// enlist adds participants to the open transaction, which it begins if need be.
func (t *live) enlist(p Producer, participants []participant) *kerr.Error {
	if refusal := t.admit(p); refusal != nil {
		return refusal
	}
	slices.SortFunc(participants, participant.compare) // or each could move all the others
	c, added := t.coordinator, slices.DeleteFunc(slices.Compact(participants), t.includes)
	if most := c.node.options.MaxBytes; len(added) > 0 && (len(t.open) == 0 && c.busyBytes >= most || c.busyBytes >= 2*most) {
		return kerr.CoordinatorNotAvailable // until some have ended
	}
	for _, each := range added {
		if t.change(); len(t.open) == 0 {
			// The term keeps serials rising even if a recovery has cost the log its end.
			t.serial = max(t.serial+1, int64(c.replica.Leading())<<32)
			t.previous, t.started, t.deadline = nobody, c.replica.StampMilli(), t.now()+t.timeout
		}
		t.add(each)
		t.overlay.records = appendParticipant(append(t.overlay.records, recordAdd), each)
	}
	return nil
}

func (t *live) verify(p Producer, member participant) *kerr.Error {
	refusal := t.admit(p)
	if refusal == nil && !t.includes(member) {
		return kerr.TransactionAbortable
	}
	return refusal
}

// finish is the producer's own order to end. In the second protocol it raises
// the epoch, so that nothing late can be taken for part of the next transaction.
func (t *live) finish(p Producer, commit, raise bool) *kerr.Error {
	how := aborted
	if commit {
		how = committed
	}
	if p == t.previous && p != nobody && t.outcome != noOutcome {
		return t.repeats(how)
	}
	switch refusal := t.admit(p); {
	case refusal != nil:
		return refusal
	case len(t.open) > 0, raise && !commit: // A write that would begin the transaction may be on its way.
		return t.end(how, raise)
	case raise:
		return kerr.InvalidTxnState
	default:
		return t.repeats(how)
	}
}

// repeats answers an order to end the transaction that has ended.
func (t *live) repeats(how outcome) *kerr.Error {
	switch {
	case t.outcome == how, t.outcome == revoked && how == aborted:
		return nil
	case t.outcome == revoked:
		return kerr.ProducerFenced // which clients recover from, as they do not from the other
	default:
		return kerr.InvalidTxnState
	}
}

// revoke aborts the open transaction behind its producer's back. The higher
// epoch keeps that from going on to commit the rest.
func (t *live) revoke() *kerr.Error { return t.end(revoked, true) }

// end decides the open transaction, if there is one.
func (t *live) end(how outcome, raise bool) *kerr.Error {
	if len(t.open) > 0 && len(t.ending) > 0 {
		return errNeedsMarkers // These must not overtake those.
	}
	fence, next := t.producer, t.producer
	if raise {
		fence.Epoch++
		if next = fence; t.producer == nobody || t.producer.exhausted() || t.inDoubt() {
			id, available := t.coordinator.node.topics.TakeProducerID()
			if !available {
				return errNeedsProducerID
			}
			next, t.term = Producer{ID: id}, t.coordinator.replica.Leading()
		}
		t.previous = t.producer
	}
	t.change()
	if t.producer, t.outcome = next, how; len(t.open) > 0 {
		if t.decided = undecided; how == committed {
			t.overlay.commits++
		}
		t.account.end(marker{producer: fence, serial: t.serial, commit: how == committed, raised: raise})
		t.overlay.records = appendMarker(append(t.overlay.records, recordEnd), t.marker)
	}
	return nil
}
