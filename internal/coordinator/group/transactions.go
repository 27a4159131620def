package group

import (
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/wire"
)

// A transaction is a producer's, by its serial number. Those start at 1, so the zero value is none.
type transaction struct{ producerID, serial int64 }

type pendingOffset struct {
	transaction
	offset
}

// commit applies an offset. Of two that are committed, the one written later
// stands, whichever transaction ends last. So a plain commit displaces all that are pending.
func (g *group) commit(p partition, o offset, within transaction) {
	if within == (transaction{}) {
		g.putOffset(p, o)
		g.setPending(p, nil)
		return
	}
	others := slices.DeleteFunc(slices.Clone(g.pending[p]), func(old pendingOffset) bool { return old.transaction == within })
	g.setPending(p, append(others, pendingOffset{within, o}))
}

// end applies a marker. A repeat finds nothing of its transaction, and leaves the producer's next one alone.
func (g *group) end(t transaction, commit bool) {
	for p, pending := range g.pending {
		switch i := slices.IndexFunc(pending, func(o pendingOffset) bool { return o.transaction == t }); {
		case i < 0:
		case commit:
			g.putOffset(p, pending[i].offset)
			g.setPending(p, pending[i+1:])
		default:
			g.setPending(p, slices.Concat(pending[:i], pending[i+1:]))
		}
	}
}

// setPending takes a slice that never changes, so that snapshots can share it.
func (g *group) setPending(p partition, pending []pendingOffset) {
	for _, o := range g.pending[p] {
		g.offsetBytes -= 2*offsetCostBytes + len(o.metadata)
	}
	for _, o := range pending {
		g.offsetBytes += 2*offsetCostBytes + len(o.metadata)
	}
	switch {
	case len(pending) == 0:
		delete(g.pending, p)
	case g.pending == nil:
		g.pending = map[partition][]pendingOffset{p: pending}
	default:
		g.pending[p] = pending
	}
}

// inherit reports a group's open transactions, in an order that the simulator can repeat.
func (c *Coordinator) inherit(id string) {
	o, seen := c.overlay, map[transaction]bool{}
	if c.node.Inherited == nil || len(c.groups[id].pending) == 0 {
		return
	}
	for _, p := range slices.SortedFunc(maps.Keys(c.groups[id].pending), partition.compare) {
		for _, pending := range c.groups[id].pending[p] {
			if t := pending.transaction; !seen[t] {
				seen[t] = true
				c.node.Inherited(id, t.producerID, t.serial, func() bool { return c.overlay == o && c.groups[id].awaits(t) })
			}
		}
	}
}

// awaits reports whether the group exists, and has offsets of a transaction pending.
func (g *group) awaits(t transaction) bool {
	if g == nil {
		return false
	}
	for _, pending := range g.pending {
		if slices.ContainsFunc(pending, func(o pendingOffset) bool { return o.transaction == t }) {
			return true
		}
	}
	return false
}

type checkKey struct {
	group      string
	producerID int64
}

// checks are a producer's commits that wait for its transaction coordinator. Were one
// written after its transaction's marker, nothing would ever end it.
type checks struct {
	count int
	// ended is the greatest serial whose marker has come meanwhile.
	ended int64
}

// A Check asks a transaction coordinator for the serial number of the transaction
// that a commit belongs to. It calls done later, within a bounded time.
type Check func(done func(serial int64, err *kerr.Error))

// CommitPending writes offsets that take effect if their transaction commits.
func (n *Node) CommitPending(r *kmsg.OffsetCommitRequest, producerID int64, check Check, done func(*kmsg.OffsetCommitResponse)) {
	refuse := func(err *kerr.Error) { done(overrule(blankAnswers(r), err)) }
	n.serve(&request{group: r.Group, readOnly: true, answer: refuse, decide: func(g *live) *kerr.Error {
		o, key := g.overlay, checkKey{r.Group, producerID}
		if o.checks[key] == nil {
			o.checks[key] = new(checks)
		}
		waiting := o.checks[key]
		waiting.count++
		finish := func(response *kmsg.OffsetCommitResponse) {
			if waiting.count--; waiting.count == 0 {
				delete(o.checks, key)
			}
			done(response)
		}
		check(func(serial int64, err *kerr.Error) {
			if err != nil {
				finish(overrule(blankAnswers(r), err))
				return
			}
			n.commit(r, transaction{producerID, serial}, func(g *live) *kerr.Error {
				if g.overlay != o || waiting.ended >= serial {
					return kerr.CoordinatorNotAvailable // The retry's check says what has become of the transaction.
				}
				if g.coordinator.bytes >= 2*n.options.MaxBytes {
					return kerr.CoordinatorNotAvailable // until some transactions have ended
				}
				return g.mayCommitPending(r)
			}, finish)
		})
		return errParked
	}})
}

// mayCommitPending fences a member as a plain commit does, in the terms that producers know.
func (g *live) mayCommitPending(r *kmsg.OffsetCommitRequest) *kerr.Error {
	if r.Generation < 0 && r.MemberID == "" && r.InstanceID == nil {
		return nil // The producer does not say which member it works for.
	}
	switch refusal := g.mayCommit(r); refusal {
	case kerr.RebalanceInProgress:
		return nil
	case kerr.GroupIDNotFound, kerr.StaleMemberEpoch:
		return kerr.IllegalGeneration
	default:
		return refusal
	}
}

// EndPending commits or drops a transaction's offsets. It is safe to repeat at any time.
func (n *Node) EndPending(id string, producerID, serial int64, commit bool, done func(*kerr.Error)) {
	n.serve(&request{group: id, answer: done, decide: func(g *live) *kerr.Error {
		o := g.overlay
		if waiting := o.checks[checkKey{id, producerID}]; waiting != nil {
			waiting.ended = max(waiting.ended, serial)
		}
		if g.exists {
			o.records = wire.AppendBool(appendTransaction(o.records, recordMarker, transaction{producerID, serial}), commit)
		}
		return nil
	}})
}
