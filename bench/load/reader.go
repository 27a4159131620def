package load

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/quorlog/quorlog/bench/connect"
)

const fetchTimeout = 30 * time.Second

// reader consumes a topic from its start, and checks that offsets count up and that each value is one of those written.
type reader struct {
	client     *kgo.Client
	topic      string
	wasWritten func(value []byte) bool

	records    int64
	partitions []tally

	measured        period
	measuredRecords int64
	latencies       []time.Duration
}

// newReader makes a consumer with the Java client's sizes and wait.
func newReader(brokers []string, topic string, partitions int, wasWritten func([]byte) bool) (*reader, error) {
	client, err := connect.Kafka(kgo.SeedBrokers(brokers...), kgo.ConsumeTopics(topic), kgo.ConsumeResetOffset(kgo.NoResetOffset().AtStart()),
		kgo.FetchMaxBytes(50<<20), kgo.FetchMaxPartitionBytes(1<<20), kgo.FetchMaxWait(500*time.Millisecond))
	return &reader{client: client, topic: topic, wasWritten: wasWritten, partitions: make([]tally, partitions)}, err
}

// readUpTo reads until it has had the given number of records in all.
func (r *reader) readUpTo(ctx context.Context, records int64) error {
	for r.records < records {
		pollCtx, cancel := context.WithTimeout(ctx, fetchTimeout)
		err := r.take(r.client.PollFetches(pollCtx))
		cancel()
		if err != nil {
			return fmt.Errorf("read back, with %d of %d records to go: %w", records-r.records, records, err)
		}
	}
	return nil
}

// follow reads until ctx ends.
func (r *reader) follow(ctx context.Context, measured period) error {
	r.measured = measured
	for ctx.Err() == nil {
		fetches := r.client.PollFetches(ctx)
		if ctx.Err() != nil && fetches.Empty() {
			break
		}
		if err := r.take(fetches); err != nil {
			return fmt.Errorf("follow the writers: %w", err)
		}
	}
	return nil
}

func (r *reader) take(fetches kgo.Fetches) error {
	if err := fetches.Err(); err != nil {
		return err
	}
	now := time.Now()
	if r.measured.holds(now) {
		r.measuredRecords += int64(fetches.NumRecords())
	}
	for record := range fetches.RecordsAll() {
		partition := &r.partitions[record.Partition]
		if record.Offset != partition.records {
			return fmt.Errorf("partition %d: read offset %d where %d was due", record.Partition, record.Offset, partition.records)
		}
		if !r.wasWritten(record.Value) {
			return fmt.Errorf("partition %d: offset %d holds a value that was never written", record.Partition, record.Offset)
		}
		partition.add(record.Offset, idOf(record.Value))
		r.records++
		if len(record.Key) == dueBytes {
			if due := r.measured.dueOf(record); r.measured.holds(due) {
				r.latencies = append(r.latencies, now.Sub(due))
			}
		}
	}
	return nil
}
