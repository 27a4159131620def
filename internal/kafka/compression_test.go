package kafka_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/broker"
	"github.com/quorlog/quorlog/internal/batch/batchtest"
	"github.com/quorlog/quorlog/internal/memory"
)

// codecs are in the order of their numbers.
var codecs = []kgo.CompressionCodec{kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()}

func fieldsOf(t *testing.T, encoded []byte) (fields kmsg.RecordBatch) {
	t.Helper()
	wantEqual(t, "reading a batch", fields.ReadFrom(encoded), nil)
	return fields
}

func compressed(t *testing.T, codec kgo.CompressionCodec, plain []byte) []byte {
	t.Helper()
	compressor, err := kgo.DefaultCompressor(codec)
	if wantEqual(t, "a compressor", err, nil); compressor == nil {
		return plain
	}
	fields := fieldsOf(t, plain)
	records, attribute := compressor.Compress(new(bytes.Buffer), fields.Records)
	fields.Records, fields.Attributes = records, int16(attribute)
	return batchtest.Encode(fields)
}

// prose compresses well, and better for more effort.
func prose(words int) string {
	var text strings.Builder
	for random := rand.New(rand.NewPCG(1, 2)); words > 0; words-- {
		fmt.Fprintf(&text, "word%d ", random.IntN(300))
	}
	return text.String()
}

func (w *wire) wantRefused(request *kmsg.ProduceRequest, code *kerr.Error, reason string) {
	w.t.Helper()
	answer := w.produce(request)
	if wantCode(w.t, reason, answer.ErrorCode, code); !strings.Contains(*answer.ErrorMessage, reason) {
		w.t.Fatalf("got %q, want %q in it", *answer.ErrorMessage, reason)
	}
}

func TestABatchIsStoredWithItsTopicsCodec(t *testing.T) {
	w, topic := startTopic(t, 1)
	id, value, offset := w.newProducerID(), prose(20_000), int64(0)
	for wanted, name := range []string{"uncompressed", "gzip", "snappy", "lz4", "zstd"} {
		w.configure(topicResource(topic.Name), "compression.type="+name)
		for given, codec := range codecs {
			sent := compressed(t, codec, sequencedBatch(id, 0, int32(offset), value, "last"))
			w.wantWritten(topic, sent, offset)
			wantEqual(t, "a retry's offset, by topic id", w.produce(produceRequest(13, topic, sent)).BaseOffset, offset)
			fetched := w.fetch(fetchRequest(12, topic, 0, offset))
			stored := fieldsOf(t, fetched.RecordBatches)
			wantEqual(t, "the codec", stored.Attributes, int16(wanted))
			wantEqual(t, "the same values", fetchedValues(t, fetched) == value+"last", true)
			wantEqual(t, "stored as it was sent", bytes.Equal(stored.Records, fieldsOf(t, sent).Records), given == wanted)
			offset += 2
		}
	}
}

func TestTheClustersCodecHoldsUnlessATopicHasItsOwn(t *testing.T) {
	w, topic := startTopic(t, 1)
	wantCodec := func(when string, want int16) {
		t.Helper()
		offset := w.produce(produceRequest(13, topic, plainBatch("a"))).BaseOffset
		wantEqual(t, when, fieldsOf(t, w.fetch(fetchRequest(12, topic, 0, offset)).RecordBatches).Attributes, want)
	}
	w.configure(wholeCluster, "compression.type=lz4")
	wantCodec("the cluster's", 3)
	w.configure(topicResource(topic.Name), "compression.type=producer")
	wantCodec("the producer's", 0)
	w.configure(wholeCluster, "compression.type")
	w.configure(topicResource(topic.Name), "compression.type=gzip")
	wantCodec("the topic's", 1)
	ask[*kmsg.DeleteTopicsResponse](w, &kmsg.DeleteTopicsRequest{Version: 5, TopicNames: []string{topic.Name}})
	topic = w.createTopic(1)
	w.wantWritten(topic, plainBatch("a"), 0)
	wantEqual(t, "a namesake's", fieldsOf(t, w.fetch(fetchRequest(12, topic, 0, 0)).RecordBatches).Attributes, 0)
}

func TestAHigherLevelStoresLess(t *testing.T) {
	w, topic := startTopic(t, 1)
	for codec, levels := range map[string][2]int{"gzip": {1, 9}, "lz4": {9, 17}, "zstd": {-5, 22}} {
		var sizes [2]int32
		for i, level := range levels {
			w.configure(topicResource(topic.Name), "compression.type="+codec, fmt.Sprintf("compression.%s.level=%d", codec, level))
			offset := w.produce(produceRequest(9, topic, plainBatch(prose(5000)))).BaseOffset
			sizes[i] = fieldsOf(t, w.fetch(fetchRequest(12, topic, 0, offset)).RecordBatches).Length
		}
		wantEqual(t, fmt.Sprint(codec, sizes, " shrinks"), sizes[1] < sizes[0], true)
	}
}

func TestABatchMustFitBothAsItIsSentAndAsItIsStored(t *testing.T) {
	w, topic := startTopic(t, 1)
	plain := plainBatch(strings.Repeat("x", 1000))
	small := compressed(t, kgo.GzipCompression(), plain)
	w.configure(topicResource(topic.Name), "compression.type=gzip", fmt.Sprint("max.message.bytes=", len(plain)-1))
	w.wantRefused(produceRequest(9, topic, plain), kerr.MessageTooLarge, "max.message.bytes")
	w.configure(topicResource(topic.Name), "compression.type=uncompressed")
	w.wantRefused(produceRequest(9, topic, small), kerr.MessageTooLarge, "compression.type")
	w.configure(topicResource(topic.Name), fmt.Sprint("max.message.bytes=", len(plain)))
	w.wantWritten(topic, small, 0)
}

func TestARequestGrowsNoFurtherThanTheNodeHasMemoryFor(t *testing.T) {
	w := startConfigured(t, broker.ClusterConfig{Nodes: 1, MemoryBytes: memory.MinBrokerBytes}).dial(1)
	plan, _ := memory.ForBroker(memory.MinBrokerBytes)
	topic := w.createTopic(3)
	w.configure(topicResource(topic.Name), "compression.type=uncompressed", "max.message.bytes=2147483647")
	inflatingTo := func(bytes int) []byte {
		return compressed(t, kgo.Lz4Compression(), plainBatch(strings.Repeat("x", bytes)))
	}
	most := inflatingTo(plan.Request * 2 / 3)
	answers := ask[*kmsg.ProduceResponse](w, produceRequest(9, topic, most, most, inflatingTo(100))).Topics[0].Partitions
	for i, want := range []*kerr.Error{nil, kerr.NotEnoughReplicas, nil} {
		wantCode(t, fmt.Sprint("partition ", i), answers[i].ErrorCode, want)
	}
	w.wantRefused(produceRequest(9, topic, inflatingTo(plan.Request)), kerr.MessageTooLarge, "--memory")
}

func TestATopicOfZstdIsServedAtEveryVersion(t *testing.T) {
	w, topic := startTopic(t, 1)
	w.configure(topicResource(topic.Name), "compression.type=zstd")
	wantCode(t, "an old producer", w.produce(produceRequest(3, topic, plainBatch("a"))).ErrorCode, nil)
	w.eachVersion(kmsg.Fetch, func(version int16) {
		wantEqual(t, "values", fetchedValues(t, w.fetch(fetchRequest(version, topic, 0, 0))), "a")
	})
}

func TestACompressedRecordIsHeldToItsTopicsLimit(t *testing.T) {
	w, topic := startTopic(t, 1)
	const fieldsBytes = 7 // beside a value of 64 bytes or more
	w.configure(topicResource(topic.Name), fmt.Sprint("max.decompressed.message.bytes=", 100+fieldsBytes))
	fits, excess := strings.Repeat("x", 100), strings.Repeat("x", 101)
	w.wantRefused(produceRequest(9, topic, compressed(t, kgo.GzipCompression(), plainBatch("a", excess))), kerr.InvalidRecord, "max.decompressed.message.bytes")
	w.wantWritten(topic, compressed(t, kgo.GzipCompression(), plainBatch(fits, fits)), 0)
	w.wantWritten(topic, plainBatch(excess), 2)
}

func TestAnyLimitOnBatchesIsTakenAndTheRealOneIsNamed(t *testing.T) {
	w := startConfigured(t, broker.ClusterConfig{Nodes: 1, MemoryBytes: 2 << 30}).dial(1)
	topic := w.createTopic(1)
	w.configure(topicResource(topic.Name), "max.message.bytes=2147483647")
	wantEqual(t, "described", *w.configs(4, topicResource(topic.Name), "max.message.bytes").Configs[0].Value, "2147483647")
	w.wantWritten(topic, plainBatch(strings.Repeat("x", 2<<20)), 0)
	w.wantRefused(produceRequest(9, topic, batchtest.New(-1, -1, -1, 1000, make([]byte, 32<<20))), kerr.MessageTooLarge, "33554432")
}
