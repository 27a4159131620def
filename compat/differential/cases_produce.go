package differential

import (
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// firstProduceVersion is the first that is served. Both brokers advertise the earlier ones too.
const firstProduceVersion = 3

var produceCases = []script{
	{kmsg.Produce, "valid", firstProduceVersion, func(s *session) {
		t := s.topic("orders", 2)
		s.ask("a batch", produce(t, 0, records(3)))
		s.ask("acks=1", acks(1, produce(t, 0, records(1))))
		s.produceUnanswered("acks=0", t)
		for name, codec := range sorted(map[string]kgo.CompressionCodec{"gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(), "lz4": kgo.Lz4Compression()}) {
			s.ask(name, produce(t, 0, records(3).compressed(codec)))
		}
		s.ask("nulls and headers", produce(t, 0, batchOf(kmsg.Record{Headers: []kmsg.Header{{Key: "trace"}, {Key: "", Value: []byte{}}}})))
		s.ask("no timestamp", produce(t, 0, with(records(1), func(b *batch) { b.FirstTimestamp, b.MaxTimestamp = -1, -1 })))
		s.ask("a wrong latest time", produce(t, 0, with(records(3), func(b *batch) { b.MaxTimestamp = recordTime })))
		s.ask("marked as stamped by a broker", produce(t, 0, with(records(1), func(b *batch) { b.Attributes = logAppendTime })))
		s.ask("two partitions", both(produce(t, 0, records(1)), produce(t, 1, records(2))))
		s.ask("zstd", produce(t, 1, records(3).compressed(kgo.ZstdCompression())))
		s.ask("what came of it", fetch(t, 0, 0))
		s.ask("no topics", &kmsg.ProduceRequest{Acks: -1, TimeoutMillis: timeoutMillis})
		s.ask("no partitions", with(produce(t, 0, records(1)), func(r *kmsg.ProduceRequest) { r.Topics[0].Partitions = nil }))
	}},
	{kmsg.Produce, "bad requests", firstProduceVersion, func(s *session) {
		t := s.topic("orders", 1)
		s.ask("an unknown topic", produce(s.missingTopic(), 0, records(1)))
		if s.version < 13 { // It has no id here.
			s.ask("an internal topic", produce(topic{name: "__consumer_offsets"}, 0, records(1)))
		}
		s.ask("an unknown partition", produce(t, 7, records(1)))
		s.ask("a negative partition", produce(t, -1, records(1)))
		s.ask("a good and a bad partition", both(produce(t, 0, records(1)), produce(t, 7, records(1))))
		s.ask("acks=2", acks(2, produce(t, 0, records(1))))
		s.ask("acks=2 to an unknown topic", acks(2, produce(s.missingTopic(), 0, records(1))))
		s.ask("a bad batch to an unknown topic", produceBytes(s.missingTopic(), 0, []byte{}))
		s.produceUnanswered("acks=0 to an unknown topic", s.missingTopic())
		s.ask("a partition twice", both(produce(t, 0, records(1)), produce(t, 0, records(2))))
	}},
	{kmsg.Produce, "bad batches", firstProduceVersion, func(s *session) {
		t, good := s.topic("orders", 1), records(2).bytes()
		for step, data := range sorted(map[string][]byte{ // Kafka never answers null.
			"no bytes": {}, "half a header": good[:30], "cut short": good[:len(good)-1], "two batches": slices.Concat(good, good),
			"a wrong checksum": append(slices.Clone(good[:len(good)-1]), 1),
		}) {
			s.ask(step, produceBytes(t, 0, data))
		}
		for step, change := range sorted(map[string]func(*batch){
			"format 1":                  func(b *batch) { b.Magic = 1 },
			"format 3":                  func(b *batch) { b.Magic = 3 },
			"no records":                func(b *batch) { *b = *batchOf() },
			"too high a count":          func(b *batch) { b.NumRecords, b.LastOffsetDelta = 3, 2 },
			"too low a count":           func(b *batch) { b.NumRecords, b.LastOffsetDelta = 1, 0 },
			"a wrong last offset":       func(b *batch) { b.LastOffsetDelta = 5 },
			"a control batch":           func(b *batch) { b.Attributes = control },
			"an unknown codec":          func(b *batch) { b.Attributes = 7 },
			"gzip that is not":          func(b *batch) { b.Attributes = 1 },
			"a time in the future":      func(b *batch) { b.after(24 * time.Hour) },
			"an id and no sequence":     func(b *batch) { b.ProducerID, b.ProducerEpoch = 1, 0 },
			"a first offset that is 10": func(b *batch) { b.FirstOffset = 10 },
		}) {
			s.ask(step, produce(t, 0, with(records(2), change)))
		}
		s.ask("what came of it", listOffsets(t, 0, latest))
	}},
	{kmsg.Produce, "sloppy batches", 13, func(s *session) {
		for step, data := range sorted(map[string][]byte{
			"bytes-after-the-end": append(records(1).bytes(), 0),
			"offsets-with-a-gap":  batchOf(kmsg.Record{}, kmsg.Record{OffsetDelta: 5}).bytes(),
		}) {
			s.ask(step, produceBytes(s.topic(step, 1), 0, data))
		}
	}},
	{kmsg.Produce, "configs", firstProduceVersion, func(s *session) {
		strict := s.topic("strict", 1, "cleanup.policy=compact", "max.message.bytes=200", "message.timestamp.before.max.ms=7200000")
		s.ask("too large", produce(strict, 0, records(20)))
		s.ask("no key", produce(strict, 0, batchOf(kmsg.Record{Key: []byte("key")}, kmsg.Record{OffsetDelta: 1})))
		s.ask("too old", produce(strict, 0, records(1).after(-24*time.Hour)))
		stamped := s.topic("stamped", 1, "message.timestamp.type=LogAppendTime")
		s.ask("stamped by the broker", produce(stamped, 0, records(2).after(24*time.Hour)))
		s.must(changeConfigs(ofTopic, stamped.name, opSet, "min.insync.replicas=2"))
		s.ask("more replicas in sync than there are", produce(stamped, 0, records(2)))
	}},
	{kmsg.Produce, "a topic's codec", 12, func(s *session) {
		for _, name := range []string{"uncompressed", "gzip", "snappy", "lz4", "zstd"} {
			t, p := s.topic(name, 1, "compression.type="+name), s.producer("")
			s.ask("plain to "+name, produce(t, 0, records(2).from(p, 0)))
			s.ask("gzip to "+name, produce(t, 0, records(9).from(p, 2).compressed(kgo.GzipCompression())))
			s.ask("what came of it in "+name, fetch(t, 0, 0))
		}
	}},
	{kmsg.Produce, "limits and codecs", firstProduceVersion, func(s *session) {
		long := func(bytes int) *batch { return batchOf(kmsg.Record{Value: make([]byte, bytes)}) }
		plain := s.topic("plain", 1, "compression.type=uncompressed", "max.message.bytes=500")
		s.ask("too large as it is stored", produce(plain, 0, long(1000).compressed(kgo.GzipCompression())))
		packed := s.topic("packed", 1, "compression.type=zstd", "max.message.bytes=500", "max.decompressed.message.bytes=107")
		s.ask("too large as it is sent", produce(packed, 0, long(1000)))
		s.ask("the largest record", produce(packed, 0, long(100).compressed(kgo.GzipCompression())))
		s.ask("a byte more", produce(packed, 0, long(101).compressed(kgo.GzipCompression())))
		s.ask("a byte more, uncompressed", produce(packed, 0, long(101)))
		s.must(changeConfigs(ofTopic, plain.name, opSet, "max.decompressed.message.bytes=107"))
		s.ask("a byte more, never compressed", produce(plain, 0, long(101)))
	}},
	{kmsg.Fetch, "a topic of zstd", 0, func(s *session) {
		t := s.topic("packed", 1, "compression.type=zstd")
		s.must(produce(t, 0, records(2)))
		s.ask("its records", fetch(t, 0, 0))
	}},
	{kmsg.Produce, "idempotent", firstProduceVersion, func(s *session) {
		t, p := s.topic("orders", 2), s.producer("")
		try := func(step string, p producer, sequence int32, count int) {
			s.ask(step, produce(t, 0, records(count).from(p, sequence)))
		}
		try("the first batch", p, 0, 2)
		try("the next", p, 2, 1)
		try("the first again", p, 0, 2)
		try("a gap", p, 9, 1)
		try("an overlap", p, 1, 3)
		for sequence := range int32(5) {
			s.must(produce(t, 0, records(1).from(p, 3+sequence)))
		}
		try("the first, five batches later", p, 0, 2)
		try("a new epoch that does not start at 0", p.at(1), 8, 1)
		try("a new epoch", p.at(1), 0, 1)
		try("the old epoch", p, 8, 1)
		try("the last epoch", p.at(math.MaxInt16), 0, 1)
		s.ask("a first batch that does not start at 0", produce(t, 1, records(1).from(p, 5)))
		s.ask("that batch again", produce(t, 1, records(1).from(p, 5)))
		s.ask("the one after it", produce(t, 1, records(1).from(p, 6)))
		s.ask("a new producer that does not start at 0", produce(t, 0, records(1).from(s.producer(""), 5)))
	}},
	{kmsg.DescribeProducers, "producers", 0, func(s *session) {
		t, plain, open := s.topic("orders", 2), s.producer(""), s.producer("writer")
		s.must(produce(t, 0, records(2).from(plain, 0)))
		s.must(open.produce(t, 0, 0))
		s.ask("with a transaction open", describeProducers(t, 0))
		s.end(open, commit)
		s.ask("after it", describeProducers(t, 0))
		s.ask("none", describeProducers(t, 1))
		s.ask("an unknown partition", describeProducers(t, 7))
		s.ask("an unknown topic", describeProducers(s.missingTopic(), 0))
		s.ask("a bad name", describeProducers(topic{name: s.name("a b")}, 0))
		s.ask("nothing", &kmsg.DescribeProducersRequest{})
	}},
}

func produce(t topic, partition int32, b *batch) *kmsg.ProduceRequest {
	return produceBytes(t, partition, b.bytes())
}

func produceBytes(t topic, partition int32, data []byte) *kmsg.ProduceRequest {
	return &kmsg.ProduceRequest{Acks: -1, TimeoutMillis: timeoutMillis, Topics: []kmsg.ProduceRequestTopic{
		{Topic: t.name, TopicID: t.id, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: partition, Records: data}}},
	}}
}

func acks(count int16, r *kmsg.ProduceRequest) *kmsg.ProduceRequest {
	r.Acks = count
	return r
}

// both joins two writes to one topic.
func both(first, second *kmsg.ProduceRequest) *kmsg.ProduceRequest {
	first.Topics[0].Partitions = append(first.Topics[0].Partitions, second.Topics[0].Partitions...)
	return first
}

// produceUnanswered has the next request show what became of a write with acks=0.
func (s *session) produceUnanswered(step string, t topic) {
	request := acks(0, produce(t, 0, records(1)))
	request.Version = s.version
	check(s.connection().send(request))
	s.ask(step, listOffsets(t, 0, earliest))
}

func describeProducers(t topic, partition int32) kmsg.Request {
	return &kmsg.DescribeProducersRequest{Topics: []kmsg.DescribeProducersRequestTopic{{Topic: t.name, Partitions: []int32{partition}}}}
}
