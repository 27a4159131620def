package kafka

// Fetch, versions 4 to 18. Reading from a follower from 11, topic ids from 13, leader hints from 16.
//
// There are no fetch sessions: every response is full and has session id 0.
// Replicas do not use Fetch, so the fields for them are ignored.

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/service"
)

// fetchShare is the part of the free response budget that one fetch may ask for.
// So responses shrink as slow consumers add up, and there is room for the next.
const fetchShare = 8

// Any other session epoch continues a session.
const (
	sessionlessEpoch = -1
	newSessionEpoch  = 0
)

func (c *connection) admitFetch(call *call) error {
	decoded, err := c.decode(call)
	if err != nil {
		return err
	}
	request, patience := decoded.(*kmsg.FetchRequest), c.patient()
	return c.enqueueTurn(call, func() error {
		if request.SessionEpoch != sessionlessEpoch && request.SessionEpoch != newSessionEpoch {
			response := kmsg.NewPtrFetchResponse()
			response.ErrorCode = kerr.FetchSessionIDNotFound.Code
			return c.respond(call, response)
		}
		reads, err := c.fetch(patience, request)
		if err == nil {
			c.output().appendFetchResponse(call.correlationID, request, reads)
		}
		return err
	})
}

// fetch returns the reads with their memory in the budget, until the next flush.
// Nothing is reserved beforehand, or idle consumers would hold it all.
func (c *connection) fetch(patience context.Context, request *kmsg.FetchRequest) ([]service.Read, error) {
	maxBytes := max(c.server.responses.freeBytes()/fetchShare, allowanceBytes)
	maxWait := min(time.Duration(max(request.MaxWaitMillis, 0))*time.Millisecond, maxTimeout)
	reads, err := c.readPartitions(patience, request, maxBytes, maxWait)
	if err != nil && patience.Err() != nil && c.ctx.Err() == nil {
		reads, err = c.readPartitions(c.ctx, request, maxBytes, 0)
	}
	if err != nil {
		return nil, err
	}
	bytes := fetchedBytes(reads...)
	if bytes <= allowanceBytes || c.responses.tryTake(bytes) {
		return reads, nil
	}

	// To wait with the batches in hand would use the very memory that is lacking.
	if err := c.responses.take(c.ctx, bytes, atBack); err != nil {
		return nil, err
	}
	c.responses.settle()
	if reads, err = c.readPartitions(c.ctx, request, bytes, 0); err != nil {
		return nil, err
	}
	c.responses.adjust(fetchedBytes(reads...) - bytes)
	return reads, nil
}

func (c *connection) readPartitions(ctx context.Context, request *kmsg.FetchRequest, maxBytes int, maxWait time.Duration) ([]service.Read, error) {
	count := 0
	for _, topic := range request.Topics {
		count += len(topic.Partitions)
	}
	if count == 0 {
		return nil, nil
	}
	fetch := &service.Fetch{
		Reads: make([]service.Read, 0, count),
		// Whole batches seldom fill maxBytes exactly, so do not wait for that.
		MinBytes: min(int(max(request.MinBytes, 0)), maxBytes/2),
		MaxBytes: min(int(max(request.MaxBytes, 0)), maxBytes),
		MaxWait:  maxWait,
		Rack:     request.Rack,
	}
	for _, topic := range request.Topics {
		ref := service.TopicRef{Name: topic.Topic, ID: topic.TopicID}
		for _, partition := range topic.Partitions {
			fetch.Reads = append(fetch.Reads, service.Read{
				PartitionRef: service.PartitionRef{Topic: ref, Partition: partition.Partition},
				LeaderEpoch:  partition.CurrentLeaderEpoch,
				Offset:       partition.FetchOffset,
				MaxBytes:     int(max(partition.PartitionMaxBytes, 0)),
			})
		}
	}
	if err := c.backend.Fetch(ctx, fetch); err != nil {
		return nil, err
	}
	return fetch.Reads, nil
}

func fetchedBytes(reads ...service.Read) int {
	bytes := 0
	for i := range reads {
		for _, batch := range reads[i].Batches {
			bytes += len(batch)
		}
	}
	return bytes
}

// fetchErrorCode keeps to the codes that consumers expect of a partition. Java's
// throws at the application for a timeout or a missing leader.
func fetchErrorCode(err *kerr.Error, version int16) int16 {
	code := errorCode(err)
	if code == kerr.LeaderNotAvailable.Code || code == kerr.RequestTimedOut.Code ||
		code == kerr.KafkaStorageError.Code && version < 6 {
		return kerr.NotLeaderForPartition.Code
	}
	return code
}
