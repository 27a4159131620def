package load

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

const fetchTimeout = 30 * time.Second

// Verify reads the whole topic, and checks that it holds each acknowledged value at its acknowledged offset and nothing else.
func (r *Result) Verify(ctx context.Context, brokers []string, topic string) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(brokers...), kgo.ConsumeTopics(topic),
		kgo.FetchMaxBytes(4<<20), kgo.FetchMaxWait(100*time.Millisecond), kgo.ConsumeResetOffset(kgo.NoResetOffset().AtStart()))
	if err != nil {
		return err
	}
	defer client.Close()
	if err := r.verifyEnds(ctx, client, topic); err != nil {
		return err
	}

	read := make([]tally, len(r.partitions))
	for left := r.Records; left > 0; {
		pollCtx, cancel := context.WithTimeout(ctx, fetchTimeout)
		fetches := client.PollFetches(pollCtx)
		cancel()
		if err := fetches.Err(); err != nil {
			return fmt.Errorf("read back, with %d of %d records to go: %w", left, r.Records, err)
		}
		for record := range fetches.RecordsAll() {
			partition := &read[record.Partition]
			if record.Offset != partition.records {
				return fmt.Errorf("partition %d: read offset %d where %d was due", record.Partition, record.Offset, partition.records)
			}
			if !r.payloads.contains(record.Value) {
				return fmt.Errorf("partition %d: offset %d holds a value that was never written", record.Partition, record.Offset)
			}
			partition.add(record.Offset, idOf(record.Value))
			left--
		}
	}
	for partition, acknowledged := range r.partitions {
		if read[partition] != acknowledged {
			return fmt.Errorf("partition %d: values are not at their acknowledged offsets", partition)
		}
	}
	return nil
}

func (r *Result) verifyEnds(ctx context.Context, client *kgo.Client, topic string) error {
	ends, err := kadm.NewClient(client).ListEndOffsets(ctx, topic)
	if err == nil {
		err = ends.Error()
	}
	if err != nil {
		return fmt.Errorf("list end offsets: %w", err)
	}
	for partition, acknowledged := range r.partitions {
		if end := ends[topic][int32(partition)].Offset; end != acknowledged.records {
			return fmt.Errorf("partition %d: ends at offset %d, but %d records were acknowledged", partition, end, acknowledged.records)
		}
	}
	return nil
}
