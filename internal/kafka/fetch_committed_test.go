package kafka_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/service"
)

func committed(request *kmsg.FetchRequest) *kmsg.FetchRequest {
	request.IsolationLevel = 1
	return request
}

// stability describes an answer as STABLE/END, the first offsets of its aborted transactions, and whether it has batches.
func stability(p kmsg.FetchResponseTopicPartition) string {
	var aborted []int64
	for _, a := range p.AbortedTransactions {
		aborted = append(aborted, a.FirstOffset)
	}
	return fmt.Sprintf("%d/%d %v %t", p.LastStableOffset, p.HighWatermark, aborted, len(p.RecordBatches) > 0)
}

func TestCommittedFetchWaitsForTheMarkerAndListsTheAbort(t *testing.T) {
	c, x := startTransactor(t, 1)
	x.wantWritten(x.topic, plainBatch("before"), 0)
	wantCode(t, "Produce", x.produce(x.writing(12, 0, "aborted")).ErrorCode, nil)
	x.wantWritten(x.topic, plainBatch("after"), 2)
	for version := int16(4); version <= 18; version++ {
		got := x.fetch(committed(fetchRequest(version, x.topic, 0, 0)))
		wantEqual(t, "from the start", stability(got)+" "+fetchedValues(t, got), "1/3 [] true before")
		wantEqual(t, "past the stable offset", stability(x.fetch(committed(fetchRequest(version, x.topic, 0, 2)))), "1/3 [] false")
		wantEqual(t, "uncommitted", stability(x.fetch(fetchRequest(version, x.topic, 0, 2))), "1/3 [] true")
	}

	// The session's one partition is at rest, so only the marker can bring it back.
	s := &fetchSession{wire: c.dial(1), version: 16, topic: x.topic}
	opening := committed(s.next(0, map[int32]int64{0: 1}))
	s.want("opening", opening, "0:0-3:")
	poll := committed(s.next(time.Minute, nil))
	poll.MinBytes = 1
	s.send(poll)
	x.wantWritten(x.topic, plainBatch("unstable"), 3)
	wantCode(t, "EndTxn", x.end(5, false), nil)
	wantEqual(t, "the long poll", stability(receive[*kmsg.FetchResponse](s.wire, poll).Topics[0].Partitions[0]), "5/5 [1] true")
	wantEqual(t, "after the batch", stability(x.fetch(committed(fetchRequest(16, x.topic, 0, 2)))), "5/5 [] true")
	s.want("another isolation level", s.next(0, nil), kerr.FetchSessionIDNotFound.Message)
}

func TestCommittedOffsetsStopAtAnOpenTransaction(t *testing.T) {
	_, x := startTransactor(t, 1)
	wantCode(t, "Produce", x.produce(x.writing(12, 0, "open")).ErrorCode, nil)
	x.wantWritten(x.topic, plainBatch("after"), 1)
	offsets := func(isolation int8) (found []int64) {
		for _, timestamp := range []int64{service.Latest, service.Earliest, service.MaxTimestamp, 0} {
			request := listOffsetsRequest(8, x.topic, timestamp)
			request.IsolationLevel = isolation
			found = append(found, ask[*kmsg.ListOffsetsResponse](x.wire, request).Topics[0].Partitions[0].Offset)
		}
		return found
	}
	wantEqual(t, "uncommitted", fmt.Sprint(offsets(0)), "[2 0 1 0]")
	wantEqual(t, "committed", fmt.Sprint(offsets(1)), "[0 0 -1 -1]")
}

func TestDescribeProducers(t *testing.T) {
	_, x := startTransactor(t, 1)
	plain := x.newProducerID()
	x.wantWritten(x.topic, sequencedBatch(plain, 3, 0, "a", "b"), 0)
	wantCode(t, "Produce", x.produce(x.writing(12, 0, "open")).ErrorCode, nil)
	partitions := ask[*kmsg.DescribeProducersResponse](x.wire, &kmsg.DescribeProducersRequest{
		Topics: []kmsg.DescribeProducersRequestTopic{{Topic: x.topic.Name, Partitions: []int32{0, 0, 1}}},
	}).Topics[0].Partitions
	got := map[int64]string{}
	for _, p := range partitions[0].ActiveProducers {
		got[p.ProducerID] = fmt.Sprint(p.ProducerEpoch, p.LastSequence, p.CurrentTxnStartOffset, time.Since(time.UnixMilli(p.LastTimestamp)) < time.Hour)
	}
	wantEqual(t, "the producers", fmt.Sprint(got), fmt.Sprint(map[int64]string{plain: "3 1 -1 true", x.producerID: "0 0 2 true"}))
	wantCode(t, "a partition that does not exist", partitions[1].ErrorCode, kerr.UnknownTopicOrPartition)
}
