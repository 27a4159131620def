package partition

import (
	"maps"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/batch"
	"github.com/quorlog/quorlog/internal/wire"
)

// rememberedBatches is how many batches a Kafka producer may have in flight.
const rememberedBatches = 5

type producers struct {
	byID      map[int64]producer
	forgotten Forgotten
}

type producer struct {
	epoch int16
	// open is set while it has a transaction, which began at since.
	open  bool
	since Offset
	// last is the offset of its latest batch or marker, which was appended at lastAt.
	last   Offset
	lastAt int64
	// serial is that of its latest transaction that is known to have ended, in the epoch.
	serial uint64
	// recent holds the last count batches of the epoch, the newest first.
	recent [rememberedBatches]sentBatch
	count  int
}

type sentBatch struct {
	first, last int32
	offset      Offset
	// appendTime is NoTimestamp unless the batch was given LogAppendTime.
	appendTime int64
}

// after returns the producer once b is appended.
func (p producer) after(b batch.Batch, serial uint64, appended int64) producer {
	if p.epoch != b.ProducerEpoch() {
		p.epoch, p.serial, p.recent, p.count = b.ProducerEpoch(), 0, [rememberedBatches]sentBatch{}, 0
	}
	if p.last, p.lastAt, p.serial = Offset(b.BaseOffset()), appended, max(p.serial, serial); b.Control() {
		p.open, p.since = false, 0
		return p
	}
	copy(p.recent[1:], p.recent[:])
	p.recent[0] = sentBatch{first: b.BaseSequence(), last: b.LastSequence(), offset: p.last, appendTime: b.AppendTime()}
	p.count, p.open = min(p.count+1, rememberedBatches), p.open || b.Transactional()
	return p
}

// opens reports whether b would begin a transaction.
func (p *producer) opens(b batch.Batch) bool {
	return b.Transactional() && (!p.open || p.epoch != b.ProducerEpoch())
}

// repeats returns what b got when it was first sent, if it was.
func (p *producer) repeats(b batch.Batch) (sentBatch, bool) {
	for _, sent := range p.recent[:p.count] {
		if p.epoch == b.ProducerEpoch() && sent.first == b.BaseSequence() && sent.last == b.LastSequence() {
			return sent, true
		}
	}
	return sentBatch{}, false
}

// admit checks that b is the producer's next batch. With mayResume, it leaves the sequence of a first one to admitStranger.
func (p *producer) admit(b batch.Batch, mayResume bool) *kerr.Error {
	var expected int32
	switch {
	case b.ProducerEpoch() < p.epoch:
		return kerr.InvalidProducerEpoch
	case p.open && !b.Transactional():
		return kerr.InvalidTxnState
	case p.count == 0 && mayResume:
		return nil
	case p.count > 0 && b.ProducerEpoch() == p.epoch && p.recent[0].last != math.MaxInt32:
		expected = p.recent[0].last + 1
	}
	if b.BaseSequence() != expected {
		return kerr.OutOfOrderSequenceNumber
	}
	return nil
}

// A Producer describes one of a partition's producers.
type Producer struct {
	ID    int64
	Epoch int16
	// LastSequence is -1 if it has written nothing in its epoch.
	LastSequence int32
	// LastWritten is the wall time of its last batch or marker.
	LastWritten int64
	// OpenSince is the first offset of its open transaction, or -1.
	OpenSince Offset
}

// Producers describes those that the partition remembers, by id.
func (p *Partition) Producers() (described []Producer) {
	for _, id := range slices.Sorted(maps.Keys(p.producers.byID)) {
		known := p.producers.byID[id]
		d := Producer{ID: id, Epoch: known.epoch, LastSequence: -1, LastWritten: known.lastAt, OpenSince: -1}
		if known.count > 0 {
			d.LastSequence = known.recent[0].last
		}
		if known.open {
			d.OpenSince = known.since
		}
		described = append(described, d)
	}
	return described
}

func appendProducers(b []byte, ps producers) []byte {
	return wire.AppendList(wire.AppendInt(wire.AppendInt(b, ps.forgotten.Before), ps.forgotten.Below), slices.Sorted(maps.Keys(ps.byID)), func(b []byte, id int64) []byte {
		p := ps.byID[id]
		b = wire.AppendInt(wire.AppendBool(wire.AppendInt(wire.AppendInt(b, id), p.epoch), p.open), p.since)
		b = wire.AppendInt(wire.AppendInt(b, p.last), p.lastAt)
		b = wire.AppendInt(b, p.serial)
		return wire.AppendList(b, p.recent[:p.count], func(b []byte, sent sentBatch) []byte {
			b = wire.AppendInt(wire.AppendInt(wire.AppendInt(b, sent.first), sent.last), sent.offset)
			return wire.AppendInt(b, sent.appendTime-NoTimestamp) // so that none takes one byte
		})
	})
}

func readProducers(r *wire.Reader) producers {
	ps := producers{byID: map[int64]producer{}, forgotten: Forgotten{Before: wire.Int[Offset](r), Below: wire.Int[int64](r)}}
	for n := wire.Int[int](r); n > 0 && r.Err() == nil; n-- {
		id, p := wire.Int[int64](r), producer{
			epoch: wire.Int[int16](r), open: r.Bool(), since: wire.Int[Offset](r), last: wire.Int[Offset](r), lastAt: wire.Int[int64](r),
			serial: wire.Int[uint64](r),
		}
		p.count = copy(p.recent[:], wire.List(r, func(r *wire.Reader) sentBatch {
			return sentBatch{
				first: wire.Int[int32](r), last: wire.Int[int32](r), offset: wire.Int[Offset](r),
				appendTime: wire.Int[int64](r) + NoTimestamp,
			}
		}))
		ps.byID[id] = p
	}
	return ps
}
