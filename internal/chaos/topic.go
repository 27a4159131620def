package chaos

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// clockFormat is how the nodes log the time of day.
const clockFormat = "15:04:05.000"

// partitions is how many the topic of a run or a soak has.
const partitions = 4

// NewClient returns a client that is quick to give up on a node.
func NewClient(addrs []string, extra ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(addrs...),
		kgo.MetadataMinAge(retryInterval),
		kgo.RetryBackoffFn(func(int) time.Duration { return retryInterval }),
		kgo.ProduceRequestTimeout(time.Second),
		kgo.RequestTimeoutOverhead(time.Second),
		kgo.FetchMaxWait(500 * time.Millisecond),
	}, extra...)...)
}

// A Topic is one that exists, and the Kafka addresses of its cluster.
type Topic struct {
	Addrs      []string
	Name       string
	ID         [16]byte
	Partitions int32
}

// Leaders returns each partition's leader as one node or client knows it. It
// fails unless all have one, and at least this many replicas in sync.
func (t Topic) Leaders(ctx context.Context, asked kmsg.Requestor, inSync int) ([]int, error) {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &t.Name}}
	response, err := request.RequestWith(ctx, asked)
	if err != nil {
		return nil, err
	}
	if err := kerr.ErrorForCode(response.Topics[0].ErrorCode); err != nil {
		return nil, err
	}
	partitions := response.Topics[0].Partitions
	leaders := make([]int, len(partitions))
	for _, p := range partitions {
		if p.Leader < 0 || len(p.ISR) < inSync {
			return nil, fmt.Errorf("partition %d has leader %d, and %v in sync", p.Partition, p.Leader, p.ISR)
		}
		leaders[p.Partition] = int(p.Leader)
	}
	return leaders, nil
}

// newConsumer returns one that reports an offset that has vanished, instead of moving on.
func (t Topic) newConsumer() (*kgo.Client, error) {
	return NewClient(t.Addrs, kgo.ConsumeTopics(t.Name), kgo.ConsumeResetOffset(kgo.NoResetOffset().AtStart()))
}

// ReadAll reads each partition from its start to at least where it now ends.
func (t Topic) ReadAll(ctx context.Context) (Log, error) {
	consumer, err := t.newConsumer()
	if err != nil {
		return nil, err
	}
	defer consumer.Close()
	var ends kadm.ListedOffsets
	if err := Eventually(ctx, func() (err error) {
		ends, err = kadm.NewClient(consumer).ListEndOffsets(ctx, t.Name)
		return errors.Join(err, ends.Error())
	}); err != nil {
		return nil, fmt.Errorf("listing the end offsets: %w", err)
	}
	log := Log{}
	for partition, end := range ends[t.Name] {
		for log.next(partition) < end.Offset {
			fetches := consumer.PollFetches(ctx)
			if err := fetches.Err(); err != nil {
				return nil, fmt.Errorf("with partition %d read to offset %d of %d: %w", partition, log.next(partition), end.Offset, err)
			}
			log.add(fetches)
		}
	}
	return log, nil
}
