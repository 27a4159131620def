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

// refusals holds the least sequence that was refused, by a hash of the partition, the producer and its epoch.
type refusals map[uint64]int32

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
	switch least, found := (*r)[key]; {
	case write.Err == nil:
		delete(*r, key)
	case !found || write.Sent.Sequence <= least:
		if *r == nil || len(*r) >= maxRefusals {
			*r = refusals{}
		}
		if (*r)[key] = write.Sent.Sequence; write.Stranger {
			write.Err = errStranger
		}
	}
}
