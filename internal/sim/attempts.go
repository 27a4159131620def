package sim

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/batch"
	"github.com/quorlog/quorlog/internal/batch/batchtest"
	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/partition"
	"github.com/quorlog/quorlog/internal/raft"
)

// An Attempt is one sending of a batch. A retry has the same sequence and
// other content, so that the log shows which attempt it took.
type Attempt struct {
	Ended  bool
	Offset partition.Offset
	Err    *kerr.Error
	// AppendTime is zero unless the batch was given one.
	AppendTime int64

	world               *World
	asked               Batch
	node                *Node
	history             *history
	batch               batch.Batch
	sent                int64
	committed, verified bool
	then                func(*Attempt)
}

// A Batch describes what to produce. A negative Producer is not idempotent.
type Batch struct {
	Producer int64
	Epoch    int16
	Sequence int32
	// Origin is the sequence of the producer's first batch here, if its earlier ones went to a topic that has been deleted.
	Origin int32
	// Verify makes it part of a transaction, and stands for the coordinator. It is called in a turn of the node.
	Verify func(n *Node, done func(serial int64, refusal *kerr.Error))
	// EpochPerTransaction is set in the second protocol.
	EpochPerTransaction bool
	// Records is 1 if it is not set, and Padding is added to the first.
	Records, Padding int
	// Keys are those of the first records. One that starts with "-" is a tombstone for the rest of it.
	Keys []string
	// Timestamp is the first record's. If it is zero, one is drawn from the coming second.
	Timestamp int64

	write *transactionWrite
}

// encode names the attempt in the batch's last four bytes.
func (b Batch) encode(attempt int) batch.Batch {
	records, name := make([]kmsg.Record, max(b.Records, len(b.Keys), 1)), binary.BigEndian.AppendUint32(nil, uint32(attempt))
	for i := range records {
		record := &records[i]
		if record.OffsetDelta, record.Value = int32(i), name; i == 0 {
			record.Value = append(name[:4:4], make([]byte, b.Padding)...)
		}
		if b.Timestamp != batch.NoTimestamp {
			record.TimestampDelta64 = int64(i)
		}
		if i < len(b.Keys) {
			key, deleted := strings.CutPrefix(b.Keys[i], "-")
			if record.Key = []byte(key); deleted {
				record.Value = nil
			}
		}
	}
	last := &records[len(records)-1]
	last.Headers = []kmsg.Header{{Value: name}}
	var attributes int16
	if b.Verify != nil {
		attributes = batchtest.Transactional
	}
	return batchtest.Encode(kmsg.RecordBatch{
		Magic: 2, Attributes: attributes, ProducerID: b.Producer, ProducerEpoch: b.Epoch,
		FirstSequence: b.Sequence, FirstTimestamp: b.Timestamp, MaxTimestamp: b.Timestamp + last.TimestampDelta64,
		NumRecords: int32(len(records)), LastOffsetDelta: last.OffsetDelta, Records: batchtest.EncodeRecords(records...),
	})
}

// Produce sends a batch to this node's replica of a partition. The attempt
// never ends if the node goes down first.
func (n *Node) Produce(group raft.GroupID, b Batch) *Attempt {
	return n.produce(group, b, func(*Attempt) {})
}

func (n *Node) produce(group raft.GroupID, b Batch, then func(*Attempt)) *Attempt {
	w, h := n.world, n.world.history(group)
	b.Timestamp = cmp.Or(b.Timestamp, w.UnixMilli()+w.rand.Int64N(1000))
	a := &Attempt{world: w, node: n, asked: b, history: h, batch: b.encode(len(h.records.attempts)), sent: w.UnixMilli(), then: then}
	h.records.attempts = append(h.records.attempts, a)
	n.Do(func(*engine.Engine) {
		if p := n.Partition(group); p != nil {
			p.Produce(a)
		} else {
			a.Written(-1, kerr.NotLeaderForPartition)
		}
	})
	return a
}

// Batch implements partition.Write.
func (a *Attempt) Batch() batch.Batch { return a.batch }

// Stamped implements partition.StampedWrite.
func (a *Attempt) Stamped(appendTime int64) { a.AppendTime = appendTime }

// Verify implements partition.TransactionalWrite.
func (a *Attempt) Verify(done func(int64, *kerr.Error)) {
	if a.verified {
		a.world.Reached["transaction checked again after a marker"]++
	}
	a.verified = true
	a.asked.Verify(a.node, done)
}

// EpochPerTransaction implements partition.TransactionalWrite.
func (a *Attempt) EpochPerTransaction() bool { return a.asked.EpochPerTransaction }

func (a *Attempt) refused() bool { return a.Err != nil && !errors.Is(a.Err, kerr.RequestTimedOut) }

// Written implements partition.Write.
func (a *Attempt) Written(offset partition.Offset, err *kerr.Error) {
	w, h, b := a.world, a.history, a.batch
	if a.Ended {
		w.violate("a write ends once", "group %d: producer %d, sequence %d", h.id, b.ProducerID(), b.BaseSequence())
	}
	a.Ended, a.Offset, a.Err = true, offset, err
	switch {
	case err == nil:
		found := h.records.at(int64(offset))
		repeat := found.Batch != nil && b.ProducerID() >= 0 && found.ProducerID() == b.ProducerID() &&
			found.ProducerEpoch() == b.ProducerEpoch() && found.BaseSequence() == b.BaseSequence()
		if found.Batch == nil || found.BaseOffset() != int64(offset) || (!repeat && !bytes.Equal(found.Batch, b)) {
			w.violate("acknowledged stays, at its offset", "group %d: producer %d, sequence %d is not at %d", h.id, b.ProducerID(), b.BaseSequence(), offset)
		}
		if a.AppendTime != max(found.AppendTime(), 0) {
			w.violate("acknowledged stays, at its offset", "group %d: offset %d has the time %d, not %d", h.id, offset, found.AppendTime(), a.AppendTime)
		}
		if h.acknowledged = max(h.acknowledged, found.index); !a.committed {
			w.Reached["retry given its first offset"]++
		}
		w.Reached["batch acknowledged"]++
	case !a.refused():
		w.Reached["outcome unknown"]++
	case a.committed:
		w.violate("not committed never appears", "group %d: producer %d, sequence %d got %s", h.id, b.ProducerID(), b.BaseSequence(), err.Message)
	}
	a.then(a)
}
