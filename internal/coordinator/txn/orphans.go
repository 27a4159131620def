package txn

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/coordinator"
	"github.com/quorlog/quorlog/internal/coordinator/group"
	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/partition"
	"github.com/quorlog/quorlog/internal/raft"
)

// A recovery can leave a participant with a transaction that no coordinator knows, and so none would end.
// It also ends every term. So each new leader asks after the transactions that it has inherited, for as long as they stay open.

const firstInquiry, slowestInquiry = 5 * time.Second, time.Minute

// A holding is a transaction as one participant has it, in one term.
type holding struct {
	producer Producer
	participant
	// isOpen is false for good once the transaction or the term has ended.
	isOpen func() bool
	abort  func(done func(*kerr.Error))
	// rest is how long it was left alone before the latest inquiry.
	rest time.Duration
}

func heldIn(replica *partition.Partition, p Producer, since partition.Offset) *holding {
	term := replica.Epoch()
	return &holding{
		producer: p, participant: participant{partition: replica.Replica().ID()},
		isOpen: func() bool {
			_, still, open := replica.OpenTransaction(p.ID)
			return open && still == since && replica.Epoch() == term
		},
		abort: func(done func(*kerr.Error)) {
			replica.WriteMarker(partition.Marker{ProducerID: p.ID, Epoch: p.Epoch}, done)
		},
	}
}

// WatchPartition is due for each replica of a partition, as it opens.
func (n *Node) WatchPartition(replica *partition.Partition) {
	replica.Enrol(n.census)
	replica.Inherited = func(p partition.Producer) { n.inquireLater(heldIn(replica, Producer{p.ID, p.Epoch}, p.OpenSince)) }
}

// WatchGroups is due before groups opens any replica.
func (n *Node) WatchGroups(groups *group.Node) {
	groups.Inherited = func(id string, producerID, serial int64, isPending func() bool) {
		n.inquireLater(&holding{
			producer: Producer{ID: producerID}, participant: participant{group: id}, isOpen: isPending,
			abort: func(done func(*kerr.Error)) { groups.EndPending(id, producerID, serial, false, done) },
		})
	}
}

func (n *Node) inquireLater(h *holding) {
	h.rest = min(max(2*h.rest, firstInquiry), slowestInquiry)
	n.engine.After(h.rest, func() {
		if !h.isOpen() {
			return
		}
		if n.inquiries = append(n.inquiries, h); len(n.inquiries) == 1 {
			n.inquire()
		}
	})
}

// inquire takes one at a time, since nearly all are in good order and a failover may bring thousands.
func (n *Node) inquire() {
	h := n.inquiries[0]
	next := func(*kerr.Error) {
		n.inquireLater(h)
		if n.inquiries[0], n.inquiries = nil, n.inquiries[1:]; len(n.inquiries) > 0 {
			n.engine.After(0, n.inquire)
		}
	}
	// A topic that takes no writes is being restored, and its markers come with its records.
	if topic, _ := n.topics.PartitionOf(h.partition); !h.isOpen() || topic != nil && topic.Settings.MaxBatchBytes == 0 {
		next(nil)
		return
	}
	n.askEveryCoordinator(h.question(askKnown), func(serial int64, err *kerr.Error) {
		if serial == 0 && err == nil && h.isOpen() {
			h.abort(next)
		} else {
			next(nil)
		}
	})
}

func (h *holding) question(kind questionKind) question {
	return question{kind: kind, marker: marker{producer: h.producer}, participant: h.participant}
}

// askEveryCoordinator adds up their answers.
func (n *Node) askEveryCoordinator(q question, done reply) {
	e := n.engine
	e.Replica(engine.DirectoryGroup).Barrier(coordinator.Patience(e), func(err error) {
		if err != nil {
			done(0, kerr.CoordinatorNotAvailable)
			return
		}
		var failure *kerr.Error
		sum, left := int64(0), 1
		answered := func(serial int64, err *kerr.Error) {
			if sum += serial; err != nil {
				failure = err
			}
			if left--; left == 0 {
				done(sum, failure)
			}
		}
		for i, name := range coordinator.Transactions {
			if id, exists := n.find(name); exists {
				left, q.index = left+1, i
				n.courier.send(&call{question: q, to: func() (raft.GroupID, bool) { return id, true }, moot: n.impatience(), done: answered})
			}
		}
		answered(0, nil)
	})
}

// findHolder looks for the id that owes a participant a marker of a producer's. A write is admitted on a committed
// entry, so a leader that is current has its transaction in the overlay until that marker is committed.
func (n *Node) findHolder(q question, found func(*live), otherwise reply) {
	c := n.at(q.index)
	if c == nil {
		otherwise(0, kerr.NotCoordinator)
		return
	}
	c.replica.Barrier(coordinator.Patience(n.engine), func(err error) {
		if err != nil || !c.desk.Serving() {
			otherwise(0, kerr.NotCoordinator)
			return
		}
		for _, t := range c.overlay.accounts {
			if t.producer.ID == q.producer.ID && t.includes(q.participant) || t.marker.producer.ID == q.producer.ID && slices.Contains(t.ending, q.participant) {
				found(t)
				return
			}
		}
		otherwise(0, nil)
	})
}
