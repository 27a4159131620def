package kafka_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/batch"
	"github.com/quorlog/quorlog/internal/service"
)

func TestProduceAtEveryVersion(t *testing.T) {
	w, topic := startTopic(t, 2)
	offset := int64(0)
	w.eachVersion(kmsg.Produce, func(version int16) {
		request := produceRequest(version, topic, plainBatch("a", "b"), plainBatch("c"), plainBatch("d"))
		request.Topics = append(request.Topics, produceRequest(version, service.TopicRef{Name: "absent", ID: [16]byte{1}}, plainBatch("e")).Topics...)
		topics := ask[*kmsg.ProduceResponse](w, request).Topics
		answers := make(map[[2]int32]kmsg.ProduceResponseTopicPartition)
		for _, answered := range topics {
			known := int32(0)
			if answered.Topic == topic.Name || answered.TopicID == topic.ID {
				known = 1
			}
			for _, partition := range answered.Partitions {
				answers[[2]int32{known, partition.Partition}] = partition
			}
		}
		wantEqual(t, "offset in partition 0", answers[[2]int32{1, 0}].BaseOffset, 2*offset)
		wantEqual(t, "offset in partition 1", answers[[2]int32{1, 1}].BaseOffset, offset)
		wantEqual(t, "append time", answers[[2]int32{1, 1}].LogAppendTime, -1)
		wantCode(t, "partition 2", answers[[2]int32{1, 2}].ErrorCode, kerr.UnknownTopicOrPartition)
		wantCode(t, "another topic", answers[[2]int32{0, 0}].ErrorCode, unknownTopic(version >= 13))
		offset++
	})
}

func unknownTopic(byID bool) *kerr.Error {
	if byID {
		return kerr.UnknownTopicID
	}
	return kerr.UnknownTopicOrPartition
}

func TestAClientReadsBackEveryCodecAndAcks(t *testing.T) {
	c := startCluster(t, 3)
	topic := c.dial(1).createTopic(3)
	var want [3][]string
	for _, codec := range codecs {
		// Each partition has its own acks. A write with acks=0 may be overtaken by
		// the next client's, so the values are compared as sets.
		for partition, acks := range [][]kgo.Opt{
			nil,
			{kgo.RequiredAcks(kgo.LeaderAck()), kgo.DisableIdempotentWrite()},
			{kgo.RequiredAcks(kgo.NoAck()), kgo.DisableIdempotentWrite()},
		} {
			var records []*kgo.Record
			for range 50 {
				value := fmt.Sprintf("%04d%s", len(want[partition]), strings.Repeat("compressible", 50))
				want[partition] = append(want[partition], value)
				records = append(records, &kgo.Record{Topic: topic.Name, Partition: int32(partition), Value: []byte(value)})
			}
			client := c.client(append(acks, kgo.ProducerBatchCompression(codec), kgo.RecordPartitioner(kgo.ManualPartitioner()))...)
			wantEqual(t, "produce", client.ProduceSync(bounded(t), records...).FirstErr(), nil)
		}
	}

	var got [3][]string
	seen := make(map[uint8]bool)
	consumer, ctx := c.client(kgo.ConsumeTopics(topic.Name)), bounded(t)
	for count := 0; count < 3*len(want[0]); {
		fetches := consumer.PollFetches(ctx)
		wantEqual(t, "fetch", fetches.Err(), nil)
		for record := range fetches.RecordsAll() {
			wantEqual(t, "offset", record.Offset, int64(len(got[record.Partition])))
			got[record.Partition] = append(got[record.Partition], string(record.Value))
			seen[record.Attrs.CompressionType()] = true
			count++
		}
	}
	slices.Sort(got[2])
	wantEqual(t, "same values", slices.EqualFunc(got[:], want[:], slices.Equal), true)
	wantEqual(t, "codecs", len(seen), len(codecs))
}

func TestABadBatchSparesTheRestOfItsRequest(t *testing.T) {
	w, topic := startTopic(t, 6)
	corrupt, control := plainBatch("corrupt"), batch.Batch(plainBatch("control"))
	corrupt[len(corrupt)-2] ^= 1
	control[22] |= 0x20
	control.Seal()
	request := produceRequest(9, topic, corrupt, plainBatch("a"), control, plainBatch(strings.Repeat("x", 2<<20)), nil, plainBatch("b"))
	want := []*kerr.Error{kerr.CorruptMessage, nil, kerr.InvalidRecord, kerr.MessageTooLarge, kerr.InvalidRecord, nil}
	answers := ask[*kmsg.ProduceResponse](w, request).Topics[0].Partitions
	wantEqual(t, "answers", len(answers), len(want))
	for _, answer := range answers {
		wantCode(t, fmt.Sprint("partition ", answer.Partition), answer.ErrorCode, want[answer.Partition])
		wantEqual(t, "has a message", answer.ErrorMessage != nil, answer.ErrorCode != 0)
	}
	var stored []string
	for _, partition := range ask[*kmsg.FetchResponse](w, fetchRequest(12, topic, 0, make([]int64, 6)...)).Topics[0].Partitions {
		stored = append(stored, fetchedValues(t, partition))
	}
	wantEqual(t, "stored", strings.Join(stored, ","), ",a,,,,b")
}

func TestAcks(t *testing.T) {
	w, topic := startTopic(t, 1)
	wantCode(t, "acks=2", w.produce(withAcks(2, produceRequest(9, topic, plainBatch("x")))).ErrorCode, kerr.InvalidRequiredAcks)
	w.send(withAcks(0, produceRequest(9, topic, plainBatch("a"))))
	wantEqual(t, "after acks=0", fetchedValues(t, w.fetch(fetchRequest(12, topic, 0, 0))), "a")
	w.send(withAcks(0, produceRequest(9, service.TopicRef{Name: "absent"}, plainBatch("x"))))
	w.wantClosed()
}

func TestWritesWithoutAcksOutliveTheirConnection(t *testing.T) {
	c := startCluster(t, 1)
	writer, reader := c.dial(1), c.dial(1)
	topic := reader.createTopic(1)
	writer.send(slices.Repeat([]kmsg.Request{withAcks(0, produceRequest(9, topic, plainBatch("a")))}, 2000)...)
	writer.Close()
	eventually(t, "every write", func() bool { return reader.listOffset(7, topic, service.Latest).Offset == 2000 })
}

func TestPipelinedRequestsSeeThoseBeforeThem(t *testing.T) {
	w, topic := startCluster(t, 1).dial(1), service.TopicRef{Name: "events"}
	create, produce, list := createRequest(7, topic.Name, 1, 1), produceRequest(9, topic, plainBatch("a")), listOffsetsRequest(7, topic, service.Latest)
	w.send(create, produce, produce, list, produce)
	wantCode(t, "create", receive[*kmsg.CreateTopicsResponse](w, create).Topics[0].ErrorCode, nil)
	got := []int64{
		receive[*kmsg.ProduceResponse](w, produce).Topics[0].Partitions[0].BaseOffset,
		receive[*kmsg.ProduceResponse](w, produce).Topics[0].Partitions[0].BaseOffset,
		receive[*kmsg.ListOffsetsResponse](w, list).Topics[0].Partitions[0].Offset,
		receive[*kmsg.ProduceResponse](w, produce).Topics[0].Partitions[0].BaseOffset,
	}
	wantEqual(t, "offsets", fmt.Sprint(got), "[0 1 2 2]")
}

func TestInitProducerIDAtEveryVersion(t *testing.T) {
	w := startCluster(t, 1).dial(1)
	given := make(map[int64]bool)
	w.eachVersion(kmsg.InitProducerID, func(version int16) {
		initialize := func(transactionalID *string, id int64, epoch int16) *kmsg.InitProducerIDResponse {
			return ask[*kmsg.InitProducerIDResponse](w, &kmsg.InitProducerIDRequest{
				Version: version, TransactionalID: transactionalID, ProducerID: id, ProducerEpoch: epoch,
			})
		}
		first := initialize(nil, -1, -1)
		for _, response := range []*kmsg.InitProducerIDResponse{first, initialize(nil, first.ProducerID, 0)} {
			wantCode(t, "idempotent", response.ErrorCode, nil)
			wantEqual(t, "a new id at epoch 0", response.ProducerID >= 0 && !given[response.ProducerID] && response.ProducerEpoch == 0, true)
			given[response.ProducerID] = true
		}
		if version >= 3 {
			wantCode(t, "an id without an epoch", initialize(nil, first.ProducerID, -1).ErrorCode, kerr.InvalidRequest)
		}
		wantCode(t, "empty transactional id", initialize(new(""), -1, -1).ErrorCode, kerr.InvalidRequest)
		wantCode(t, "no timeout", initialize(new("payments"), -1, -1).ErrorCode, kerr.InvalidTransactionTimeout)
	})
}

func TestIdempotence(t *testing.T) {
	w, topic := startTopic(t, 1)
	id := w.newProducerID()
	wantRefused := func(what string, batch []byte, want *kerr.Error) {
		t.Helper()
		wantCode(t, what, w.produce(produceRequest(9, topic, batch)).ErrorCode, want)
	}
	for i := range int32(6) {
		w.wantWritten(topic, sequencedBatch(id, 0, 2*i, "a", "b"), int64(2*i))
	}
	for i := int32(1); i < 6; i++ {
		w.wantWritten(topic, sequencedBatch(id, 0, 2*i, "a", "b"), int64(2*i))
	}
	wantRefused("the sixth batch back", sequencedBatch(id, 0, 0, "a", "b"), kerr.OutOfOrderSequenceNumber)
	wantRefused("part of a batch", sequencedBatch(id, 0, 10, "a"), kerr.OutOfOrderSequenceNumber)
	wantRefused("a gap", sequencedBatch(id, 0, 13, "x"), kerr.OutOfOrderSequenceNumber)
	wantRefused("a new epoch not at 0", sequencedBatch(id, 1, 12, "x"), kerr.OutOfOrderSequenceNumber)
	w.wantWritten(topic, sequencedBatch(id, 1, 0, "c"), 12)
	wantRefused("the old epoch", sequencedBatch(id, 0, 12, "x"), kerr.InvalidProducerEpoch)

	// A retry that arrives while its original is still in flight.
	twice := produceRequest(9, topic, sequencedBatch(id, 1, 1, "d"))
	w.send(twice, twice)
	for range 2 {
		wantEqual(t, "offset", receive[*kmsg.ProduceResponse](w, twice).Topics[0].Partitions[0].BaseOffset, 13)
	}
	wantEqual(t, "stored", fetchedValues(t, w.fetch(fetchRequest(12, topic, 0, 0))), "ababababababcd")
	wantRefused("a new producer whose first batch is missing", sequencedBatch(w.newProducerID(), 0, 1, "x"), kerr.NotEnoughReplicas)
}

func TestAProducerThatOutlivesItsTopicGoesOnFromItsOldestBatch(t *testing.T) {
	w, topic := startTopic(t, 1)
	id := w.newProducerID()
	want := func(what string, sequence int32, want *kerr.Error) {
		t.Helper()
		wantCode(t, what, w.produce(produceRequest(9, topic, sequencedBatch(id, 0, sequence, fmt.Sprint(sequence)))).ErrorCode, want)
	}
	want("a batch that has overtaken another", 8, kerr.NotEnoughReplicas)
	want("the oldest in flight", 7, kerr.NotEnoughReplicas)
	want("the one behind it", 8, kerr.OutOfOrderSequenceNumber)
	want("the oldest again", 7, nil)
	want("the one behind it again", 8, nil)
	want("a gap", 10, kerr.OutOfOrderSequenceNumber)
	wantEqual(t, "stored", fetchedValues(t, w.fetch(fetchRequest(12, topic, 0, 0))), "78")
}

func TestNoRetryPassesOverAFirstBatchThatWasRefused(t *testing.T) {
	w, topic := startCluster(t, 1).dial(1), service.TopicRef{Name: "events"}
	id := w.newProducerID()
	first, second := produceRequest(9, topic, sequencedBatch(id, 0, 0, strings.Repeat("x", 200))), produceRequest(9, topic, sequencedBatch(id, 0, 1, "y"))
	wantCode(t, "the first, too early", w.produce(first).ErrorCode, kerr.UnknownTopicOrPartition)
	w.createTopic(1)
	wantCode(t, "the second", w.produce(second).ErrorCode, kerr.NotEnoughReplicas)
	w.configure(topicResource(topic.Name), "max.message.bytes=200")
	wantCode(t, "the first, refused before its partition sees it", w.produce(first).ErrorCode, kerr.MessageTooLarge)
	wantCode(t, "the second again", w.produce(second).ErrorCode, kerr.OutOfOrderSequenceNumber)
}

// librdkafka would take the second batch's success for the first's too.
func TestNoRetryPassesOverABatchThatItsPartitionNeverSaw(t *testing.T) {
	c := startCluster(t, 1)
	w, old, topic := c.dial(1), c.dial(1), service.TopicRef{Name: "events"}
	id := w.newProducerID()
	first, second := produceRequest(9, topic, sequencedBatch(id, 0, 0, "x")), produceRequest(9, topic, sequencedBatch(id, 0, 1, "y"))
	wantCode(t, "the first, too early", w.produce(first).ErrorCode, kerr.UnknownTopicOrPartition)
	w.createTopic(1)
	wantCode(t, "the second, late on a connection that was given up", old.produce(second).ErrorCode, kerr.NotEnoughReplicas)
	wantCode(t, "the second", w.produce(second).ErrorCode, kerr.NotEnoughReplicas)

	damaged := sequencedBatch(id, 0, 0, "x")
	damaged[len(damaged)-1]++
	wantCode(t, "the first, damaged on its way", w.produce(produceRequest(9, topic, damaged)).ErrorCode, kerr.CorruptMessage)
	wantCode(t, "the second again", w.produce(second).ErrorCode, kerr.NotEnoughReplicas)

	wantCode(t, "the first again", w.produce(first).ErrorCode, nil)
	wantCode(t, "the second behind it", w.produce(second).ErrorCode, nil)
	wantEqual(t, "stored", fetchedValues(t, w.fetch(fetchRequest(12, topic, 0, 0))), "xy")
}

func TestNoTopicPassesForOneOfKafkasInternalOnes(t *testing.T) {
	w := startCluster(t, 1).dial(1)
	for _, name := range []string{"__consumer_offsets", "__transaction_state"} {
		consumers := metadataRequest(12, name)
		consumers.AllowAutoTopicCreation = true
		wantCode(t, "a consumer's lookup", ask[*kmsg.MetadataResponse](w, consumers).Topics[0].ErrorCode, kerr.InvalidTopicException)
		wantCode(t, "creating", w.create(createRequest(7, name, 1, 1)).ErrorCode, kerr.InvalidTopicException)
		wantCode(t, "describing", w.describe(service.TopicRef{Name: name}).ErrorCode, kerr.UnknownTopicOrPartition)
		w.wantRefused(produceRequest(9, service.TopicRef{Name: name}, plainBatch("a")), kerr.InvalidTopicException, "internal topic")
	}
}

func TestMinInSyncIsAtMostTheNumberOfReplicas(t *testing.T) {
	w, _ := startTopic(t, 1)
	request := createRequest(7, "single", 1, 1)
	request.Topics[0].Configs = []kmsg.CreateTopicsRequestTopicConfig{{Name: "min.insync.replicas", Value: new("2")}}
	w.wantWritten(service.TopicRef{Name: "single", ID: w.create(request).TopicID}, plainBatch("a"), 0)
}

func TestMinInSyncDoesNotStopWritesWhileAPartitionGrows(t *testing.T) {
	c := startCluster(t, 3)
	w, request := c.dial(1), createRequest(7, "growing", -1, -1)
	request.Topics[0].ReplicaAssignment = []kmsg.CreateTopicsRequestTopicReplicaAssignment{{Replicas: []int32{1}}}
	request.Topics[0].Configs = []kmsg.CreateTopicsRequestTopicConfig{{Name: "min.insync.replicas", Value: new("2")}}
	topic := service.TopicRef{Name: "growing", ID: w.create(request).TopicID}
	c.stop(3)
	wantCode(t, "adding a replica that cannot be copied yet", w.reassign(0, topic.Name, []int32{1, 3}), nil)
	w.wantWritten(topic, plainBatch("a"), 0)
}
