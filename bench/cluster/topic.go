package cluster

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const topicTimeout = time.Minute

// CreateTopic creates a topic with a replica on every node.
// It returns once every node says that each partition has a leader and all its replicas are in sync.
func (c *Cluster) CreateTopic(ctx context.Context, topic string, partitions int, configs map[string]string) error {
	values := map[string]*string{}
	for key, value := range configs {
		values[key] = &value
	}
	err := c.administer(func(admin *kadm.Client) error {
		_, err := admin.CreateTopic(ctx, int32(partitions), Size, values, topic)
		return err
	})
	if err == nil {
		err = c.await(ctx, topicTimeout, func(ctx context.Context) error {
			return c.askEachNode(ctx, topic, func(metadata *kmsg.MetadataResponse) error { return inSync(metadata, partitions) })
		})
	}
	if err != nil {
		return fmt.Errorf("create topic %s: %w", topic, err)
	}
	return nil
}

// DeleteTopic deletes a topic. The nodes remove its files later: see Settle.
func (c *Cluster) DeleteTopic(ctx context.Context, topic string) error {
	return c.administer(func(admin *kadm.Client) error {
		if _, err := admin.DeleteTopic(ctx, topic); err != nil {
			return fmt.Errorf("delete topic %s: %w", topic, err)
		}
		return nil
	})
}

func (c *Cluster) administer(do func(*kadm.Client) error) error {
	admin, err := kadm.NewOptClient(kgo.SeedBrokers(c.Brokers...))
	if err != nil {
		return err
	}
	defer admin.Close()
	admin.SetTimeoutMillis(int32(topicTimeout.Milliseconds()))
	return do(admin)
}

// askEachNode checks every node's own metadata: of one topic, or of none if topic is empty.
func (c *Cluster) askEachNode(ctx context.Context, topic string, check func(*kmsg.MetadataResponse) error) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(c.Brokers...))
	if err != nil {
		return err
	}
	defer client.Close()
	for i, broker := range client.SeedBrokers() {
		request := kmsg.NewPtrMetadataRequest()
		request.Topics = []kmsg.MetadataRequestTopic{}
		if topic != "" {
			request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &topic})
		}
		metadata, err := request.RequestWith(ctx, broker)
		if err == nil {
			err = check(metadata)
		}
		if err != nil {
			return fmt.Errorf("node %d: %w", i+1, err)
		}
	}
	return nil
}

func inSync(metadata *kmsg.MetadataResponse, partitions int) error {
	whole := 0
	for _, topic := range metadata.Topics {
		if err := kerr.ErrorForCode(topic.ErrorCode); err != nil {
			return err
		}
		for _, partition := range topic.Partitions {
			if partition.ErrorCode == 0 && partition.Leader >= 0 && len(partition.ISR) == Size {
				whole++
			}
		}
	}
	if whole != partitions {
		return fmt.Errorf("%d of %d partitions have a leader and %d replicas in sync", whole, partitions, Size)
	}
	return nil
}
