package partition

import (
	"cmp"
	"slices"

	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/wire"
)

// transactions are what a partition knows of them beside each producer's state.
type transactions struct {
	// open has the cut before the first batch of each transaction that has not ended, in order.
	open   []cut
	aborts aborts
}

// record is due for each batch, before the state's end has passed it.
func (s *state) record(index raft.Index, e batchEntry) {
	b := e.batch()
	id := b.ProducerID()
	if id < 0 {
		return
	}
	was := s.producers.byID[id]
	is := was.after(b, e.serial(), e.tally().appended)
	switch {
	case is.open && !was.open:
		is.since = s.end
		s.open = append(s.open, cut{offset: s.end, index: index - 1, total: s.total, next: e.age()})
	case was.open && !is.open:
		if at, found := slices.BinarySearchFunc(s.open, was.since, func(c cut, since Offset) int { return cmp.Compare(c.offset, since) }); found {
			s.open = slices.Delete(s.open, at, at+1)
		}
		if commit, _ := b.Verdict(); !commit {
			s.aborts.add(0, abort{first: was.since, last: Offset(b.BaseOffset()), id: id})
		}
	}
	s.producers.byID[id] = is
}

// stable returns how far every transaction has ended. That may be before the start.
func (s *state) stable() extent {
	if len(s.open) == 0 {
		return extent{s.end, s.total}
	}
	return extent{s.open[0].offset, s.open[0].total}
}

// Stable returns the last stable offset: the first that is kept and may be part of an open transaction.
func (p *Partition) Stable() Offset { return max(p.stable().end, p.start.offset) }

// cutAtStable returns how far compaction may go: it must know the fate of each record.
func (p *Partition) cutAtStable() cut {
	if len(p.open) == 0 {
		return p.cutAtEnd()
	}
	return p.open[0]
}

func (p *Partition) inherit() {
	if p.Inherited == nil || len(p.open) == 0 {
		return
	}
	for _, known := range p.Producers() {
		if known.OpenSince >= 0 {
			p.Inherited(known)
		}
	}
}

// OpenTransaction returns the epoch and first offset of a producer's transaction, on a leader.
func (p *Partition) OpenTransaction(producerID int64) (epoch int16, since Offset, open bool) {
	if !p.serving() {
		return -1, -1, false
	}
	sender, _ := p.sender(producerID)
	return sender.epoch, p.producers.byID[producerID].since, sender.open && p.producers.byID[producerID].open
}

func appendTransactions(b []byte, t transactions) []byte {
	return wire.AppendList(wire.AppendList(b, t.open, appendCut), t.aborts, appendAborts)
}

func readTransactions(r *wire.Reader) transactions {
	return transactions{open: wire.List(r, readCut), aborts: wire.List(r, readAborts)}
}
