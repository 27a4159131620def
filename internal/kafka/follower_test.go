package kafka_test

import (
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/broker"
	"github.com/quorlog/quorlog/internal/service"
)

// startRacks returns a topic that node 1 leads and holds "a", once node 2, in rack b, serves it.
func startRacks(t *testing.T, leadersRack string) (c cluster, leader, follower *wire, topic service.TopicRef) {
	c = startConfigured(t, broker.ClusterConfig{Nodes: 3, Racks: []string{leadersRack, "b", "c"}})
	leader, follower = c.dial(1), c.dial(2)
	topic = leader.createOn("events", []int32{1, 2, 3})
	leader.wantWritten(topic, plainBatch("a"), 0)
	eventually(t, "the follower to serve", func() bool {
		return len(follower.fetch(rackFetch(13, "b", topic, 0, 0)).RecordBatches) > 0 && len(leader.describe(topic).Partitions[0].ISR) == 3
	})
	return c, leader, follower, topic
}

func rackFetch(version int16, rack string, topic service.TopicRef, maxWait time.Duration, offset int64) *kmsg.FetchRequest {
	request := fetchRequest(version, topic, maxWait, offset)
	request.Rack = rack
	return request
}

func TestFetchFromAFollowerAtEveryVersion(t *testing.T) {
	_, leader, follower, topic := startRacks(t, "a")
	epoch := leader.describe(topic).Partitions[0].LeaderEpoch
	leader.eachVersion(kmsg.Fetch, func(version int16) {
		if version < 11 {
			wantEqual(t, "from the leader", fetchedValues(t, leader.fetch(rackFetch(version, "b", topic, 0, 0))), "a")
			wantCode(t, "from the follower", follower.fetch(rackFetch(version, "b", topic, 0, 0)).ErrorCode, kerr.NotLeaderForPartition)
			return
		}
		for rack, want := range map[string]int32{"": -1, "a": -1, "b": 2, "c": 3, "nowhere": -1} {
			answer := leader.fetch(rackFetch(version, rack, topic, time.Minute, 0))
			wantEqual(t, "the replica for rack "+rack, answer.PreferredReadReplica, want)
			wantEqual(t, "has records", fetchedValues(t, answer) == "a", want == -1)
		}
		near := follower.fetch(rackFetch(version, "b", topic, 0, 0))
		wantEqual(t, "from the follower", fetchedValues(t, near), "a")
		wantEqual(t, "sent on", near.PreferredReadReplica, -1)
		wantCode(t, "from another rack", follower.fetch(rackFetch(version, "c", topic, 0, 0)).ErrorCode, kerr.NotLeaderForPartition)
		for _, w := range []*wire{leader, follower} {
			wantCode(t, "past the end", w.fetch(rackFetch(version, "b", topic, 0, 2)).ErrorCode, kerr.OffsetOutOfRange)
		}
		for known, want := range map[int32]*kerr.Error{epoch - 1: kerr.FencedLeaderEpoch, epoch: nil, epoch + 1: kerr.UnknownLeaderEpoch} {
			request := rackFetch(version, "b", topic, 0, 0)
			request.Topics[0].Partitions[0].CurrentLeaderEpoch = known
			wantCode(t, "by epoch", follower.fetch(request).ErrorCode, want)
		}
	})
}

func TestLaggingFollowerIsNotOutOfRange(t *testing.T) {
	// A leader with no rack tells of a commit only with its next heartbeat.
	_, leader, follower, topic := startRacks(t, "")
	for offset := range int64(20) {
		leader.wantWritten(topic, plainBatch("v"), offset+1)
		answer := follower.fetch(rackFetch(13, "b", topic, 0, offset+2))
		wantCode(t, "at the leader's end", answer.ErrorCode, nil)
		wantEqual(t, "high watermark", answer.HighWatermark, offset+2)
	}
	parked := rackFetch(13, "b", topic, time.Minute, 21)
	follower.send(parked)
	leader.wantWritten(topic, plainBatch("last"), 21)
	wantEqual(t, "a parked fetch", fetchedValues(t, receive[*kmsg.FetchResponse](follower, parked).Topics[0].Partitions[0]), "last")
}

func TestFollowerServesNothingUncommitted(t *testing.T) {
	c := startConfigured(t, broker.ClusterConfig{Nodes: 4, Racks: []string{"a", "b", "c", "d"}})
	leader, follower := c.dial(1), c.dial(2)
	topic := leader.createOn("events", []int32{1, 2, 3, 4})
	eventually(t, "the follower to serve", func() bool {
		answer := follower.fetch(rackFetch(13, "b", topic, 0, 0))
		return answer.ErrorCode == 0 && answer.PreferredReadReplica == -1
	})
	c.Isolate(3)
	c.Isolate(4)
	leader.send(produceRequest(9, topic, plainBatch("on two of four")))
	eventually(t, "the leader to give up", func() bool {
		answer := follower.fetch(rackFetch(13, "b", topic, 50*time.Millisecond, 0))
		wantEqual(t, "bytes served", len(answer.RecordBatches), 0)
		return answer.ErrorCode != 0 || answer.PreferredReadReplica == 1
	})
}

func TestCutOffFollowerSendsConsumersBack(t *testing.T) {
	c, leader, follower, topic := startRacks(t, "a")
	var sources fetchSources
	consumer := c.client(kgo.Rack("b"), kgo.ConsumeTopics(topic.Name), kgo.WithHooks(&sources))
	poll := func(want string, from int32) {
		t.Helper()
		records := consumer.PollFetches(bounded(t)).Records()
		if len(records) != 1 || string(records[0].Value) != want || sources.latest.Load() != from {
			t.Fatalf("got %v from node %d, want %q from node %d", records, sources.latest.Load(), want, from)
		}
	}
	poll("a", 2)

	parked, ahead := rackFetch(13, "b", topic, time.Minute, 1), c.dial(2)
	follower.send(parked)
	c.Isolate(2)
	leader.wantWritten(topic, plainBatch("b"), 1)
	if lacking := ahead.fetch(rackFetch(13, "b", topic, 0, 2)); lacking.PreferredReadReplica != 1 {
		wantCode(t, "an offset that it lacks", lacking.ErrorCode, kerr.NotLeaderForPartition)
	}
	for _, answer := range []kmsg.FetchResponseTopicPartition{
		receive[*kmsg.FetchResponse](follower, parked).Topics[0].Partitions[0], ahead.fetch(rackFetch(13, "b", topic, time.Minute, 2)),
	} {
		wantCode(t, "once it knows", answer.ErrorCode, nil)
		wantEqual(t, "the replica to read from", answer.PreferredReadReplica, 1)
	}
	poll("b", 1)
	wantEqual(t, "in sync", slices.Contains(leader.describe(topic).Partitions[0].ISR, 2), false)

	c.Heal(2)
	eventually(t, "the follower to be preferred again", func() bool { return leader.fetch(rackFetch(13, "b", topic, 0, 0)).PreferredReadReplica == 2 })
}

// fetchSources notes which node a client last had records from.
type fetchSources struct{ latest atomic.Int32 }

func (s *fetchSources) OnFetchBatchRead(from kgo.BrokerMetadata, _ string, _ int32, _ kgo.FetchBatchMetrics) {
	s.latest.Store(from.NodeID)
}
