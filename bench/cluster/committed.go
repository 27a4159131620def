package cluster

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/quorlog/quorlog/bench/connect"
)

// ReadCommitted visits what a read_committed consumer gets of a topic, up to at least
// its present end. So it waits for the transactions that are open, and fails if one hangs.
func ReadCommitted(ctx context.Context, brokers []string, topic string, visit func(*kgo.Record) error) error {
	ctx, cancel := context.WithTimeout(ctx, topicTimeout)
	defer cancel()
	// Markers are kept, since a partition's last offset may be one's.
	consumer, err := connect.Kafka(kgo.SeedBrokers(brokers...), kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())
	if err != nil {
		return err
	}
	defer consumer.Close()
	listed, err := kadm.NewClient(consumer).ListEndOffsets(ctx, topic)
	if err == nil {
		err = listed.Error()
	}
	if err != nil {
		return err
	}
	ends := map[int32]int64{}
	for partition, end := range listed[topic] {
		if end.Offset > 0 {
			ends[partition] = end.Offset
		}
	}
	for len(ends) > 0 {
		fetches := consumer.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return fmt.Errorf("read %s up to %v: %w", topic, ends, err)
		}
		for record := range fetches.RecordsAll() {
			if record.Offset+1 >= ends[record.Partition] {
				delete(ends, record.Partition)
			}
			if record.Attrs.IsControl() {
				continue
			}
			if err := visit(record); err != nil {
				return fmt.Errorf("%s/%d at offset %d: %w", topic, record.Partition, record.Offset, err)
			}
		}
	}
	return nil
}
