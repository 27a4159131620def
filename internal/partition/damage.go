package partition

import (
	"fmt"

	"github.com/quorlog/quorlog/internal/batch"
	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/store"
)

// OffsetsIn gives the offsets in entries that cannot be read, from the sound batches on either side. The end is -1 if none follows.
func (p *Partition) OffsetsIn(span store.Span, done func(first, end Offset)) {
	p.nearestBatch(span.From-1, -1, func(before batch.Batch) {
		first := p.Start()
		if before != nil {
			first = Offset(before.LastOffset()) + 1
		}
		p.nearestBatch(span.Through+1, 1, func(after batch.Batch) {
			if after == nil {
				done(first, -1)
			} else {
				done(first, Offset(after.BaseOffset()))
			}
		})
	})
}

func (p *Partition) nameEntries(span store.Span, done func(string)) {
	p.OffsetsIn(span, func(first, end Offset) {
		switch end {
		case -1:
			done(fmt.Sprintf("offsets from %d on", first))
		case first:
			done(fmt.Sprintf("entries %d to %d, which hold no records,", span.From, span.Through))
		default:
			done(fmt.Sprintf("offsets %d to %d", first, end-1))
		}
	})
}

// nearestBatch walks the committed log from index to the first sound batch, or to nil at either end.
func (p *Partition) nearestBatch(index raft.Index, direction int, done func(batch.Batch)) {
	for _, span := range p.replica.Damage().Entries {
		if span.From <= index && index <= span.Through {
			p.nearestBatch(map[int]raft.Index{-1: span.From - 1, 1: span.Through + 1}[direction], direction, done)
			return
		}
	}
	p.replica.Read(index, index, 1, func(entries raft.Entries, err error) {
		switch {
		case err != nil:
			done(nil)
		case batchIn(entries.First()) == nil:
			p.nearestBatch(index+raft.Index(direction), direction, done)
		default:
			done(BatchIn(entries.First()))
		}
	})
}
