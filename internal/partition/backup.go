package partition

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/batch"
	"github.com/quorlog/quorlog/internal/raft"
)

// CompactedBefore returns the offset before which compaction has been ordered.
func (p *Partition) CompactedBefore() Offset { return p.clean.offset }

// TransactedBefore returns an offset from which on no transaction has a batch or a marker.
func (p *Partition) TransactedBefore() Offset {
	before := p.producers.forgotten.Before
	for _, sender := range p.producers.byID {
		if sender.open || sender.serial != 0 {
			before = max(before, sender.last+1)
		}
	}
	return before
}

// StandIns returns an empty batch for each one that the partition remembers of
// its producers, in order. Imported in place of those that retention or
// compaction has removed, they give the producers their state again.
func (p *Partition) StandIns() (batches []batch.Batch) {
	for id, sender := range p.producers.byID {
		for _, sent := range sender.recent[:sender.count] {
			b := batch.Empty(int64(sent.offset), id, sender.epoch, sent.first, sent.last)
			if sent.appendTime != NoTimestamp {
				b.StampTime(sent.appendTime)
			}
			batches = append(batches, b)
		}
	}
	slices.SortFunc(batches, func(a, b batch.Batch) int { return cmp.Compare(a.BaseOffset(), b.BaseOffset()) })
	return batches
}

// Import appends batches at the offsets that they carry, to a partition that
// nothing else writes to. It skips those before the end, so after any error it
// can be repeated. Then it forgets the producers that the original had.
func (p *Partition) Import(batches []batch.Batch, forgotten Forgotten, done func(*kerr.Error)) {
	if !p.serving() {
		done(kerr.NotLeaderForPartition)
		return
	}
	o, now := p.overlay, p.replica.StampMilli()
	for _, b := range batches {
		if Offset(b.BaseOffset()) < o.end {
			continue
		}
		b.Stamp(b.BaseOffset(), int32(o.term))
		tally := o.with(b, max(now, o.appended))
		prefix := tally.prefix()
		if _, err := p.replica.Append(prefix[:], b); err != nil {
			done(refusalFor(err))
			return
		}
		o.end, o.tally = Offset(b.LastOffset())+1, tally
	}
	if forgotten != (Forgotten{}) {
		order := Order{Reason: Idle, cut: cut{offset: min(forgotten.Before, o.end)}, forgottenBelow: forgotten.Below}
		if err := p.replica.AppendOrder(order.encode()); err != nil {
			done(refusalFor(err))
			return
		}
	}
	p.awaitCommit(done)
}

// LogEnd calls done with the offset after this replica's last record, committed or not.
func (p *Partition) LogEnd(done func(Offset, error)) {
	p.logEndThrough(p.replica.Raft().Log().Last, done)
}

func (p *Partition) logEndThrough(index raft.Index, done func(Offset, error)) {
	if index <= p.replica.Applied() {
		done(p.end, nil)
		return
	}
	p.replica.Peek(index, func(entries raft.Entries, err error) {
		if err != nil {
			done(p.end, err)
		} else if e := batchIn(entries.Last()); e != nil {
			done(e.end(), nil)
		} else {
			p.logEndThrough(index-1, done)
		}
	})
}
