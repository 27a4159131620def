package chaos

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/batch/batchtest"
	"github.com/quorlog/quorlog/internal/pause"
)

const (
	// window is how many records a producer may have unacknowledged in a partition.
	window = 64

	probeInterval = 50 * time.Millisecond
	// probeTimeout outlasts most faults, so that a deposed leader gets to give its verdict.
	probeTimeout = 10 * time.Second
)

// startProducer starts an idempotent producer, which retries every record until
// it is acknowledged.
func (w *Workload) startProducer(ctx context.Context, writer int32) error {
	client, err := NewClient(w.topic.Addrs,
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.ProducerLinger(0),
		kgo.StopProducerOnDataLossDetected(),
	)
	if err != nil {
		return err
	}
	w.producers = append(w.producers, client)
	for partition := range w.topic.Partitions {
		w.running.Go(func() { w.produce(ctx, client, Stream{writer, partition}) })
	}
	return nil
}

func (w *Workload) produce(ctx context.Context, client *kgo.Client, stream Stream) {
	unacknowledged := make(chan struct{}, window)
	for range time.Tick(w.load.Interval) {
		select {
		case unacknowledged <- struct{}{}:
		case <-ctx.Done():
			return
		}
		id, sent := w.begin(stream), time.Now()
		record := &kgo.Record{Topic: w.topic.Name, Partition: stream.Partition, Value: id.Value()}
		client.Produce(context.WithoutCancel(ctx), record, func(r *kgo.Record, err error) {
			if err != nil {
				w.fail(fmt.Errorf("%v: %w", id, err))
				return
			}
			w.end(id, Outcome(r.Offset))
			w.mu.Lock()
			w.slowest = max(w.slowest, time.Since(sent))
			w.mu.Unlock()
			<-unacknowledged
		})
	}
}

// startProbe starts a writer that offers one node a record for every partition,
// whoever leads it. It sends no record twice, so unlike a producer it can hold
// the node to a refusal.
func (w *Workload) startProbe(ctx context.Context, writer int32, address string) error {
	client, err := NewClient([]string{address}, kgo.ProduceRequestTimeout(probeTimeout))
	if err != nil {
		return err
	}
	w.clients = append(w.clients, client)
	w.running.Go(func() {
		for pause.For(ctx, probeInterval) == nil {
			w.probe(ctx, client.SeedBrokers()[0], writer)
		}
	})
	return nil
}

func (w *Workload) probe(ctx context.Context, node *kgo.Broker, writer int32) {
	var ids []ID
	topic := kmsg.ProduceRequestTopic{Topic: w.topic.Name, TopicID: w.topic.ID}
	for partition := range w.topic.Partitions {
		id := w.begin(Stream{writer, partition})
		ids = append(ids, id)
		topic.Partitions = append(topic.Partitions, kmsg.ProduceRequestTopicPartition{
			Partition: partition, Records: batchtest.New(-1, -1, -1, time.Now().UnixMilli(), id.Value()),
		})
	}
	request := kmsg.NewPtrProduceRequest()
	request.Acks, request.TimeoutMillis, request.Topics = -1, int32(probeTimeout.Milliseconds()), []kmsg.ProduceRequestTopic{topic}
	response, err := request.RequestWith(ctx, node)
	if err != nil {
		return // The outcomes stay unknown.
	}
	for _, answer := range response.Topics[0].Partitions {
		id := ids[answer.Partition]
		switch err := kerr.ErrorForCode(answer.ErrorCode); {
		case err == nil:
			w.end(id, Outcome(answer.BaseOffset))
		case answer.ErrorCode == kerr.RequestTimedOut.Code || answer.ErrorCode == kerr.NotEnoughReplicasAfterAppend.Code:
			// Clients take these two, and no others, to mean that the outcome is unknown.
		case kerr.IsRetriable(err):
			w.end(id, Refused)
		default:
			w.fail(fmt.Errorf("%v: %w", id, err))
		}
	}
}
