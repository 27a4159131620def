package kafka_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/service"
)

// A fetchSession is the client's side of one.
type fetchSession struct {
	*wire
	version   int16
	topic     service.TopicRef
	id, epoch int32
}

// next returns the session's next request, which moves some partitions to new offsets.
func (s *fetchSession) next(maxWait time.Duration, offsets map[int32]int64) *kmsg.FetchRequest {
	request := fetchRequest(s.version, s.topic, maxWait)
	for partition := range int32(8) {
		if offset, moved := offsets[partition]; moved {
			asked := kmsg.NewFetchRequestTopicPartition()
			asked.Partition, asked.FetchOffset, asked.PartitionMaxBytes = partition, offset, 1<<20
			request.Topics[0].Partitions = append(request.Topics[0].Partitions, asked)
		}
	}
	request.SessionID, request.SessionEpoch = s.id, s.epoch
	s.epoch++
	return request
}

// answer describes a response as PARTITION:START-END:VALUES or PARTITION:ERROR, for each partition in it.
func (s *fetchSession) answer(request *kmsg.FetchRequest) string {
	s.t.Helper()
	response := receive[*kmsg.FetchResponse](s.wire, request)
	if err := kerr.TypedErrorForCode(response.ErrorCode); err != nil {
		return err.Message
	}
	s.id = response.SessionID
	var parts []string
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			if err := kerr.TypedErrorForCode(p.ErrorCode); err != nil {
				parts = append(parts, fmt.Sprintf("%d:%s", p.Partition, err.Message))
			} else {
				parts = append(parts, fmt.Sprintf("%d:%d-%d:%s", p.Partition, p.LogStartOffset, p.HighWatermark, fetchedValues(s.t, p)))
			}
		}
	}
	return strings.Join(parts, " ")
}

func (s *fetchSession) want(what string, request *kmsg.FetchRequest, want string) {
	s.t.Helper()
	s.send(request)
	wantEqual(s.t, what, s.answer(request), want)
}

func TestASessionTellsOnlyWhatHasChanged(t *testing.T) {
	c := startCluster(t, 1)
	writer := c.dial(1)
	writer.eachVersion(kmsg.Fetch, func(version int16) {
		if version < 7 {
			return
		}
		s := &fetchSession{wire: c.dial(1), version: version, topic: writer.createTopic(3)}
		s.want("opening", s.next(0, map[int32]int64{0: 0, 1: 0}), "0:0-0: 1:0-0:")
		wantEqual(t, "has an id", s.id > 0, true)
		s.want("idle", s.next(0, nil), "")

		parked := s.next(time.Minute, nil)
		s.send(parked)
		writer.wantWritten(s.topic, plainBatch("a"), 0)
		wantEqual(t, "woken", s.answer(parked), "0:0-1:a")
		s.want("the offset did not move", s.next(time.Minute, nil), "0:0-1:a")
		s.want("moved, and one added", s.next(0, map[int32]int64{0: 1, 2: 0}), "2:0-0:")

		ask[*kmsg.DeleteRecordsResponse](writer, &kmsg.DeleteRecordsRequest{Topics: []kmsg.DeleteRecordsRequestTopic{
			{Topic: s.topic.Name, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Offset: 1}}},
		}})
		s.want("trimmed", s.next(0, nil), "0:1-1:")
		s.want("an error", s.next(time.Minute, map[int32]int64{1: 5}), "1:OFFSET_OUT_OF_RANGE")
		s.want("it is told again", s.next(time.Minute, nil), "1:OFFSET_OUT_OF_RANGE")

		writer.wantWritten(s.topic, plainBatch("b"), 1)
		forgetting := s.next(0, nil)
		forgetting.ForgottenTopics = []kmsg.FetchRequestForgottenTopic{{Topic: s.topic.Name, TopicID: s.topic.ID, Partitions: []int32{0, 1}}}
		s.want("forgotten", forgetting, "")

		ask[*kmsg.DeleteTopicsResponse](writer, &kmsg.DeleteTopicsRequest{Version: 5, TopicNames: []string{s.topic.Name}})
		s.want("deleted", s.next(time.Minute, nil), "2:"+unknownTopic(version >= 13).Message)
	})
}

func TestASessionServesItsPartitionsInTurn(t *testing.T) {
	w, topic := startTopic(t, 3)
	for _, value := range []string{"a", "b"} {
		ask[*kmsg.ProduceResponse](w, produceRequest(9, topic, plainBatch(value), plainBatch(value), plainBatch(value)))
	}
	s := &fetchSession{wire: w, version: 12, topic: topic}
	for i, step := range []struct {
		offsets map[int32]int64
		want    string
	}{
		{map[int32]int64{0: 0, 1: 0, 2: 0}, "0:0-2:a 1:0-2: 2:0-2:"},
		{map[int32]int64{0: 1}, "1:0-2:a"},
		{map[int32]int64{1: 1}, "2:0-2:a"},
		{map[int32]int64{2: 1}, "0:0-2:b"},
	} {
		request := s.next(time.Minute, step.offsets)
		request.MaxBytes = 1
		s.want(fmt.Sprint("fetch ", i), request, step.want)
	}
}

func TestSessionErrorsAndEnds(t *testing.T) {
	c := startCluster(t, 1)
	topic := c.dial(1).createTopic(1)
	open := func() fetchSession {
		s := fetchSession{wire: c.dial(1), version: 12, topic: topic}
		s.want("opening", s.next(0, map[int32]int64{0: 0}), "0:0-0:")
		return s
	}
	s := open()
	stranger, early, byID := s, s, s
	stranger.id, early.epoch, byID.version = -s.id, 2, 13
	s.want("another id", stranger.next(0, nil), "FETCH_SESSION_ID_NOT_FOUND")
	s.want("another epoch", early.next(0, nil), "INVALID_FETCH_SESSION_EPOCH")
	s.want("topic ids", byID.next(0, nil), "FETCH_SESSION_TOPIC_ID_ERROR")
	s.want("none of which harmed it", s.next(0, nil), "")

	for _, epoch := range []int32{service.OpeningEpoch, service.ClosingEpoch} {
		old := open()
		again := fetchSession{wire: c.dial(1), version: 12, topic: topic, id: old.id, epoch: epoch}
		parked := old.next(time.Minute, nil)
		old.send(parked)
		again.want("a full fetch", again.next(0, map[int32]int64{0: 0}), "0:0-0:")
		wantEqual(t, "has a session", again.id != 0, epoch == service.OpeningEpoch)
		next := old.next(0, nil)
		old.answer(parked) // It ends at once, whether it came before the close or after.
		old.want("closed", next, "FETCH_SESSION_ID_NOT_FOUND")
	}

	emptying := s.next(time.Minute, nil)
	emptying.ForgottenTopics = []kmsg.FetchRequestForgottenTopic{{Topic: topic.Name, Partitions: []int32{0}}}
	s.want("emptied", emptying, "")
	wantEqual(t, "its id", s.id, 0)
}

func TestASessionHearsOfANewLeader(t *testing.T) {
	c := startCluster(t, 3)
	topic := c.dial(1).createTopic(1)
	leader, partition := c.awaitLeader(topic, 1, 2, 3)
	s := &fetchSession{wire: leader, version: 16, topic: topic}
	s.want("opening", s.next(0, map[int32]int64{0: 0}), "0:0-0:")
	for _, node := range others(partition.Leader) {
		c.stop(node)
	}
	s.want("deposed", s.next(time.Minute, nil), "0:NOT_LEADER_FOR_PARTITION")
}
