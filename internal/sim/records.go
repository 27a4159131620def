package sim

import (
	"cmp"
	"encoding/binary"
	"sort"

	"github.com/quorlog/quorlog/internal/batch"
	"github.com/quorlog/quorlog/internal/raft"
)

// maxWriteBytes bounds a simulated client's batch or command.
const maxWriteBytes = 4 << 10

// openTurnMilli is how old the time of a turn that is still open can be.
const openTurnMilli = 2

// recordHistory is a partition's committed batches, and what producers were told.
type recordHistory struct {
	batches   []committedBatch
	next      map[producerEpoch]int32
	attempts  []*Attempt
	lastIndex raft.Index
	byKey     map[string][]keyedRecord
	// open has the places in batches of each producer's open transaction.
	open map[int64][]int
	// forgottenBelow is above the producers that any replica has forgotten.
	forgottenBelow int64
}

type producerEpoch struct {
	id    int64
	epoch int16
}

type committedBatch struct {
	batch.Batch
	index raft.Index
	// notBefore is the earliest time at which its leader can have thought that it came.
	notBefore int64
	// endedAt is the marker of its transaction, if it has had one.
	endedAt raft.Index
	aborted bool
	// transaction is a simulated client's.
	transaction *transaction
}

type keyedRecord struct {
	offset    int64
	tombstone bool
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
	if h.next == nil {
		h.next, h.byKey, h.open = map[producerEpoch]int32{}, map[string][]keyedRecord{}, map[int64][]int{}
	}
	if b.BaseOffset() != h.end() {
		w.violate("offsets have no gap or overlap", "group %d: offset %d follows %d", group.id, b.BaseOffset(), h.end()-1)
	}
	if b.Control() {
		w.noteMarker(group, index, b)
		return
	}
	a := h.attempts[binary.BigEndian.Uint32(b[len(b)-4:])]
	if a.committed || a.refused() {
		w.violate("not committed never appears", "group %d: offset %d was refused, or is there twice", group.id, b.BaseOffset())
	}
	if id := (producerEpoch{b.ProducerID(), b.ProducerEpoch()}); id.id >= h.forgottenBelow {
		if due := cmp.Or(h.next[id], a.asked.Origin); b.BaseSequence() != due {
			w.violate("each producer batch once, in order", "group %d: producer %v has sequence %d where %d is due", group.id, id, b.BaseSequence(), due)
		}
		h.next[id] = b.LastSequence() + 1
	}
	added := w.newCommittedBatch(index, b, a.sent-openTurnMilli)
	if b.Transactional() {
		added.transaction, h.open[b.ProducerID()] = a.asked.write.landed(h), append(h.open[b.ProducerID()], len(h.batches))
	} else {
		h.noteKeys(b)
	}
	a.committed, h.batches = true, append(h.batches, added)
}

func (w *World) newCommittedBatch(index raft.Index, b batch.Batch, notBefore int64) committedBatch {
	if w.wallsErred {
		notBefore = 0
	}
	return committedBatch{Batch: b, index: index, notBefore: notBefore}
}

// noteKeys is due once a batch is known to count.
func (h *recordHistory) noteKeys(b batch.Batch) {
	for record := range b.Records() {
		if key := string(record.Key); record.Key != nil {
			h.byKey[key] = append(h.byKey[key], keyedRecord{offset: record.Offset, tombstone: record.Value == nil})
		}
	}
}
