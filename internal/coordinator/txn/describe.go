package txn

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/coordinator"
)

// States are Kafka's words for how an id stands. Quorlog has no use for the last two.
var States = []string{"Empty", "Ongoing", "PrepareCommit", "PrepareAbort", "CompleteCommit", "CompleteAbort", "Dead", "PrepareEpochFence"}

func (a *account) stateName() string {
	switch {
	case len(a.open) > 0:
		return "Ongoing"
	case len(a.ending) > 0 && a.marker.commit:
		return "PrepareCommit"
	case len(a.ending) > 0:
		return "PrepareAbort"
	case a.outcome == committed:
		return "CompleteCommit"
	case a.outcome == noOutcome:
		return "Empty"
	default:
		return "CompleteAbort"
	}
}

// Describe answers one id's part of DescribeTransactions.
func (n *Node) Describe(id string, done func(kmsg.DescribeTransactionsResponseTransactionState)) {
	var d kmsg.DescribeTransactionsResponseTransactionState
	n.serve(&request{
		id: id, readOnly: true,
		decide: func(t *live) *kerr.Error {
			if t.producer == nobody {
				return kerr.TransactionalIDNotFound
			}
			d.State, d.ProducerID, d.ProducerEpoch = t.stateName(), t.producer.ID, t.producer.Epoch
			d.TimeoutMillis, d.StartTimestamp = int32(t.timeout.Milliseconds()), t.started
			switch {
			case len(t.open) > 0:
				d.Topics = n.named(t.open)
			case len(t.ending) > 0:
				d.Topics = n.named(t.ending)
			case t.outcome == noOutcome || t.started == 0:
				d.StartTimestamp = -1
			}
			return nil
		},
		answer: func(err *kerr.Error) {
			if err != nil {
				d = kmsg.DescribeTransactionsResponseTransactionState{ErrorCode: err.Code}
			}
			d.TransactionalID = id
			done(d)
		},
	})
}

// named leaves out consumer groups, and the topics that have been deleted.
func (n *Node) named(participants []participant) (topics []kmsg.DescribeTransactionsResponseTransactionStateTopic) {
	places := map[string]int{}
	for _, p := range participants {
		topic, index := n.topics.PartitionOf(p.partition)
		if topic == nil {
			continue
		}
		i, listed := places[topic.Name]
		if !listed {
			i, places[topic.Name] = len(topics), len(topics)
			topics = append(topics, kmsg.DescribeTransactionsResponseTransactionStateTopic{Topic: topic.Name})
		}
		topics[i].Partitions = append(topics[i].Partitions, index)
	}
	return topics
}

// A Listed id is one row of ListTransactions.
type Listed struct {
	kmsg.ListTransactionsResponseTransactionState
	// OpenMillis is how long its transaction has been open or ending, or -1 if it has none.
	OpenMillis int64
}

// List gives the ids of the coordinators that this node leads, in no order.
func (n *Node) List(done func([]Listed, *kerr.Error)) {
	var all []Listed
	coordinator.Transactions.EachLed(n.engine, func(index int) {
		c := n.coordinators[index]
		for _, committed := range c.accounts {
			a := committed.account
			if o := c.overlay; o != nil && o.accounts[a.id] != nil && len(o.accounts[a.id].ending) == 0 {
				a.ending = nil // The markers have arrived, which the log has yet to say.
			}
			row := Listed{kmsg.ListTransactionsResponseTransactionState{TransactionalID: a.id, ProducerID: a.producer.ID, TransactionState: a.stateName()}, -1}
			if !a.idle() {
				row.OpenMillis = max(n.engine.UnixMilli()-a.started, 0)
			}
			all = append(all, row)
		}
	}, func(err *kerr.Error) { done(all, err) })
}
