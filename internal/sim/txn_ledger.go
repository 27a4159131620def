package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/coordinator"
	"github.com/quorlog/quorlog/internal/coordinator/group"
	"github.com/quorlog/quorlog/internal/coordinator/txn"
	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/raft"
)

// transactionGroup is the consumer group for which transactions commit offsets.
const transactionGroup = "processors"

// A transactionLedger has every transaction that a client began. The offset that one
// commits is its place in the list, so a read shows which it saw.
type transactionLedger struct {
	all []*transaction
	// floor is the latest of those with an offset that are known to have committed.
	floor *transaction
	// coordinators are those that exist, by name.
	coordinators map[string]raft.GroupID
}

type transaction struct {
	client   *transactor
	number   int
	producer txn.Producer
	// asked is set once its client has asked to commit, and zombie if its successor had been given the id by then.
	asked, zombie bool
	// hasOffset is set once its offset is acknowledged, and resent if that was asked more than once.
	hasOffset, resent bool
	// decidedBy says what first showed how it ended, when the ledger had decidedAt transactions.
	decidedBy string
	decidedAt int
	committed bool
}

func (t *transaction) String() string {
	return fmt.Sprintf("transaction %d of %s %v (protocol %d)", t.number, t.client.id, t.producer, t.client.protocol)
}

// decide checks each sign of how a transaction ended against the first.
func (t *transaction) decide(commit bool, by string) {
	r := t.client.run
	switch l := &r.transactions; {
	case t.decidedBy != "" && t.committed != commit:
		r.violate("a transaction is all or nothing", "%v: %s says that committed is %t, unlike %s", t, by, commit, t.decidedBy)
	case commit && !t.asked:
		r.violate("no aborted read", "%v: %s says that it committed, which nobody asked", t, by)
	case commit && t.zombie:
		r.violate("a zombie is fenced", "%v: %s says that it committed", t, by)
	case t.decidedBy != "":
	case commit:
		r.Reached[fmt.Sprint("transaction committed in protocol ", t.client.protocol)]++
		if t.hasOffset && (l.floor == nil || l.floor.number < t.number) {
			l.floor = t
		}
		t.decidedBy, t.decidedAt, t.committed = by, len(l.all), true
	default:
		r.Reached["transaction aborted"]++
		t.decidedBy = by
	}
}

// A transactionWrite is one batch, however often it is sent.
type transactionWrite struct {
	*transaction
	inLog bool
	// fenced is set if it was first sent after its producer's successor was given the id.
	fenced bool
}

// landed returns the transaction of a batch that has been committed to the log, if it is a client's.
func (w *transactionWrite) landed(h *recordHistory) *transaction {
	if w == nil {
		return nil
	}
	switch r := w.client.run; {
	case w.fenced:
		r.violate("a zombie is fenced", "%v has written", w.transaction)
	case w.inLog && w.client.protocol == 1 && w.producer.ID < h.forgottenBelow:
		return nil // nothing tells this late copy from a batch of the next transaction
	case w.inLog:
		r.violate("each producer batch once, in order", "%v has a batch twice", w.transaction)
	}
	w.inLog = true
	return w.transaction
}

// beginTransactions comes first, since it slows the other clients down to leave the run's steps to its own.
func (r *run) beginTransactions() {
	if r.workload != nil || r.rand.IntN(3) > 0 {
		return
	}
	r.pace = max(r.pace, 200*time.Millisecond)
	r.transactions.coordinators = map[string]raft.GroupID{}
	r.createCoordinator(coordinator.Groups, transactionGroup)
	for _, id := range pick(r.World, []string{"a"}, []string{"a", "b"}, []string{"a", "b", "c"}) {
		r.createCoordinator(coordinator.Transactions, id)
		owner := &transactionalID{run: r, id: id}
		r.repeat(r.between(20*time.Millisecond, 200*time.Millisecond), owner.work)
		r.repeat(r.between(2*time.Second, 20*time.Second), func() { r.strikeCoordinator(r.transactions.coordinators[id]) })
	}
	r.repeat(time.Second, func() {
		if !r.resting() {
			r.readTransactionOffset(func() {})
			r.withReplica(r.abortByHand)
		}
	})
	r.repeat(3*time.Second, func() {
		if !r.resting() {
			r.cutBetweenCommits()
		}
	})
}

// abortByHand is an operator who takes an open transaction for one that hangs.
func (r *run) abortByHand(watched *watchedReplica) {
	if watched.partition == nil {
		return
	}
	for _, p := range watched.partition.Producers() {
		if p.OpenSince >= 0 {
			watched.process.transactions().Abort(watched.partition, txn.Producer{ID: p.ID, Epoch: p.Epoch}, func(err *kerr.Error) {
				if err == nil {
					r.Reached["transaction aborted by an operator"]++
				}
			})
		}
	}
}

func (r *run) createCoordinator(set *coordinator.Set, key string) {
	r.insist(func(n *Node, done func(error)) {
		n.Do(func(e *engine.Engine) {
			if len(e.Directory().Nodes) < r.minVoters {
				return
			}
			set.Create(e, key, adminTimeout, func(err error) {
				if record, exists := e.Directory().Group(set.NameOf(key)); exists {
					r.transactions.coordinators[key] = record.ID
					done(err)
				}
			})
		})
	})
}

// readTransactionOffset calls done if it reads a stable offset.
func (r *run) readTransactionOffset(done func()) {
	l, floor := &r.transactions, r.transactions.floor
	request := kmsg.OffsetFetchRequestGroup{Group: transactionGroup, MemberEpoch: -1, Topics: []kmsg.OffsetFetchRequestGroupTopic{{Topic: firstTopic, Partitions: []int32{0}}}}
	n := r.guessLeader(l.coordinators[transactionGroup])
	if !n.listens() {
		return
	}
	n.WithGroup(transactionGroup, func(node *group.Node) {
		node.FetchStable(request, func(response kmsg.OffsetFetchResponseGroup) {
			if response.ErrorCode != 0 {
				return
			}
			switch got := response.Topics[0].Partitions[0]; {
			case got.ErrorCode == kerr.UnstableOffsetCommit.Code:
				r.Reached["offset held back by a transaction"]++
			case got.ErrorCode != 0:
			default:
				r.checkTransactionOffset(got.Offset, floor)
				done()
			}
		})
	})
}

func (r *run) checkTransactionOffset(offset int64, floor *transaction) {
	stale := floor != nil
	if offset >= 0 {
		t := r.transactions.all[offset]
		t.decide(true, "its offset")
		// In the first protocol, late copies of its requests can make up a transaction of their own.
		stale = stale && t.decidedAt <= floor.number && (!t.resent || t.client.protocol > 1)
	}
	if stale {
		r.violate("a transaction is all or nothing", "the stable offset is that of transaction %d, after %v", offset, floor)
	}
}

// endTransactions wants every transaction to end, though the clients have gone.
func (r *run) endTransactions() {
	if len(r.transactions.all) == 0 {
		return
	}
	r.RunFor(longestDelay)
	read, retryAt := false, r.now
	ended := r.runUntil(r.now+2*progressLimit, func() bool {
		if !read && r.now >= retryAt {
			retryAt = r.now + 500*time.Millisecond
			r.After(0, func() { r.readTransactionOffset(func() { read = true }) })
		}
		return read && !slices.ContainsFunc(r.live, func(id raft.GroupID) bool { return len(r.history(id).records.open) > 0 })
	})
	if !ended {
		open := map[raft.GroupID]map[int64][]int{}
		for _, id := range r.live {
			open[id] = r.history(id).records.open
		}
		r.violate("no transaction is left hanging", "the offset is stable: %t; the open batches, by group and producer, are %v", read, open)
	}
}
