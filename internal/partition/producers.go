package partition

import (
	"maps"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/batch"
)

const (
	// rememberedBatches is how many batches a Kafka producer may have in flight.
	rememberedBatches = 5
	// MaxProducers bounds a partition's idempotent producers. Past it, the
	// tenth that have been idle longest are forgotten.
	MaxProducers = 20_000
)

type producers struct {
	byID map[int64]producer
	// forgetful is set once any producer has been forgotten.
	forgetful bool
}

type producer struct {
	epoch int16
	// recent holds the last count batches, the newest first.
	recent [rememberedBatches]sentBatch
	count  int
}

type sentBatch struct {
	first, last int32
	offset      Offset
	// appendTime is NoTimestamp unless the batch was given LogAppendTime.
	appendTime int64
}

func (p producer) with(b batch.Batch) producer {
	if p.epoch != b.ProducerEpoch() {
		p = producer{epoch: b.ProducerEpoch()}
	}
	copy(p.recent[1:], p.recent[:])
	p.recent[0] = sentBatch{first: b.BaseSequence(), last: b.LastSequence(), offset: Offset(b.BaseOffset()), appendTime: b.AppendTime()}
	p.count = min(p.count+1, rememberedBatches)
	return p
}

// repeats returns what b got when it was first sent, if it was.
func (p producer) repeats(b batch.Batch) (sentBatch, bool) {
	for _, sent := range p.recent[:p.count] {
		if p.epoch == b.ProducerEpoch() && sent.first == b.BaseSequence() && sent.last == b.LastSequence() {
			return sent, true
		}
	}
	return sentBatch{}, false
}

// admit checks that b is the producer's next batch.
func (p producer) admit(b batch.Batch, forgetful bool) *kerr.Error {
	// Unlike Kafka, a stranger must start at 0 while nobody has been forgotten.
	// Otherwise batch 1 could be taken after batch 0 was refused, and its
	// success would tell the client that batch 0 was written too.
	var expected int32
	switch {
	case p.count == 0 && forgetful:
		return nil
	case p.count > 0 && b.ProducerEpoch() < p.epoch:
		return kerr.InvalidProducerEpoch
	case p.count > 0 && b.ProducerEpoch() == p.epoch && p.recent[0].last != math.MaxInt32:
		expected = p.recent[0].last + 1
	}
	if b.BaseSequence() != expected {
		return kerr.OutOfOrderSequenceNumber
	}
	return nil
}

func (ps *producers) record(b batch.Batch) {
	id := b.ProducerID()
	if id < 0 {
		return
	}
	ps.byID[id] = ps.byID[id].with(b)
	if len(ps.byID) > MaxProducers {
		ps.forgetOldest()
	}
}

// forgetOldest depends on the log alone, so every replica forgets the same producers.
func (ps *producers) forgetOldest() {
	lastOffsets := make([]Offset, 0, len(ps.byID))
	for _, p := range ps.byID {
		lastOffsets = append(lastOffsets, p.recent[0].offset)
	}
	slices.Sort(lastOffsets)
	maps.DeleteFunc(ps.byID, func(_ int64, p producer) bool { return p.recent[0].offset < lastOffsets[MaxProducers/10] })
	ps.forgetful = true
}
