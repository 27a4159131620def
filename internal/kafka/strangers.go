package kafka

import (
	"hash/maphash"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/kafkaerr"
	"github.com/quorlog/quorlog/internal/service"
)

// A partition refuses a producer that it has never seen, unless it starts at sequence 0. Either its earlier
// batch was refused just now, and OUT_OF_ORDER_SEQUENCE_NUMBER makes it send both again. Or its earlier batches
// went to a deleted topic of this name. That code would then be fatal to librdkafka, and UNKNOWN_PRODUCER_ID
// makes it start afresh. Only the connection sees every refusal, and so can tell which.

// maxRefusals bounds what a connection remembers. Forgetting changes only which code a refusal has.
const maxRefusals = 256

var (
	errStranger = kafkaerr.New(kerr.UnknownProducerID, "the partition has nothing from this producer: start a new epoch at sequence 0")
	refusalSeed = maphash.MakeSeed()
)

// refusals holds the batches that were last refused, by a hash of the partition, the producer and its epoch.
type refusals map[uint64]refusedRun

// A refusedRun is batches in a row. One that leaves a gap does not wait for them: the producer has since written to another leader.
type refusedRun struct{ first, next int32 }

// note is told each outcome in order, and may give a refusal the other code.
func (r *refusals) note(write *service.Write) {
	if write.Err == nil && len(*r) == 0 {
		return
	}
	key := maphash.Comparable(refusalSeed, struct {
		service.PartitionRef
		id    int64
		epoch int16
	}{write.PartitionRef, write.Sent.ProducerID, write.Sent.Epoch})
	own := refusedRun{write.Sent.Sequence, write.Sent.Sequence + write.Records}
	switch run, found := (*r)[key]; {
	case write.Err == nil:
		delete(*r, key)
	case found && run.first < own.first && own.first <= run.next:
		(*r)[key] = refusedRun{run.first, max(run.next, own.next)}
	default:
		if *r == nil || len(*r) >= maxRefusals {
			*r = refusals{}
		}
		if (*r)[key] = own; write.Stranger {
			write.Err = errStranger
		}
	}
}
