//go:build unix

package main

import (
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/batch/batchtest"
)

// A rawProducer numbers its own batches, so it can send them again at will.
type rawProducer struct {
	c       *cluster
	id      int64
	epoch   int16
	batches [][]byte
	offsets []int64 // where each batch was first acknowledged
	records int
}

// send returns the offset at which partition 0's leader acknowledges a batch.
func (p *rawProducer) send(batch []byte) (offset int64) {
	c := p.c
	c.t.Helper()
	eventually(c.ctx, c.t, "producing", func() error {
		request := kmsg.NewPtrProduceRequest()
		request.Acks, request.TimeoutMillis = -1, 1000
		request.Topics = []kmsg.ProduceRequestTopic{{
			Topic: topic, TopicID: c.topicID, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: batch}},
		}}
		response, err := request.RequestWith(c.ctx, c.client.Broker(c.awaitPartitions(0)))
		if err != nil {
			return err
		}
		result := response.Topics[0].Partitions[0]
		if err = kerr.ErrorForCode(result.ErrorCode); !kerr.IsRetriable(err) {
			must(c.t, err)
		}
		offset = result.BaseOffset
		return err
	})
	return offset
}

func (p *rawProducer) appendBatch() {
	p.c.t.Helper()
	values := make([][]byte, 1+len(p.batches)%3)
	for i := range values {
		values[i] = value(0, p.records+i)
	}
	batch := batchtest.New(p.id, p.epoch, int32(p.records), time.Now().UnixMilli(), values...)
	if offset := p.send(batch); offset != int64(p.records) {
		p.c.t.Fatalf("batch %d got offset %d, want %d", len(p.batches), offset, p.records)
	}
	p.batches, p.offsets = append(p.batches, batch), append(p.offsets, int64(p.records))
	p.records += len(values)
}

// retryLastFive also appends a batch, whose offset shows that the retries
// appended nothing.
func (p *rawProducer) retryLastFive(when string) {
	p.c.t.Helper()
	for i := len(p.batches) - 5; i < len(p.batches); i++ {
		if offset := p.send(p.batches[i]); offset != p.offsets[i] {
			p.c.t.Fatalf("%s, a retry of batch %d got offset %d, want %d", when, i, offset, p.offsets[i])
		}
	}
	p.appendBatch()
}

func TestRetryOfTheLastFiveBatchesGetsTheirFirstOffsets(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1)
	id, epoch, err := c.client.ProducerID(c.ctx)
	must(t, err)
	p := &rawProducer{c: c, id: id, epoch: epoch}
	for range 7 {
		p.appendBatch()
	}
	p.retryLastFive("at first")

	leader := c.awaitPartitions(3)
	must(t, c.Kill(leader))
	p.retryLastFive("after a failover")

	must(t, c.Kill(slices.DeleteFunc(c.IDs(), func(id int) bool { return id == leader })...))
	must(t, c.Start(c.ctx, c.IDs()...))
	p.retryLastFive("after all were killed")

	must(t, c.Stop(c.ctx, c.IDs()...))
	must(t, c.Start(c.ctx, c.IDs()...))
	p.retryLastFive("after all were stopped")

	if stored := c.readAll()[0]; len(stored) != p.records {
		t.Errorf("the partition holds %d records, want %d", len(stored), p.records)
	}
}
