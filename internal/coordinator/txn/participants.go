package txn

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/coordinator"
	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/kafkaerr"
	"github.com/quorlog/quorlog/internal/partition"
	"github.com/quorlog/quorlog/internal/raft"
)

// A Writer is what a request that writes in a transaction says of its sender.
type Writer struct {
	// ID is the transactional id.
	ID string
	// Enlists is set in the second protocol, where a write adds its participant to the transaction.
	Enlists bool
	// KnowsAbortable is set if the client knows TRANSACTION_ABORTABLE.
	KnowsAbortable bool
}

// errUnchecked has the code that every producer retries without a pause for metadata.
var errUnchecked = kafkaerr.New(kerr.NotEnoughReplicas, "the transaction's coordinator did not answer in time")

// Verify asks whether a partition may take a transaction's first batch. A refusal is for the Produce.
func (n *Node) Verify(w Writer, p Producer, partition raft.GroupID, done func(serial int64, refusal *kerr.Error)) {
	n.check(w, p, participant{partition: partition}, errUnchecked, done)
}

// check calls done after it has returned, with unanswered if the coordinator takes too long.
func (n *Node) check(w Writer, p Producer, member participant, unanswered *kerr.Error, done reply) {
	e, kind := n.engine, askVerify
	if checkID(w.ID) != nil {
		e.After(0, func() {
			done(0, kafkaerr.New(kerr.InvalidTxnState, "a transaction's writes need its transactional id, of at most %d bytes", maxIDBytes))
		})
		return
	}
	if w.Enlists {
		kind = askEnlist
	}
	n.courier.send(&call{
		question: question{kind: kind, id: w.ID, marker: marker{producer: p}, participant: member},
		to:       func() (raft.GroupID, bool) { return n.find(coordinator.Transactions.NameOf(w.ID)) },
		moot:     n.impatience(),
		done: func(serial int64, err *kerr.Error) {
			switch kafkaerr.Code(err) {
			case kerr.CoordinatorNotAvailable.Code:
				err = unanswered
			case kerr.ProducerFenced.Code:
				err = kerr.InvalidProducerEpoch
			case kerr.TransactionAbortable.Code:
				if !w.KnowsAbortable {
					err = kerr.InvalidTxnState
				}
				err = kafkaerr.New(err, "the transaction has ended, or this was not added to it")
			}
			done(serial, err)
		},
	})
}

// impatience returns a function that reports whether an answer is overdue.
func (n *Node) impatience() func() bool {
	deadline := n.engine.Now() + coordinator.Patience(n.engine)
	return func() bool { return n.engine.Now() >= deadline }
}

func (n *Node) find(name string) (raft.GroupID, bool) {
	record, exists := n.engine.Directory().Group(name)
	return record.ID, exists
}

// sendMarker calls done once the marker is committed, or its partition is gone, or it is no longer wanted.
func (n *Node) sendMarker(p participant, m marker, wanted func() bool, done func()) {
	e, asking, current := n.engine, false, false
	// Only an up-to-date directory can say so. A recovery may have lost the partition, and used its id again.
	gone := func() bool {
		if topic, _ := n.topics.PartitionOf(p.partition); topic != nil || p.partition == 0 {
			return false
		}
		if !current && !asking {
			asking = true
			e.Replica(engine.DirectoryGroup).Barrier(coordinator.Patience(e), func(err error) { asking, current = false, err == nil })
		}
		return current || e.Directory().IsDeleted(p.partition)
	}
	n.courier.send(&call{
		question: question{kind: askMark, marker: m, participant: p},
		to: func() (raft.GroupID, bool) {
			if p.partition != 0 {
				return p.partition, true
			}
			id, exists := n.find(coordinator.Groups.NameOf(p.group))
			if !exists && !asking { // Only its leader can say that the group has no offsets.
				asking = true
				coordinator.Groups.Create(e, p.group, coordinator.Patience(e), func(error) { asking = false })
			}
			return id, exists
		},
		moot: func() bool { return !wanted() || gone() },
		done: func(int64, *kerr.Error) { done() },
	})
}

// askToForget passes on the census's wish. That repeats it if need be.
func (n *Node) askToForget(id raft.GroupID, before partition.Offset) {
	n.courier.send(&call{
		question: question{kind: askForget, marker: marker{serial: int64(before)}, participant: participant{partition: id}},
		to:       func() (raft.GroupID, bool) { return id, true },
		moot:     func() bool { return true },
		done:     func(int64, *kerr.Error) {},
	})
}

// answer answers another node's question, or this one's.
func (n *Node) answer(q question, done reply) {
	var serial int64
	answer := func(err *kerr.Error) { done(serial, err) }
	switch q.kind {
	case askVerify, askEnlist:
		n.serve(&request{id: q.id, readOnly: q.kind == askVerify, afterMarkers: true, answer: answer, decide: func(t *live) *kerr.Error {
			var refusal *kerr.Error
			if q.kind == askEnlist {
				refusal = t.enlist(q.producer, []participant{q.participant})
			} else {
				refusal = t.verify(q.producer, q.participant)
			}
			serial = t.serial
			return refusal
		}})
	case askMark:
		n.mark(q.participant, q.marker, answer)
	case askRevoke:
		n.revoke(q, done)
	case askKnown:
		n.findHolder(q, func(t *live) { done(t.serial, nil) }, done)
	case askCount, askPause, askResume:
		if c := n.at(q.index); c == nil {
			done(0, kerr.NotCoordinator)
		} else {
			c.desk.Serve(&coordinator.Request{ReadOnly: true, Refuse: answer, Decide: func() { c.count(q.kind, done) }})
		}
	case askForget:
		if replica := n.local.Partition(q.partition); replica != nil {
			replica.Forget(partition.Offset(q.serial))
		}
		done(0, nil)
	}
}

func (n *Node) mark(p participant, m marker, done func(*kerr.Error)) {
	if p.partition == 0 {
		n.local.Groups(p.group).EndPending(p.group, m.producer.ID, m.serial, m.commit, done)
		return
	}
	replica := n.local.Partition(p.partition)
	if replica == nil {
		done(kerr.NotLeaderForPartition)
		return
	}
	replica.WriteMarker(partition.Marker{
		ProducerID: m.producer.ID, Epoch: m.producer.Epoch, Commit: m.commit, Bumped: m.raised, Serial: uint64(m.serial),
	}, func(err *kerr.Error) {
		if kafkaerr.Code(err) == kerr.InvalidProducerEpoch.Code { // Nothing of that epoch is open.
			err = nil
		}
		done(err)
	})
}
