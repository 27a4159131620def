package partition

// A stranger is a producer of which the partition has no batch. It may be new, or forgotten, or
// have written to a deleted topic of this name. Only a new one starts at sequence 0.
//
// Kafka takes any first sequence. But batch 1 may then be taken after batch 0 was refused or went
// astray, and its success tells the client that batch 0 was written too. So a stranger goes on only from
// the earliest batch that it is seen to send, and only when it sends that again: a client retries
// its oldest batch first. That proves nothing unless the partition has seen all that it retried in between.

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/batch"
	"github.com/quorlog/quorlog/internal/kafkaerr"
)

// maxStrangers bounds those that a replica remembers. To forget one costs it another retry.
const maxStrangers = 1024

// errSendAgain has a code that every client retries. An error of sequence or producer would stop librdkafka for good.
var errSendAgain = kafkaerr.New(kerr.NotEnoughReplicas, "the partition has nothing from this producer: it goes on from this batch if that is sent again, and no earlier one")

// Sent is a batch's place among its producer's.
type Sent struct {
	ProducerID int64
	Epoch      int16
	Sequence   int32
}

// SentAs returns a batch's place.
func SentAs(b batch.Batch) Sent { return Sent{b.ProducerID(), b.ProducerEpoch(), b.BaseSequence()} }

// A ConnectedWrite is a Write that came on a connection.
type ConnectedWrite interface {
	Write
	// Stretch is the same for two writes only if they came on one connection, and every
	// batch between them that the client will retry has been to Produce or Missed.
	Stretch() uint64
}

type stranger struct {
	// earliest is in the latest epoch that it has used.
	earliest Sent
	// asked is set once that batch has been refused with errSendAgain, in the stretch askedIn.
	asked   bool
	askedIn uint64
}

// Missed is due for a batch that was refused, even one that never reached Produce, so that no later one passes over it.
func (p *Partition) Missed(sent Sent) {
	if sent.ProducerID >= 0 && p.producers.byID[sent.ProducerID].count == 0 {
		p.meet(sent)
	}
}

func (p *Partition) meet(sent Sent) stranger {
	s, met := p.strangers[sent.ProducerID]
	if met && (sent.Epoch < s.earliest.Epoch || sent.Epoch == s.earliest.Epoch && sent.Sequence >= s.earliest.Sequence) {
		return s
	}
	if p.strangers == nil || len(p.strangers) >= maxStrangers {
		p.strangers = map[int64]stranger{}
	}
	p.strangers[sent.ProducerID] = stranger{earliest: sent}
	return stranger{earliest: sent}
}

// admitStranger checks the sequence of a producer's first batch. With known, a marker has given it an epoch.
func (p *Partition) admitStranger(w Write, sent Sent, known bool) *kerr.Error {
	var stretch uint64
	if connected, is := w.(ConnectedWrite); is {
		stretch = connected.Stretch()
	}
	switch s := p.meet(sent); {
	case sent.Sequence == 0:
		return nil
	case sent != s.earliest, known && sent.ProducerID >= p.producers.forgotten.Below:
		return kerr.OutOfOrderSequenceNumber
	case !s.asked || s.askedIn != stretch:
		p.strangers[sent.ProducerID] = stranger{earliest: sent, asked: true, askedIn: stretch}
		return errSendAgain
	default:
		return nil
	}
}

// welcome is due as a batch is applied.
func (p *Partition) welcome(b batch.Batch) {
	if p.strangers == nil || b.Control() {
		return
	}
	if delete(p.strangers, b.ProducerID()); len(p.strangers) == 0 {
		p.strangers = nil
	}
}
