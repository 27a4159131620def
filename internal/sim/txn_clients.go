package sim

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/coordinator/txn"
	"github.com/quorlog/quorlog/internal/raft"
)

// longestDelay is how long a transactional client's request can be on its way.
const longestDelay = 2 * time.Second

// A transactionalID is an application, of which an old instance may still be running.
type transactionalID struct {
	run       *run
	id        string
	instances []*transactor
	// newest is the latest producer that any instance has been given.
	newest txn.Producer
}

// A transactor is one instance. It does one thing at a time.
type transactor struct {
	*transactionalID
	protocol  int
	producer  txn.Producer
	sequences map[raft.GroupID]int32
	// begun has the partitions that have acknowledged a batch of the epoch.
	begun map[raft.GroupID]bool
	busy  bool
	// stale is set when it must take a new epoch before its next transaction.
	stale bool
	// unanswered counts the requests that the first protocol would take for the next transaction's.
	unanswered int
}

func (a *transactionalID) work() {
	r := a.run
	if r.resting() || len(r.live) == 0 || r.transactions.coordinators[a.id] == 0 || r.transactions.coordinators[transactionGroup] == 0 {
		return
	}
	if len(a.instances) == 0 || (len(a.instances) < 3 && r.rand.IntN(80) == 0) {
		a.instances = append(a.instances, &transactor{transactionalID: a, protocol: 1 + r.rand.IntN(2), producer: txn.Producer{ID: -1, Epoch: -1}, stale: true})
	}
	switch c := pick(r.World, a.instances...); {
	case c.busy:
	case c.stale || c.unanswered > 0:
		c.init()
	default:
		c.begin()
	}
}

func (c *transactor) superseded() bool {
	return c.producer.ID == c.newest.ID && c.producer.Epoch < c.newest.Epoch
}

func (c *transactor) quit() {
	c.instances = slices.DeleteFunc(c.instances, func(other *transactor) bool { return other == c })
}

// A request sends one copy to a node. It is given the copy's outcome in a turn of that node, if at all.
type request func(n *Node, answer func(code int16))

// ask sends a request to a Raft group's leader until an answer is final. Copies may come late, even after that.
func (c *transactor) ask(to raft.GroupID, send request, done func(*kerr.Error)) {
	r, over, tries := c.run, false, 0
	var try func()
	try = func() {
		if over || r.healing {
			return
		}
		tries++
		retry := func(this int) func() {
			return func() {
				if tries == this {
					try()
				}
			}
		}(tries)
		deliver := func() {
			n := r.guessLeader(to)
			if !n.listens() {
				return
			}
			send(n, func(code int16) {
				r.After(r.latency(), func() {
					switch err := kerr.TypedErrorForCode(code); {
					case over:
					case err != nil && (err.Retriable || code == kerr.ConcurrentTransactions.Code):
						r.After(r.between(10*time.Millisecond, 200*time.Millisecond), retry)
					default:
						over = true
						done(err)
					}
				})
			})
		}
		if r.After(r.latency(), deliver); r.rand.IntN(8) == 0 {
			r.After(r.between(time.Millisecond, pick(r.World, 50*time.Millisecond, 300*time.Millisecond, longestDelay)), deliver)
		}
		r.After(r.between(300*time.Millisecond, 2*time.Second), retry)
	}
	try()
}

// askOnce is ask for a request that the first protocol cannot tell from one of the
// next transaction. There, a client is safe only if no copy outlives its transaction's epoch.
func (c *transactor) askOnce(t *transaction, to raft.GroupID, send request, done func(*kerr.Error)) {
	over, copies := false, 0
	c.ask(to, func(n *Node, answer func(int16)) {
		if c.protocol > 1 {
			send(n, answer)
			return
		}
		if over {
			return
		}
		copies++
		c.unanswered, t.resent = c.unanswered+1, t.resent || copies > 1
		send(n, func(code int16) {
			if c.producer == t.producer && code != kerr.CoordinatorNotAvailable.Code {
				c.unanswered--
			}
			answer(code)
		})
	}, func(err *kerr.Error) {
		over = true
		done(err)
	})
}

func (c *transactor) coordinator() raft.GroupID { return c.run.transactions.coordinators[c.id] }

func (c *transactor) init() {
	r, given := c.run, c.producer
	timeout := pick(r.World, 300*time.Millisecond, 2*time.Second, 5*time.Second)
	q := &kmsg.InitProducerIDRequest{Version: 5, TransactionalID: &c.id, TransactionTimeoutMillis: int32(timeout.Milliseconds()), ProducerID: given.ID, ProducerEpoch: given.Epoch}
	c.busy = true
	c.ask(c.coordinator(), func(n *Node, answer func(int16)) {
		n.WithTransactions(func(node *txn.Node) {
			node.Init(q, func(response *kmsg.InitProducerIDResponse) {
				if response.ErrorCode == 0 {
					given = txn.Producer{ID: response.ProducerID, Epoch: response.ProducerEpoch}
				}
				answer(response.ErrorCode)
			})
		})
	}, func(err *kerr.Error) {
		if err != nil {
			c.quit()
			return
		}
		if c.adopt(given); given.ID != c.newest.ID || given.Epoch > c.newest.Epoch {
			c.newest = given
		}
		c.busy, c.stale, c.unanswered = false, false, 0
	})
}

func (c *transactor) adopt(p txn.Producer) {
	if p != c.producer {
		c.producer, c.sequences, c.begun = p, map[raft.GroupID]int32{}, map[raft.GroupID]bool{}
	}
}

// begin makes a transaction of a few steps, and then commits it, aborts it or dies.
func (c *transactor) begin() {
	r, l := c.run, &c.run.transactions
	t, left := &transaction{client: c, number: len(l.all), producer: c.producer}, 1+r.rand.IntN(3)
	l.all, c.busy = append(l.all, t), true
	var next func(*kerr.Error)
	next = func(err *kerr.Error) {
		switch left--; {
		case err != nil:
			if c.superseded() {
				r.Reached["zombie fenced"]++
			}
			c.stale = true
			c.end(t, false)
		case left >= 0 && r.rand.IntN(4) == 0:
			c.commitOffset(t, next)
		case left >= 0:
			c.write(t, pick(r.World, r.live[:min(len(r.live), 3)]...), next)
		case r.rand.IntN(8) == 0:
			r.Reached["transaction abandoned"]++
			c.quit()
		default:
			c.end(t, r.rand.IntN(3) > 0)
		}
	}
	next(nil)
}

// write sends two batches at once, or one. Now and then it aborts without waiting for them.
func (c *transactor) write(t *transaction, to raft.GroupID, done func(*kerr.Error)) {
	r := c.run
	c.addPartition(t, to, func(failure *kerr.Error) {
		if failure != nil {
			done(failure)
			return
		}
		waiting := 1 + r.rand.IntN(2)
		finish := func(err *kerr.Error) {
			if waiting--; waiting == 0 || (waiting > 0 && err != nil) {
				waiting = 0
				done(err)
			}
		}
		for range waiting {
			c.produce(t, to, finish)
		}
		if r.rand.IntN(10) == 0 {
			r.After(r.between(time.Microsecond, 4*r.latency()), func() { finish(kerr.RequestTimedOut) })
		}
	})
}

func (c *transactor) produce(t *transaction, to raft.GroupID, done func(*kerr.Error)) {
	r, second := c.run, c.protocol > 1
	b := r.drawBatch(t.producer.ID, c.sequences[to], 10)
	b.Epoch, b.EpochPerTransaction, b.write = t.producer.Epoch, second, &transactionWrite{transaction: t, fenced: c.superseded()}
	b.Verify = func(n *Node, done func(int64, *kerr.Error)) {
		n.process.transactions().Verify(txn.Writer{ID: c.id, Enlists: second, KnowsAbortable: second}, t.producer, to, done)
	}
	c.sequences[to] += int32(b.Records)
	overtaken, sent, begun := 3, false, c.begun
	c.ask(to, func(n *Node, answer func(int16)) {
		judge := func(err *kerr.Error) {
			switch {
			case err == nil:
				begun[to] = true
				answer(0)
			case err.Code == kerr.OutOfOrderSequenceNumber.Code && overtaken > 0: // it may have overtaken the one before
				overtaken--
				answer(kerr.NotEnoughReplicas.Code)
			default:
				answer(err.Code)
			}
		}
		if sent && b.Sequence > 0 && !begun[to] { // Like Kafka's clients, it retries no batch ahead of its first.
			judge(kerr.OutOfOrderSequenceNumber)
			return
		}
		sent = true
		n.produce(to, b, func(a *Attempt) { judge(a.Err) })
	}, done)
}

func (c *transactor) addPartition(t *transaction, id raft.GroupID, done func(*kerr.Error)) {
	if c.protocol > 1 {
		done(nil)
		return
	}
	c.ask(c.coordinator(), func(n *Node, answer func(int16)) {
		n.WithTransactions(func(node *txn.Node) {
			if topic, index := n.Controller().PartitionOf(id); topic != nil {
				node.AddPartitions(&kmsg.AddPartitionsToTxnRequest{
					Version: 3, TransactionalID: c.id, ProducerID: t.producer.ID, ProducerEpoch: t.producer.Epoch,
					Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: topic.Name, Partitions: []int32{index}}},
				}, func(response *kmsg.AddPartitionsToTxnResponse) { answer(response.Topics[0].Partitions[0].ErrorCode) })
			}
		})
	}, done)
}

// version returns one of EndTxn and TxnOffsetCommit that means the client's protocol.
func (c *transactor) version() int16 { return int16(3 + c.protocol) }

func (c *transactor) commitOffset(t *transaction, done func(*kerr.Error)) {
	q := &kmsg.TxnOffsetCommitRequest{
		Version: c.version(), TransactionalID: c.id, ProducerID: t.producer.ID, ProducerEpoch: t.producer.Epoch, Group: transactionGroup, Generation: -1,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: firstTopic, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: int64(t.number)}}}},
	}
	c.addOffsets(t, func(failure *kerr.Error) {
		if failure != nil {
			done(failure)
			return
		}
		c.askOnce(t, c.run.transactions.coordinators[transactionGroup], func(n *Node, answer func(int16)) {
			n.WithTransactions(func(node *txn.Node) {
				node.CommitOffsets(q, func(response *kmsg.TxnOffsetCommitResponse) { answer(response.Topics[0].Partitions[0].ErrorCode) })
			})
		}, func(err *kerr.Error) {
			t.hasOffset = t.hasOffset || err == nil
			done(err)
		})
	})
}

func (c *transactor) addOffsets(t *transaction, done func(*kerr.Error)) {
	if c.protocol > 1 {
		done(nil)
		return
	}
	q := &kmsg.AddOffsetsToTxnRequest{Version: 4, TransactionalID: c.id, ProducerID: t.producer.ID, ProducerEpoch: t.producer.Epoch, Group: transactionGroup}
	c.ask(c.coordinator(), func(n *Node, answer func(int16)) {
		n.WithTransactions(func(node *txn.Node) {
			node.AddOffsets(q, func(response *kmsg.AddOffsetsToTxnResponse) { answer(response.ErrorCode) })
		})
	}, done)
}

func (c *transactor) end(t *transaction, commit bool) {
	r, next := c.run, t.producer
	q := &kmsg.EndTxnRequest{Version: c.version(), TransactionalID: c.id, ProducerID: t.producer.ID, ProducerEpoch: t.producer.Epoch, Commit: commit}
	t.asked, t.zombie = commit, c.superseded()
	c.askOnce(t, c.coordinator(), func(n *Node, answer func(int16)) {
		n.WithTransactions(func(node *txn.Node) {
			node.End(q, func(response *kmsg.EndTxnResponse) {
				if response.ErrorCode == 0 {
					t.decide(commit, "EndTxn")
				}
				if response.ErrorCode == 0 && c.protocol > 1 {
					next = txn.Producer{ID: response.ProducerID, Epoch: response.ProducerEpoch}
				}
				answer(response.ErrorCode)
			})
		})
	}, func(err *kerr.Error) {
		if commit && err == kerr.InvalidTxnState {
			r.violate("a repeated commit succeeds", "%v is told that it cannot commit", t)
		}
		if err != nil && !c.superseded() {
			r.Reached["transaction ended behind its producer's back"]++
		}
		c.adopt(next)
		// A client that is not stale goes straight on, while the markers are on their way.
		if c.busy, c.stale = false, c.stale || err != nil; !c.stale && c.unanswered == 0 && !r.resting() && r.rand.IntN(8) > 0 {
			c.begin()
		}
	})
}
