package kafka_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/partition"
	"github.com/quorlog/quorlog/internal/service"
)

func TestFetchResponsesMatchKmsgWithoutCopyingLargeBatches(t *testing.T) {
	small, large := plainBatch("small"), plainBatch(strings.Repeat("large", 2000))
	two := service.Leader{Broker: service.Broker{ID: 2, Rack: "east", Endpoints: []service.Endpoint{{Listener: "other"}, {Listener: "default", Host: "two", Port: 2}}}, Epoch: 7}
	three := service.Leader{Broker: service.Broker{ID: 3, Endpoints: []service.Endpoint{{Listener: "default", Host: "three", Port: 3}}}, Epoch: 8}
	aborted := []partition.Aborted{{ProducerID: 7, First: 2}, {ProducerID: 6, First: 5}}
	cases := []struct {
		read   service.Read
		code   *kerr.Error
		hinted bool
	}{
		{read: service.Read{StartOffset: 3, StableOffset: 8, EndOffset: 9, Batches: [][]byte{large, small, large, large}, Aborted: aborted}},
		{read: service.Read{StartOffset: 4, EndOffset: 4}},
		{service.Read{Err: kerr.NotLeaderForPartition, Leader: two}, kerr.NotLeaderForPartition, true},
		{service.Read{Err: kerr.FencedLeaderEpoch, Leader: three}, kerr.FencedLeaderEpoch, true},
		{service.Read{Err: kerr.NotLeaderForPartition, Leader: two}, kerr.NotLeaderForPartition, true},
		{service.Read{Err: kerr.NotLeaderForPartition, Leader: service.Leader{Broker: service.Broker{ID: -1}}}, kerr.NotLeaderForPartition, false},
		{service.Read{Err: kerr.RequestTimedOut}, kerr.NotLeaderForPartition, false},
		{service.Read{Err: kerr.OffsetOutOfRange, EndOffset: 9}, kerr.OffsetOutOfRange, false},
		{read: service.Read{EndOffset: 1, Batches: [][]byte{large}}},
	}
	expected := func(request *kmsg.FetchRequest) []byte {
		response := kmsg.FetchResponse{Version: request.Version}
		for _, topic := range request.Topics {
			answer := kmsg.FetchResponseTopic{Topic: topic.Topic, TopicID: topic.TopicID}
			for i, c := range cases[:len(topic.Partitions)] {
				p := kmsg.NewFetchResponseTopicPartition()
				p.Partition, p.HighWatermark, p.RecordBatches = int32(i), -1, append([]byte{}, slices.Concat(c.read.Batches...)...)
				if c.code != nil {
					p.ErrorCode = c.code.Code
				} else {
					p.HighWatermark, p.LastStableOffset, p.LogStartOffset = c.read.EndOffset, c.read.StableOffset, c.read.StartOffset
				}
				if c.code == nil && request.IsolationLevel == 1 {
					p.AbortedTransactions = []kmsg.FetchResponseTopicPartitionAbortedTransaction{}
					for _, a := range c.read.Aborted {
						p.AbortedTransactions = append(p.AbortedTransactions, kmsg.FetchResponseTopicPartitionAbortedTransaction{ProducerID: a.ProducerID, FirstOffset: int64(a.First)})
					}
				}
				if c.hinted && request.Version >= 16 {
					p.CurrentLeader.LeaderID, p.CurrentLeader.LeaderEpoch = c.read.Leader.ID, c.read.Leader.Epoch
					response.Brokers = []kmsg.FetchResponseBroker{{NodeID: 2, Host: "two", Port: 2, Rack: new("east")}, {NodeID: 3, Host: "three", Port: 3}}
				}
				answer.Partitions = append(answer.Partitions, p)
			}
			if len(answer.Partitions) > 0 {
				response.Topics = append(response.Topics, answer)
			}
		}
		return response.AppendTo(nil)
	}

	withRig(t, func(t *testing.T, r *rig) {
		r.read = func(fetch *service.Fetch) {
			for i, asked := range fetch.Reads {
				fetch.Reads[i] = cases[asked.Partition].read
				fetch.Reads[i].PartitionRef = asked.PartitionRef
			}
		}
		w := r.dial()
		for version := int16(4); version <= 18; version++ {
			for isolation := range int8(2) {
				request := fetchRequest(version, service.TopicRef{Name: "first", ID: [16]byte{1}}, 0, make([]int64, len(cases))...)
				request.IsolationLevel = isolation
				request.Topics = append(request.Topics,
					kmsg.FetchRequestTopic{Topic: "empty", TopicID: [16]byte{2}},
					kmsg.FetchRequestTopic{Topic: "last", TopicID: [16]byte{3}, Partitions: request.Topics[0].Partitions[:2]})
				w.send(request)
				if !bytes.Equal(w.receiveBody(request), expected(request)) {
					t.Errorf("version %d differs at isolation level %d", version, isolation)
				}
			}
		}
		writes, _ := r.observe()
		if !slices.ContainsFunc(writes, func(write []byte) bool { return &write[0] == &large[0] }) {
			t.Error("the large batch was copied")
		}
		r.wantMemoryBack()
	})
}
