package load

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
)

// Verify reads the whole topic, and checks that it holds each acknowledged value at its acknowledged offset and nothing else.
func (r *Result) Verify(ctx context.Context, brokers []string, topic string) error {
	_, err := r.VerifyAndCount(ctx, brokers, topic, time.Time{})
	return err
}

// VerifyAndCount is Verify, and also says how many of the records arrived before a given time.
func (r *Result) VerifyAndCount(ctx context.Context, brokers []string, topic string, until time.Time) (records int64, err error) {
	reader, err := newReader(brokers, topic, len(r.partitions), r.payloads.contains)
	if err != nil {
		return 0, err
	}
	defer reader.client.Close()
	reader.measured = period{time.Now(), until}
	err = r.verifyWith(ctx, reader)
	return reader.measuredRecords, err
}

// verifyWith goes on from wherever a reader has got to.
func (r *Result) verifyWith(ctx context.Context, reader *reader) error {
	ends, err := reader.endOffsets(ctx)
	if err != nil {
		return err
	}
	for partition, acknowledged := range r.partitions {
		if end := ends[int32(partition)].Offset; end != acknowledged.records {
			return fmt.Errorf("partition %d: ends at offset %d, but %d records were acknowledged", partition, end, acknowledged.records)
		}
	}
	if err := reader.readUpTo(ctx, r.Records); err != nil {
		return err
	}
	for partition, acknowledged := range r.partitions {
		if reader.partitions[partition] != acknowledged {
			return fmt.Errorf("partition %d: values are not at their acknowledged offsets", partition)
		}
	}
	return nil
}

// VerifyCount checks the work of another client, which does not tell offsets: the topic must hold so many records, each of which was written.
func VerifyCount(ctx context.Context, brokers []string, topic string, partitions int, records int64, wasWritten func(value []byte) bool) error {
	reader, err := newReader(brokers, topic, partitions, wasWritten)
	if err != nil {
		return err
	}
	defer reader.client.Close()
	ends, err := reader.endOffsets(ctx)
	if err != nil {
		return err
	}
	var held int64
	for _, end := range ends {
		held += end.Offset
	}
	if held != records {
		return fmt.Errorf("the topic holds %d records, but %d were acknowledged", held, records)
	}
	return reader.readUpTo(ctx, records)
}

func (r *reader) endOffsets(ctx context.Context) (map[int32]kadm.ListedOffset, error) {
	ends, err := kadm.NewClient(r.client).ListEndOffsets(ctx, r.topic)
	if err == nil {
		err = ends.Error()
	}
	if err != nil {
		return nil, fmt.Errorf("list end offsets: %w", err)
	}
	return ends[r.topic], nil
}
