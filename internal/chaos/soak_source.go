package chaos

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/quorlog/quorlog/internal/pause"
)

func (l *soakLoad) writeSource(ctx, stopping context.Context, _ *rand.Rand) error {
	client, err := l.client(kgo.ProducerLinger(0))
	if err != nil {
		return err
	}
	defer client.Close()
	var sent positions
	for pause.For(stopping, writeInterval) == nil {
		for partition := range int32(partitions) {
			for end := min(sent[partition]+recordsPerWrite, l.ledger.slowest(partition)+longestLead); sent[partition] < end; sent[partition]++ {
				id := ID{Stream{Partition: partition}, sent[partition]}
				client.Produce(ctx, &kgo.Record{Topic: sourceTopic, Partition: partition, Value: id.Value()}, func(r *kgo.Record, err error) {
					if err == nil {
						err = l.ledger.acknowledge(id, r.Offset)
					}
					if err != nil {
						l.fail(fmt.Errorf("writing %v: %w", id, err))
					}
				})
			}
		}
	}
	return within(ctx, "waiting for the last acknowledgements", client.Flush)
}

// following reads a topic from its start, and must get each record once.
func (l *soakLoad) following(reader, topic string) job {
	return func(_, stopping context.Context, _ *rand.Rand) error {
		client, err := l.client(kgo.ConsumeTopics(topic))
		if err != nil {
			return err
		}
		defer client.Close()
		for pause.For(stopping, pollInterval) == nil {
			records, err := l.poll(stopping, client)
			if err != nil {
				return err
			}
			for _, r := range records {
				if string(r.Key) == doomedKey {
					return fmt.Errorf("%s: %v, at offset %d", Unaborted, identify(r.Value), r.Offset)
				}
				if err := l.ledger.readOnce(reader, r.Partition, identify(r.Value)); err != nil {
					return fmt.Errorf("%w, at offset %d", err, r.Offset)
				}
			}
		}
		return nil
	}
}

// poll fails at an offset that has vanished, and at a record of the source that is not at its own offset.
func (l *soakLoad) poll(ctx context.Context, client *kgo.Client) ([]*kgo.Record, error) {
	fetches := client.PollFetches(ctx)
	for _, e := range fetches.Errors() {
		if _, rejoins := errors.AsType[*kgo.ErrGroupSession](e.Err); rejoins {
			l.note("a member must join again: %v", e.Err)
		} else if ctx.Err() == nil {
			return nil, fmt.Errorf("reading %s/%d: %w", e.Topic, e.Partition, e.Err)
		}
	}
	for r := range fetches.RecordsAll() {
		if r.Topic == sourceTopic && int64(identify(r.Value).N) != r.Offset {
			return nil, fmt.Errorf("%s: %v is at offset %d of partition %d", Moved, identify(r.Value), r.Offset, r.Partition)
		}
	}
	return fetches.Records(), nil
}
