package kafka

// Fetch, versions 4 to 18. Sessions from 7, reading from a follower from 11, topic ids from 13,
// leader hints from 16.
//
// Replicas do not use Fetch, so the fields for them are ignored.

import (
	"cmp"
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/kafkaerr"
	"github.com/quorlog/quorlog/internal/pause"
	"github.com/quorlog/quorlog/internal/service"
)

// fetchShare is the part of the free response budget that one fetch may ask for.
// So responses shrink as slow consumers add up, and there is room for the next.
const fetchShare = 8

func (c *connection) admitFetch(call *call) error {
	decoded, err := c.decode(call)
	if err != nil {
		return err
	}
	request, patience := decoded.(*kmsg.FetchRequest), c.patient()
	return c.enqueueTurn(call, func() error {
		fetch := newFetch(request, max(c.server.responses.freeBytes()/fetchShare, c.allowanceBytes))
		fetch.Listener = c.listener.Name
		if err := c.holdConsumer(call, fetch); err != nil {
			return err
		}
		if _, err := c.authorize(call, fetch); err != nil {
			return err
		}
		if err := c.fetch(patience, fetch); err != nil {
			fetch.Release()
			return err
		}
		bytes := fetchedBytes(fetch.Reads...)
		c.server.traffic.FetchedBytes.Add(uint64(bytes))
		c.output().appendFetchResponse(call.correlationID, call.throttleMillis(bytes), request, fetch)
		return nil
	})
}

func newFetch(request *kmsg.FetchRequest, maxBytes int) *service.Fetch {
	count := 0
	for _, topic := range request.Topics {
		count += len(topic.Partitions)
	}
	fetch := &service.Fetch{
		Reads: make([]service.Read, 0, count),
		// Whole batches seldom fill maxBytes exactly, so do not wait for that.
		MinBytes:  min(int(max(request.MinBytes, 0)), maxBytes/2),
		MaxBytes:  min(int(max(request.MaxBytes, 0)), maxBytes),
		MaxWait:   min(time.Duration(max(request.MaxWaitMillis, 0))*time.Millisecond, maxTimeout),
		Rack:      request.Rack,
		Committed: request.IsolationLevel == readCommitted,
		Session:   &service.Session{ID: request.SessionID, Epoch: request.SessionEpoch, ByTopicID: request.Version >= 13},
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
	for _, topic := range request.ForgottenTopics {
		ref := service.TopicRef{Name: topic.Topic, ID: topic.TopicID}
		for _, partition := range topic.Partitions {
			fetch.Session.Forgotten = append(fetch.Session.Forgotten, service.PartitionRef{Topic: ref, Partition: partition})
		}
	}
	return fetch
}

// fetch leaves the reads' memory in the budget, until the next flush.
// Nothing is reserved beforehand, or idle consumers would hold it all.
func (c *connection) fetch(patience context.Context, fetch *service.Fetch) error {
	c.rest(patience, fetch)
	if err := cmp.Or(c.backend.Fetch(patience, fetch), c.ctx.Err()); err != nil {
		return err
	}
	c.restUntil = time.Now().Add(fetch.Rest)
	bytes := fetchedBytes(fetch.Reads...)
	if bytes <= c.allowanceBytes || c.tryReserve(bytes) {
		return nil
	}

	// To wait with the batches in hand would use the very memory that is lacking.
	for i := range fetch.Reads {
		fetch.Reads[i].Batches, fetch.Reads[i].Aborted = nil, nil
	}
	fetch.Release()
	if err := c.reserve(bytes); err != nil {
		return err
	}
	session := fetch.Session
	*fetch = service.Fetch{Reads: fetch.Reads, MaxBytes: min(fetch.MaxBytes, bytes), Rack: fetch.Rack, Listener: fetch.Listener, Committed: fetch.Committed, MayRead: fetch.MayRead}
	if err := c.backend.Fetch(c.ctx, fetch); err != nil {
		return err
	}
	fetch.Session = session
	c.reservation().adjust(fetchedBytes(fetch.Reads...) - bytes)
	return nil
}

// rest holds a fetch back as the last one asked, though only out of its own time to wait.
func (c *connection) rest(patience context.Context, fetch *service.Fetch) {
	if rest := min(time.Until(c.restUntil), fetch.MaxWait); rest > 0 {
		_ = pause.For(patience, rest)
		fetch.MaxWait -= rest
	}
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
	code := kafkaerr.Code(err)
	if code == kerr.LeaderNotAvailable.Code || code == kerr.RequestTimedOut.Code ||
		code == kerr.KafkaStorageError.Code && version < 6 {
		return kerr.NotLeaderForPartition.Code
	}
	return code
}
