package partition

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/batch"
	"github.com/quorlog/quorlog/internal/engine"
)

// A Marker is a coordinator's word that a producer's transaction has ended.
type Marker struct {
	ProducerID int64
	Epoch      int16
	Commit     bool
	// Bumped says that Epoch is above that of the transaction that ends.
	Bumped bool
	// Serial is the same each time that the marker is sent, by any leader of the coordinator,
	// and greater for the producer's next. It tells a late copy from the end of the next
	// transaction of the same epoch. An operator's marker has zero, and is never a copy.
	Serial uint64
}

// mayEnd reports whether the marker could be that of a transaction of some epoch.
func (m Marker) mayEnd(epoch int16) bool { return epoch < m.Epoch || epoch == m.Epoch && !m.Bumped }

// WriteMarker calls done with nil once the marker is committed, by this call or
// an earlier one. A full disk does not refuse it. After INVALID_PRODUCER_EPOCH
// it is not needed, and after any other error it should be sent again.
func (p *Partition) WriteMarker(m Marker, done func(*kerr.Error)) {
	p.WhenReadable(func() {
		if !p.serving() {
			done(kerr.NotLeaderForPartition)
			return
		}
		switch sender, known := p.sender(m.ProducerID); {
		case !known:
			p.appendMarker(m, sender, done)
		case m.Epoch < sender.epoch:
			p.refuse(kerr.InvalidProducerEpoch, done)
		case !m.mayEnd(sender.epoch), m.Epoch == sender.epoch && m.Serial != 0 && m.Serial <= sender.serial:
			p.awaitCommit(done)
		default:
			p.appendMarker(m, sender, done)
		}
	})
}

func (p *Partition) appendMarker(m Marker, sender producer, done func(*kerr.Error)) {
	o, now := p.overlay, p.appendTime(p.replica.StampMilli())
	b := batch.NewMarker(m.ProducerID, m.Epoch, m.Commit, now)
	b.Stamp(int64(o.end), int32(o.term))
	e := batchEntry(append(o.with(b, now).serialPrefix(m.Serial), b...))
	if err := p.replica.AppendOrder(e); err != nil {
		done(kerr.NotLeaderForPartition)
		return
	}
	p.awaitCommit(done)
	o.end, o.tally, o.producers[m.ProducerID] = e.end(), e.tally(), sender.after(b, m.Serial, now)
	if sender.open {
		o.open--
	}
	if waiting := o.openings[m.ProducerID]; waiting != nil {
		waiting.outdated = waiting.outdated || m.mayEnd(waiting.epoch)
		p.advance(waiting)
	}
}

// awaitCommit reports whether all that the leader has appended is committed.
func (p *Partition) awaitCommit(done func(*kerr.Error)) {
	p.replica.Await(engine.OutcomeFunc(func(err error) {
		if err != nil {
			done(kerr.RequestTimedOut)
		} else {
			done(nil)
		}
	}))
}
