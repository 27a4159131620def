package kafka

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/kafkaerr"
	"github.com/quorlog/quorlog/internal/service"
)

const (
	readCommitted = 1

	currentLeaderTag = 1
	brokersTag       = 0
)

// A fetchEncoder writes what kmsg.FetchResponse would, without copying large batches.
type fetchEncoder struct {
	*output
	request *kmsg.FetchRequest
	hints   leaderHints
}

// appendFetchResponse releases the fetch's loans once the output has been sent.
func (o *output) appendFetchResponse(correlationID, throttleMillis int32, request *kmsg.FetchRequest, fetch *service.Fetch) {
	e := fetchEncoder{output: o, request: request, hints: leaderHints{listener: fetch.Listener}}
	o.loans = append(o.loans, fetch.TakeLoans()...)
	start := o.begin(correlationID, request.IsFlexible())
	e.int32(throttleMillis)
	if request.Version >= 7 {
		e.int16(kafkaerr.Code(fetch.Session.Err))
		e.int32(fetch.Session.ID)
	}
	topics := runsOfOneTopic(fetch.Reads)
	e.length(len(topics))
	for _, reads := range topics {
		switch topic := reads[0].Topic; {
		case request.Version >= 13:
			e.bytes = kbin.AppendUuid(e.bytes, topic.ID)
		case request.IsFlexible():
			e.bytes = kbin.AppendCompactString(e.bytes, topic.Name)
		default:
			e.bytes = kbin.AppendString(e.bytes, topic.Name)
		}
		e.length(len(reads))
		for _, read := range reads {
			e.partition(read)
		}
		e.noTags()
	}
	e.brokers()
	o.end(start)
}

// runsOfOneTopic keeps the reads in order, so a topic may come more than once, as it may from Kafka.
func runsOfOneTopic(reads []service.Read) (runs [][]service.Read) {
	first := 0
	for i := range reads {
		if i+1 == len(reads) || reads[i+1].Topic != reads[i].Topic {
			runs, first = append(runs, reads[first:i+1]), i+1
		}
	}
	return runs
}

func (e *fetchEncoder) partition(read service.Read) {
	version := e.request.Version
	if read.Err != nil {
		read.StartOffset, read.StableOffset, read.EndOffset, read.Batches, read.Aborted = -1, -1, -1, nil, nil
	}
	e.int32(read.Partition)
	e.int16(fetchErrorCode(read.Err, version))
	e.int64(read.EndOffset) // High watermark.
	e.int64(read.StableOffset)
	if version >= 5 {
		e.int64(read.StartOffset)
	}
	if e.request.IsolationLevel == readCommitted && read.Err == nil || isOutOfSight(read.Err) {
		e.length(len(read.Aborted))
		for _, aborted := range read.Aborted {
			e.int64(aborted.ProducerID)
			e.int64(int64(aborted.First))
			e.noTags()
		}
	} else {
		e.length(-1)
	}
	if version >= 11 {
		e.int32(cmp.Or(read.Instead, -1)) // Preferred read replica.
	}
	e.length(fetchedBytes(read)) // Never null: librdkafka refuses that.
	for _, batch := range read.Batches {
		e.appendBatch(batch)
	}
	if version < 16 || !e.hints.add(read.Err, read.Leader) {
		e.noTags()
		return
	}
	leader := kbin.AppendInt32(kbin.AppendInt32(nil, read.Leader.ID), read.Leader.Epoch)
	e.oneTag(currentLeaderTag, append(leader, 0))
}

// isOutOfSight reports the errors with which Kafka lists no aborted transactions, where with others the list is null.
func isOutOfSight(err *kerr.Error) bool {
	code := kafkaerr.Code(err)
	return code == kerr.UnknownTopicOrPartition.Code || code == kerr.UnknownTopicID.Code || code == kerr.TopicAuthorizationFailed.Code
}

func (e *fetchEncoder) brokers() {
	if len(e.hints.brokers) == 0 {
		e.noTags()
		return
	}
	list := kbin.AppendCompactArrayLen(nil, len(e.hints.brokers))
	for _, broker := range e.hints.brokers {
		list = kbin.AppendInt32(list, broker.ID)
		list = kbin.AppendCompactString(list, broker.Host)
		list = kbin.AppendInt32(list, broker.Port)
		list = kbin.AppendCompactNullableString(list, nullable(broker.Rack))
		list = append(list, 0)
	}
	e.oneTag(brokersTag, list)
}

func (e *fetchEncoder) int16(v int16) { e.bytes = kbin.AppendInt16(e.bytes, v) }
func (e *fetchEncoder) int32(v int32) { e.bytes = kbin.AppendInt32(e.bytes, v) }
func (e *fetchEncoder) int64(v int64) { e.bytes = kbin.AppendInt64(e.bytes, v) }

// length appends the length of an array or of bytes, where -1 is null.
func (e *fetchEncoder) length(n int) {
	if e.request.IsFlexible() {
		e.bytes = kbin.AppendUvarint(e.bytes, uint32(n+1))
	} else {
		e.int32(int32(n))
	}
}

func (e *fetchEncoder) noTags() {
	if e.request.IsFlexible() {
		e.bytes = append(e.bytes, 0)
	}
}

func (e *fetchEncoder) oneTag(tag byte, value []byte) {
	e.bytes = append(kbin.AppendUvarint(append(e.bytes, 1, tag), uint32(len(value))), value...)
}
