package partition

import (
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/kafkaerr"
)

// A TransactionalWrite is a Write whose batch may be part of a transaction.
type TransactionalWrite interface {
	Write
	// Verify asks the coordinator whether the batch's transaction is open and includes the
	// partition. It calls done once, perhaps at once, with the Serial that the transaction's
	// marker will have. A refusal becomes the write's outcome.
	Verify(done func(serial int64, refusal *kerr.Error))
	// EpochPerTransaction reports whether the producer speaks version 2 of the protocol.
	EpochPerTransaction() bool
}

// An opening is a transaction's first batch on its way in. Were that appended
// after the transaction's marker, nobody would ever end it. So the coordinator
// must vouch for it, and again if a marker comes before the batch is in.
type opening struct {
	producerID int64
	epoch      int16
	// ended is the serial of the transaction before. The partition may have forgotten its marker, and be sent it again.
	ended uint64
	// writes are the batch and its producer's later ones, in order.
	writes []Write
	// asking is set until the coordinator answers, and outdated by a marker since it was asked.
	asking, outdated bool
	// advancing keeps what a write's outcome does from starting on the queue again.
	advancing bool
}

var errTooManyOpen = kafkaerr.New(kerr.NotEnoughReplicas, "the partition has as many open transactions as it can hold")

// begin holds back a write that would begin a transaction.
func (p *Partition) begin(w Write, producerID int64, epoch int16) {
	waiting := &opening{producerID: producerID, epoch: epoch, writes: []Write{w}, outdated: true}
	p.overlay.openings[producerID] = waiting
	p.advance(waiting)
}

func (p *Partition) join(waiting *opening, w Write) {
	waiting.writes = append(waiting.writes, w)
	p.advance(waiting)
}

// advance takes an opening's writes as far as they can go now.
func (p *Partition) advance(waiting *opening) {
	o := p.overlay
	if waiting.advancing || !p.serving() || o.openings[waiting.producerID] != waiting {
		return
	}
	waiting.advancing = true
	for len(waiting.writes) > 0 && !waiting.asking && p.step(waiting) {
	}
	if waiting.advancing = false; len(waiting.writes) == 0 {
		delete(o.openings, waiting.producerID)
	}
}

// step deals with the first write, and reports whether there may be more to do.
func (p *Partition) step(waiting *opening) bool {
	w := waiting.writes[0]
	b := w.Batch()
	if b == nil {
		waiting.writes = waiting.writes[1:]
		return true
	}
	if !p.settled() {
		p.overlay.stalled = true
		return false
	}
	sender, _ := p.sender(waiting.producerID)
	if p.screen(w, b, sender) {
		waiting.writes = waiting.writes[1:]
		return true
	}
	ended := waiting.ended
	switch {
	case !sender.opens(b):
		ended = 0
	case waiting.outdated || waiting.epoch != b.ProducerEpoch():
		p.ask(waiting, b.ProducerEpoch())
		return true
	case sender.open: // the marker of its last transaction is on its way
		return false
	case p.overlay.open >= p.limits.Producers/2:
		waiting.writes = waiting.writes[1:]
		w.Written(-1, errTooManyOpen)
		return true
	}
	waiting.writes = waiting.writes[1:]
	p.append(w, b, sender, ended)
	return true
}

func (p *Partition) ask(waiting *opening, epoch int16) {
	w, _ := waiting.writes[0].(TransactionalWrite) // screen has seen to that
	waiting.epoch, waiting.asking, waiting.outdated = epoch, true, false
	w.Verify(func(serial int64, refusal *kerr.Error) {
		if waiting.ended = uint64(max(serial-1, 0)); refusal != nil {
			waiting.refuse(refusal)
		}
		waiting.asking = false
		p.advance(waiting)
	})
}

// refuse fails the writes at the head of the queue that are of the epoch in question.
func (waiting *opening) refuse(refusal *kerr.Error) {
	for waiting.outdated = true; len(waiting.writes) > 0; {
		w := waiting.writes[0]
		b := w.Batch()
		if b != nil && b.ProducerEpoch() != waiting.epoch {
			return
		}
		if waiting.writes = waiting.writes[1:]; b != nil {
			w.Written(-1, refusal)
		}
	}
}

// resumeOpenings goes on with those that waited for the disk.
func (p *Partition) resumeOpenings() {
	if o := p.overlay; o.stalled && p.settled() {
		o.stalled = false
		for _, waiting := range o.orderedOpenings() {
			p.advance(waiting)
		}
	}
}

// abandonOpenings is due when the term is over.
func (o *overlay) abandonOpenings() {
	for _, waiting := range o.orderedOpenings() {
		writes := waiting.writes
		waiting.writes = nil
		for _, w := range writes {
			if w.Batch() != nil {
				w.Written(-1, kerr.NotLeaderForPartition)
			}
		}
	}
}

func (o *overlay) orderedOpenings() (ordered []*opening) {
	for _, id := range slices.Sorted(maps.Keys(o.openings)) {
		ordered = append(ordered, o.openings[id])
	}
	return ordered
}
