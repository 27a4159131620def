package kafka_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/batch/batchtest"
	"github.com/quorlog/quorlog/internal/service"
)

// createOn creates a topic of one partition on these nodes, of which the first leads.
func (w *wire) createOn(name string, nodes []int32, configs ...string) service.TopicRef {
	w.t.Helper()
	request := createRequest(7, name, -1, -1)
	request.Topics[0].ReplicaAssignment = []kmsg.CreateTopicsRequestTopicReplicaAssignment{{Replicas: nodes}}
	for _, config := range configs {
		name, value, _ := strings.Cut(config, "=")
		request.Topics[0].Configs = append(request.Topics[0].Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: &value})
	}
	created := w.create(request)
	wantCode(w.t, "CreateTopics", created.ErrorCode, nil)
	topic := service.TopicRef{Name: name, ID: created.TopicID}
	if len(nodes) > 1 { // The answer waits for the leader, and a follower may hear of the topic later.
		for _, node := range nodes {
			replica := w.dial(node)
			eventually(w.t, "a replica's node to know the topic", func() bool { return replica.describe(topic).TopicID == topic.ID })
			replica.Close()
		}
	}
	return topic
}

func (w *wire) startOffset(topic service.TopicRef) int64 {
	w.t.Helper()
	answer := w.listOffset(7, topic, service.Earliest)
	wantCode(w.t, "ListOffsets", answer.ErrorCode, nil)
	return answer.Offset
}

func (w *wire) deleteRecords(version int16, topic string, offset int64) kmsg.DeleteRecordsResponseTopicPartition {
	w.t.Helper()
	return ask[*kmsg.DeleteRecordsResponse](w, &kmsg.DeleteRecordsRequest{Version: version, Topics: []kmsg.DeleteRecordsRequestTopic{
		{Topic: topic, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Offset: offset}}},
	}}).Topics[0].Partitions[0]
}

func batchAt(at time.Time) []byte { return batchtest.New(-1, -1, -1, at.UnixMilli(), []byte("v")) }

func TestCreatePartitionsAtEveryVersion(t *testing.T) {
	c := startCluster(t, 3)
	w := c.dial(2)
	topic, count := w.createOn("events", []int32{2, 3}), int32(1)
	w.wantWritten(topic, plainBatch("kept"), 0)
	w.eachVersion(kmsg.CreatePartitions, func(version int16) {
		grow := func(name string, to int32, validateOnly bool, assignment ...[]int32) int16 {
			asked := kmsg.CreatePartitionsRequestTopic{Topic: name, Count: to}
			for _, nodes := range assignment {
				asked.Assignment = append(asked.Assignment, kmsg.CreatePartitionsRequestTopicAssignment{Replicas: nodes})
			}
			request := &kmsg.CreatePartitionsRequest{Version: version, ValidateOnly: validateOnly, Topics: []kmsg.CreatePartitionsRequestTopic{asked}}
			return ask[*kmsg.CreatePartitionsResponse](w, request).Topics[0].ErrorCode
		}
		wantCode(t, "a trial", grow("events", count+1, true), nil)
		wantCode(t, "as many", grow("events", count, false), kerr.InvalidPartitions)
		wantCode(t, "too many", grow("events", 1<<31-1, false), kerr.PolicyViolation)
		wantCode(t, "no topic", grow("missing", 2, false), kerr.UnknownTopicOrPartition)
		for _, bad := range [][][]int32{{{1, 2}}, {{1}, {2}}, {{1, 2}, {1}}, {{1, 2}, {1, 1}}, {{1, 2}, {1, 4}}} {
			wantCode(t, fmt.Sprint(bad), grow("events", count+2, false, bad...), kerr.InvalidReplicaAssignment)
		}
		wantCode(t, "placed", grow("events", count+1, false), nil)
		wantCode(t, "assigned", grow("events", count+2, false, []int32{3, 1}), nil)
		count += 2
		described := w.describe(topic)
		wantEqual(t, "id", described.TopicID, topic.ID)
		wantEqual(t, "partitions", len(described.Partitions), int(count))
		wantEqual(t, "placed replicas", len(described.Partitions[count-2].Replicas), 2)
		last := described.Partitions[count-1]
		wantEqual(t, "assigned replicas", fmt.Sprint(last.Replicas), "[3 1]")
		request := produceRequest(13, topic, plainBatch("new"))
		request.Topics[0].Partitions[0].Partition = last.Partition
		wantCode(t, "a write to the new one", c.dial(last.Leader).produce(request).ErrorCode, nil)
	})
	wantEqual(t, "the old records", fetchedValues(t, w.fetch(fetchRequest(13, topic, 0, 0))), "kept")
}

func TestDeleteRecordsAtEveryVersion(t *testing.T) {
	c := startCluster(t, 3)
	w := c.dial(1)
	topic, end := w.createOn("events", []int32{1, 2, 3}), int64(0)
	compacted := w.createOn("compacted", []int32{1}, "cleanup.policy=compact")
	w.eachVersion(kmsg.DeleteRecords, func(version int16) {
		w.wantWritten(topic, plainBatch("a", "b", "c"), end)
		end += 3
		wantCode(t, "past the end", w.deleteRecords(version, topic.Name, end+1).ErrorCode, kerr.OffsetOutOfRange)
		wantCode(t, "below -1", w.deleteRecords(version, topic.Name, -2).ErrorCode, kerr.OffsetOutOfRange)
		wantCode(t, "on a follower", c.dial(2).deleteRecords(version, topic.Name, 1).ErrorCode, kerr.NotLeaderForPartition)
		wantCode(t, "no topic", w.deleteRecords(version, "missing", 0).ErrorCode, kerr.UnknownTopicOrPartition)
		wantCode(t, "compacted", w.deleteRecords(version, compacted.Name, 0).ErrorCode, kerr.PolicyViolation)

		wantEqual(t, "within a batch", w.deleteRecords(version, topic.Name, end-1).LowWatermark, end-1)
		wantEqual(t, "backwards", w.deleteRecords(version, topic.Name, 0).LowWatermark, end-1)
		wantEqual(t, "earliest", w.startOffset(topic), end-1)
		wantEqual(t, "earliest local", w.listOffset(8, topic, service.EarliestLocal).Offset, end-1)
		wantEqual(t, "by time", w.listOffset(7, topic, 0).Offset, end-1)
		wantCode(t, "a deleted offset", w.fetch(fetchRequest(13, topic, 0, end-2)).ErrorCode, kerr.OffsetOutOfRange)
		wantEqual(t, "a fetch's start", w.fetch(fetchRequest(13, topic, 0, end-1)).LogStartOffset, end-1)
		wantEqual(t, "all", w.deleteRecords(version, topic.Name, -1).LowWatermark, end)
	})
	c.stop(1)
	next, _ := c.awaitLeader(topic, 2, 3)
	wantEqual(t, "the next leader's start", next.startOffset(topic), end)
}

func TestListConfigResourcesAtEveryVersion(t *testing.T) {
	w, _ := startTopic(t, 1)
	list := func(version int16, types ...int8) (text string) {
		response := ask[*kmsg.ListConfigResourcesResponse](w, &kmsg.ListConfigResourcesRequest{Version: version, ResourceTypes: types})
		for _, resource := range response.ConfigResources {
			text += fmt.Sprint(resource.Type, "=", resource.Name, " ")
		}
		return fmt.Sprint(text, response.ErrorCode)
	}
	wantEqual(t, "client metrics, which are all that version 0 lists", list(0), "0")
	wantEqual(t, "every type", list(1), "2=events 4=1 0")
	wantEqual(t, "brokers, twice", list(1, 4, 4), "4=1 0")
	wantEqual(t, "loggers, client metrics and groups", list(1, 8, 16, 32), "0")
	wantEqual(t, "an unknown type", list(1, 2, 99), fmt.Sprint(kerr.UnsupportedVersion.Code))
}

func TestDescribeLogDirsAtEveryVersion(t *testing.T) {
	c := startCluster(t, 2)
	w := c.dial(1)
	w.createOn("elsewhere", []int32{2})
	w.createOn("empty", []int32{1, 2})
	w.wantWritten(w.createOn("large", []int32{1}), plainBatch(strings.Repeat("x", 100_000)), 0)
	w.eachVersion(kmsg.DescribeLogDirs, func(version int16) {
		sizes := func(asked []kmsg.DescribeLogDirsRequestTopic) (text string) {
			dirs := ask[*kmsg.DescribeLogDirsResponse](w, &kmsg.DescribeLogDirsRequest{Version: version, Topics: asked}).Dirs
			wantEqual(t, "directories", len(dirs), 1)
			for _, topic := range dirs[0].Topics {
				text += fmt.Sprintf("%s:%d:%d ", topic.Topic, len(topic.Partitions), topic.Partitions[0].Size/10_000)
			}
			return text
		}
		wantEqual(t, "all", sizes(nil), "empty:1:0 large:1:10 ")
		wantEqual(t, "none", sizes([]kmsg.DescribeLogDirsRequestTopic{}), "")
		wantEqual(t, "some", sizes([]kmsg.DescribeLogDirsRequestTopic{{Topic: "large", Partitions: []int32{0, 1}}, {Topic: "elsewhere", Partitions: []int32{0}}}), "large:1:10 ")
	})
}

func TestLogAppendTimeIsAnsweredAndStoredAtEveryVersion(t *testing.T) {
	w, topic := startTopic(t, 1)
	wantEqual(t, "under CreateTime", w.produce(produceRequest(9, topic, plainBatch("v"))).LogAppendTime, -1)
	w.configure(topicResource(topic.Name), "message.timestamp.type=LogAppendTime")
	w.eachVersion(kmsg.Produce, func(version int16) {
		answer := w.produce(produceRequest(version, topic, batchAt(time.Now().Add(48*time.Hour))))
		wantCode(t, "a time that is replaced", answer.ErrorCode, nil)
		wantEqual(t, "the time is now", time.Since(time.UnixMilli(answer.LogAppendTime)).Abs() < patience, true)
		partition := w.fetch(fetchRequest(13, topic, 0, answer.BaseOffset))
		fetched, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{}, &partition, kgo.DefaultDecompressor(), nil)
		wantEqual(t, "reading", fetched.Err, nil)
		wantEqual(t, "the stored time", fetched.Records[0].Timestamp.UnixMilli(), answer.LogAppendTime)
		wantEqual(t, "its type", fetched.Records[0].Attrs.TimestampType(), 1)
	})
}

func TestRecordsMustSuitTheirTopic(t *testing.T) {
	w, topic := startTopic(t, 1)
	write := func(batch []byte) int16 { return w.produce(produceRequest(9, topic, batch)).ErrorCode }
	hoursAway := func(hours int) []byte { return batchAt(time.Now().Add(time.Duration(hours) * time.Hour)) }
	wantCode(t, "ahead", write(hoursAway(2)), kerr.InvalidTimestamp)
	wantCode(t, "behind", write(hoursAway(-2)), nil)
	w.configure(topicResource(topic.Name), "message.timestamp.after.max.ms=9223372036854775807", "message.timestamp.before.max.ms=3600000")
	wantCode(t, "ahead, when allowed", write(hoursAway(2)), nil)
	wantCode(t, "behind, when not", write(hoursAway(-2)), kerr.InvalidTimestamp)
	wantCode(t, "with no time", write(batchAt(time.UnixMilli(-1))), nil)

	w.configure(topicResource(topic.Name), "cleanup.policy=compact,delete", "message.timestamp.before.max.ms")
	keyed := func(second []byte) []byte {
		return batchtest.Encode(kmsg.RecordBatch{
			Magic: 2, LastOffsetDelta: 1, NumRecords: 2, ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1,
			Records: batchtest.EncodeRecords(kmsg.Record{Key: []byte("k")}, kmsg.Record{OffsetDelta: 1, Key: second}),
		})
	}
	wantCode(t, "an empty key", write(keyed([]byte{})), nil)
	wantCode(t, "no key", write(keyed(nil)), kerr.InvalidRecord)
}

func TestCutOffLeaderDoesNotDeleteByAnOldRetention(t *testing.T) {
	c := startCluster(t, 3)
	w := c.dial(1)
	w.configure(wholeCluster, "log.retention.ms=1")
	own, inherited := w.createOn("own", []int32{3}, "retention.ms=1"), w.createOn("inherited", []int32{3})
	unchanged, witness := w.createOn("unchanged", []int32{3}, "retention.ms=1"), w.createOn("witness", []int32{1}, "retention.ms=1")
	c.Isolate(3)
	w.configure(topicResource(own.Name), "retention.ms=-1")
	w.configure(wholeCluster, "log.retention.ms=-1")

	// Node 3 leads its partitions alone, and holds the old settings before a restart and after it.
	for round := range int64(2) {
		stale := c.dial(3)
		for _, topic := range []service.TopicRef{own, inherited, unchanged} {
			stale.wantWritten(topic, plainBatch("v"), round)
		}
		w.wantWritten(witness, plainBatch("v"), round)
		eventually(t, "a node in touch to delete", func() bool { return w.startOffset(witness) == round+1 })
		c.restart(3)
	}
	c.Heal(3)
	healed := c.dial(3)
	eventually(t, "node 3 to delete", func() bool { return healed.listOffset(7, unchanged, service.Earliest).Offset == 2 })
	wantEqual(t, "the start under the topic's retention", healed.startOffset(own), 0)
	wantEqual(t, "the start under the cluster's", healed.startOffset(inherited), 0)
}
