package backup

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/operator"
	"github.com/quorlog/quorlog/internal/pause"
)

// Options say how to reach a cluster, and whom to tell of progress.
type Options struct {
	// Connect returns a new client, with operator.Versions.
	Connect func() (*kgo.Client, error)
	// Patience is how long one step is tried for.
	Patience time.Duration
	// Progress is told, from one goroutine, of the topic in hand and the bytes so far.
	Progress func(topic string, bytes int64)
	// Note is told of what the operator should know.
	Note func(format string, args ...any)
}

var errTopicDeleted = errors.New("the topic has been deleted")

// A cluster is a client that rides out failovers. Only one goroutine calls onLeader.
type cluster struct {
	client   *kgo.Client
	patience time.Duration
	// leaders are those of the topic that was used last.
	topic   [16]byte
	leaders map[int32]int32
}

func connect(options Options) (*cluster, error) {
	client, err := options.Connect()
	return &cluster{client: client, patience: options.Patience}, err
}

// retry repeats attempt until it succeeds, is refused for good, or has taken too long.
func (c *cluster) retry(ctx context.Context, attempt func(context.Context) error) error {
	bounded, cancel := context.WithTimeout(ctx, c.patience)
	defer cancel()
	var last error
	for delay := 10 * time.Millisecond; ; delay = min(2*delay, 500*time.Millisecond) {
		err := attempt(bounded)
		var refusal *kerr.Error
		if err == nil || errors.Is(err, errTopicDeleted) || (errors.As(err, &refusal) && !refusal.Retriable) {
			return err
		}
		if last == nil || bounded.Err() == nil {
			last = err
		}
		if pause.For(bounded, delay) != nil {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			return fmt.Errorf("no progress in %v: %w", c.patience, last)
		}
	}
}

func ask[Q, A any](ctx context.Context, c *cluster, api operator.API[Q, A], question Q) (answer A, err error) {
	err = c.retry(ctx, func(ctx context.Context) error {
		answer, err = api.Ask(ctx, c.client, question)
		return err
	})
	return answer, err
}

// onLeader is retry for a request to a partition's leader.
func (c *cluster) onLeader(ctx context.Context, p operator.Partition, attempt func(context.Context, *kgo.Broker) error) error {
	return c.retry(ctx, func(ctx context.Context) error {
		if c.leaders == nil || c.topic != p.TopicID {
			if err := c.findLeaders(ctx, p.TopicID); err != nil {
				return err
			}
		}
		err := error(kerr.LeaderNotAvailable)
		if leader, led := c.leaders[p.Index]; led {
			err = attempt(ctx, c.client.Broker(int(leader)))
		}
		if err != nil {
			c.leaders = nil
		}
		return err
	})
}

func (c *cluster) findLeaders(ctx context.Context, id [16]byte) error {
	response, err := (&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{TopicID: id}}}).RequestWith(ctx, c.client)
	if err != nil {
		return err
	}
	c.topic, c.leaders = id, map[int32]int32{}
	for _, topic := range response.Topics {
		// A node says so only once the controller has confirmed it.
		if topic.ErrorCode == kerr.UnknownTopicID.Code {
			return errTopicDeleted
		}
		for _, p := range topic.Partitions {
			if p.Leader >= 0 {
				c.leaders[p.Partition] = p.Leader
			}
		}
	}
	return nil
}
