package sim

import (
	"bytes"
	"encoding/binary"
	"errors"
	"sort"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/batch"
	"github.com/quorlog/quorlog/internal/batch/batchtest"
	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/partition"
	"github.com/quorlog/quorlog/internal/raft"
)

// maxWriteBytes bounds a simulated client's batch or command.
const maxWriteBytes = 4 << 10

// recordHistory is a partition's committed batches, and what producers were told.
type recordHistory struct {
	batches   []committedBatch
	next      map[int64]int32
	attempts  []*Attempt
	lastIndex raft.Index
}

type committedBatch struct {
	batch.Batch
	index raft.Index
}

// An Attempt is one sending of a batch. A retry has the same sequence and
// other content, so that the log shows which attempt it took.
type Attempt struct {
	Ended  bool
	Offset partition.Offset
	Err    *kerr.Error

	world     *World
	history   *history
	batch     batch.Batch
	committed bool
	then      func(*Attempt)
}

// A Batch describes what to produce. A negative Producer is not idempotent.
type Batch struct {
	Producer int64
	Sequence int32
	// Records is 1 if it is not set, and Padding is added to the first.
	Records, Padding int
}

// Produce sends a batch to this node's replica of a partition. The attempt
// never ends if the node goes down first.
func (n *Node) Produce(group raft.GroupID, b Batch) *Attempt {
	return n.produce(group, b, func(*Attempt) {})
}

func (n *Node) produce(group raft.GroupID, b Batch, then func(*Attempt)) *Attempt {
	w, h := n.world, n.world.history(group)
	values := make([][]byte, max(b.Records, 1))
	values[0] = append(binary.BigEndian.AppendUint32(nil, uint32(len(h.records.attempts))), make([]byte, b.Padding)...)
	timestamp := w.now.Milliseconds() + w.rand.Int64N(1000)
	a := &Attempt{world: w, history: h, batch: batchtest.New(b.Producer, 0, b.Sequence, timestamp, values...), then: then}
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
		repeat := found.Batch != nil && b.ProducerID() >= 0 && found.ProducerID() == b.ProducerID() && found.BaseSequence() == b.BaseSequence()
		if found.Batch == nil || found.BaseOffset() != int64(offset) || (!repeat && !bytes.Equal(found.Batch, b)) {
			w.violate("acknowledged stays, at its offset", "group %d: producer %d, sequence %d is not at %d", h.id, b.ProducerID(), b.BaseSequence(), offset)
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

// at returns the committed batch that holds offset, if there is one.
func (h *recordHistory) at(offset int64) committedBatch {
	if i := h.search(offset); i < len(h.batches) {
		return h.batches[i]
	}
	return committedBatch{}
}

func (h *recordHistory) search(offset int64) int {
	return sort.Search(len(h.batches), func(i int) bool { return h.batches[i].LastOffset() >= offset })
}

func (h *recordHistory) end() int64 {
	if len(h.batches) == 0 {
		return 0
	}
	return h.batches[len(h.batches)-1].LastOffset() + 1
}

// Batches returns a partition's committed batches.
func (w *World) Batches(group raft.GroupID) (batches []batch.Batch) {
	for _, b := range w.history(group).records.batches {
		batches = append(batches, b.Batch)
	}
	return batches
}

// noteBatch checks a batch when the first replica applies it.
func (w *World) noteBatch(group *history, index raft.Index, b batch.Batch) {
	h := &group.records
	if index <= h.lastIndex {
		return
	}
	if b.BaseOffset() != h.end() {
		w.violate("offsets have no gap or overlap", "group %d: offset %d follows %d", group.id, b.BaseOffset(), h.end()-1)
	}
	a := h.attempts[binary.BigEndian.Uint32(batchtest.Values(b)[0])]
	if a.committed || a.refused() {
		w.violate("not committed never appears", "group %d: offset %d was refused, or is there twice", group.id, b.BaseOffset())
	}
	if id := b.ProducerID(); id >= 0 {
		if h.next == nil {
			h.next = map[int64]int32{}
		}
		if b.BaseSequence() != h.next[id] {
			w.violate("each producer batch once, in order", "group %d: producer %d has sequence %d where %d is due", group.id, id, b.BaseSequence(), h.next[id])
		}
		h.next[id] = b.LastSequence() + 1
	}
	a.committed, h.lastIndex, h.batches = true, index, append(h.batches, committedBatch{Batch: b, index: index})
}

// fetchAndCheck reads somewhere in a partition, by offset and by time.
func (r *watchedReplica) fetchAndCheck() {
	w, p, h := r.process.node.world, r.partition, &r.history.records
	if p.End() == 0 {
		return
	}
	offset := w.rand.Int64N(int64(p.End()))
	failed := func(err error) bool { return err != nil && r.readFailed(err) }
	var next func(offset int64, times int)
	next = func(offset int64, times int) {
		p.Fetch(partition.Offset(offset), w.rand.IntN(2*maxWriteBytes), true, func(batches [][]byte, err error) {
			if failed(err) {
				return
			}
			for i, got := range batches {
				if want := h.search(offset) + i; want >= len(h.batches) || !bytes.Equal(got, h.batches[want].Batch) {
					w.violate("reads see what is committed", "group %d: batch %d of a fetch at %d is wrong", r.history.id, i, offset)
				}
			}
			if len(batches) == 0 {
				w.violate("reads see what is committed", "group %d: nothing at offset %d", r.history.id, offset)
			}
			w.Reached["fetch"]++
			if after := batch.Batch(batches[len(batches)-1]).LastOffset() + 1; times > 0 && after < int64(p.End()) && r.replica.Err() == nil {
				next(after, times-1)
			}
		})
	}
	next(offset, 2)
	timestamp := h.at(offset).MaxTimestamp()
	p.FindTime(timestamp, func(got batch.Batch, err error) {
		for _, want := range h.batches {
			if want.MaxTimestamp() >= timestamp {
				if !failed(err) && !bytes.Equal(got, want.Batch) {
					w.violate("reads see what is committed", "group %d: the wrong batch for time %d", r.history.id, timestamp)
				}
				return
			}
		}
	})
}

// readFailed checks that a read had a reason to fail.
func (r *watchedReplica) readFailed(err error) bool {
	if n := r.process.node; r.replica.Err() == nil && !n.mayStop && !n.damaged && r.replica.Raft().Role() == raft.Leader {
		n.world.violate("reads see what is committed", "group %d on node %d: %v", r.history.id, n.ID, err)
	}
	return true
}

// barrierAndCheck makes a linearizable read.
func (r *watchedReplica) barrierAndCheck() {
	w, h := r.process.node.world, r.history
	floor := h.acknowledged
	r.replica.Barrier(3*time.Second, func(err error) {
		if err != nil {
			return
		}
		if w.Reached["linearizable read"]++; r.replica.Applied() < floor {
			w.violate("linearizable reads", "group %d: node %d reads at %d after %d was acknowledged", h.id, r.process.node.ID, r.replica.Applied(), floor)
		}
		// No later read may see less than this one has.
		h.acknowledged = max(h.acknowledged, r.replica.Applied())
	})
}
