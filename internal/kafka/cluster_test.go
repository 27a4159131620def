package kafka_test

import (
	"context"
	"net"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/goleak"

	"github.com/quorlog/quorlog/broker"
	"github.com/quorlog/quorlog/internal/service"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A cluster is real brokers in this process.
type cluster struct {
	*broker.Cluster
	t *testing.T
}

func startCluster(t *testing.T, nodes int) cluster {
	return startConfigured(t, broker.ClusterConfig{Nodes: nodes})
}

func startConfigured(t *testing.T, config broker.ClusterConfig) cluster {
	t.Parallel()
	started, err := broker.Start(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := started.Close(); err != nil {
			t.Error(err)
		}
	})
	return cluster{started, t}
}

// startTopic returns a connection to a lone broker, and a topic on it.
func startTopic(t *testing.T, partitions int32) (*wire, service.TopicRef) {
	w := startCluster(t, 1).dial(1)
	return w, w.createTopic(partitions)
}

func (c cluster) dial(node int32) *wire {
	c.t.Helper()
	conn, err := net.Dial("tcp", c.Addrs()[node-1])
	if err != nil {
		c.t.Fatal(err)
	}
	w := newWire(c.t, conn)
	w.dial = c.dial
	return w
}

func (c cluster) client(options ...kgo.Opt) *kgo.Client {
	c.t.Helper()
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(c.Addrs()...), kgo.MetadataMinAge(20*time.Millisecond))...)
	if err != nil {
		c.t.Fatal(err)
	}
	c.t.Cleanup(client.Close)
	return client
}

func (c cluster) stop(node int32)    { wantEqual(c.t, "stop", c.Stop(int(node)), nil) }
func (c cluster) restart(node int32) { wantEqual(c.t, "restart", c.Restart(int(node)), nil) }

// awaitLeader returns a connection to the node that serves partition 0, and the
// partition as that node describes it.
func (c cluster) awaitLeader(topic service.TopicRef, among ...int32) (leader *wire, partition kmsg.MetadataResponseTopicPartition) {
	c.t.Helper()
	var wires []*wire
	for _, node := range among {
		wires = append(wires, c.dial(node))
	}
	eventually(c.t, "a leader", func() bool {
		for i, w := range wires {
			partitions := w.describe(topic).Partitions
			if len(partitions) > 0 && partitions[0].Leader == among[i] && w.listOffset(7, topic, service.Latest).ErrorCode == 0 {
				leader, partition = w, partitions[0]
				return true
			}
		}
		return false
	})
	return leader, partition
}

// others returns the two nodes of three that are not node.
func others(node int32) []int32 { return []int32{node%3 + 1, (node+1)%3 + 1} }

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	ctx := bounded(t)
	for !holds() {
		select {
		case <-time.After(5 * time.Millisecond):
		case <-ctx.Done():
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

// eachVersion walks the versions that the broker advertises, so that none goes untested.
func (w *wire) eachVersion(key kmsg.Key, test func(version int16)) {
	w.t.Helper()
	for _, api := range ask[*kmsg.ApiVersionsResponse](w, &kmsg.ApiVersionsRequest{}).ApiKeys {
		if api.ApiKey != key.Int16() {
			continue
		}
		if key == kmsg.Produce {
			api.MinVersion = 3
		}
		for version := api.MinVersion; version <= api.MaxVersion; version++ {
			w.t.Logf("%s version %d", key.Name(), version)
			test(version)
		}
		return
	}
	w.t.Fatalf("%s is not advertised", key.Name())
}

func (w *wire) create(request *kmsg.CreateTopicsRequest) kmsg.CreateTopicsResponseTopic {
	w.t.Helper()
	return ask[*kmsg.CreateTopicsResponse](w, request).Topics[0]
}

func (w *wire) createTopic(partitions int32) service.TopicRef {
	w.t.Helper()
	created := w.create(createRequest(7, "events", partitions, -1))
	wantCode(w.t, "CreateTopics", created.ErrorCode, nil)
	return service.TopicRef{Name: created.Topic, ID: created.TopicID}
}

func metadataRequest(version int16, names ...string) *kmsg.MetadataRequest {
	request := &kmsg.MetadataRequest{Version: version}
	for _, name := range names {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	return request
}

func (w *wire) describe(topic service.TopicRef) kmsg.MetadataResponseTopic {
	w.t.Helper()
	return ask[*kmsg.MetadataResponse](w, metadataRequest(13, topic.Name)).Topics[0]
}

func listOffsetsRequest(version int16, topic service.TopicRef, timestamp int64) *kmsg.ListOffsetsRequest {
	return &kmsg.ListOffsetsRequest{Version: version, ReplicaID: -1, Topics: []kmsg.ListOffsetsRequestTopic{
		{Topic: topic.Name, Partitions: []kmsg.ListOffsetsRequestTopicPartition{{CurrentLeaderEpoch: -1, Timestamp: timestamp}}},
	}}
}

func (w *wire) listOffset(version int16, topic service.TopicRef, timestamp int64) kmsg.ListOffsetsResponseTopicPartition {
	w.t.Helper()
	return ask[*kmsg.ListOffsetsResponse](w, listOffsetsRequest(version, topic, timestamp)).Topics[0].Partitions[0]
}

func (w *wire) epochEnd(version int16, topic service.TopicRef, current, epoch int32) kmsg.OffsetForLeaderEpochResponseTopicPartition {
	w.t.Helper()
	request := &kmsg.OffsetForLeaderEpochRequest{Version: version, ReplicaID: -1, Topics: []kmsg.OffsetForLeaderEpochRequestTopic{
		{Topic: topic.Name, Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{{CurrentLeaderEpoch: current, LeaderEpoch: epoch}}},
	}}
	return ask[*kmsg.OffsetForLeaderEpochResponse](w, request).Topics[0].Partitions[0]
}

func (w *wire) newProducerID() int64 {
	w.t.Helper()
	response := ask[*kmsg.InitProducerIDResponse](w, kmsg.NewPtrInitProducerIDRequest())
	wantCode(w.t, "InitProducerId", response.ErrorCode, nil)
	return response.ProducerID
}

// wantWritten produces a batch to partition 0 and checks where it is.
func (w *wire) wantWritten(topic service.TopicRef, batch []byte, offset int64) {
	w.t.Helper()
	answer := w.produce(produceRequest(9, topic, batch))
	wantCode(w.t, "Produce", answer.ErrorCode, nil)
	wantEqual(w.t, "base offset", answer.BaseOffset, offset)
}

// fetchedValues joins the values of whole batches, as a client reads them.
func fetchedValues(t *testing.T, partition kmsg.FetchResponseTopicPartition) (values string) {
	t.Helper()
	fetched, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{}, &partition, kgo.DefaultDecompressor(), nil)
	if fetched.Err != nil || partition.RecordBatches == nil {
		t.Fatalf("fetch failed or has null records: %v", fetched.Err)
	}
	for _, record := range fetched.Records {
		values += string(record.Value)
	}
	return values
}
