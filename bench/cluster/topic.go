package cluster

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/bench/connect"
)

const topicTimeout = time.Minute

// CreateTopic creates a topic with a replica on every node, and waits until it is in sync.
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
		err = c.AwaitInSync(ctx, topic, partitions)
	}
	if err != nil {
		return fmt.Errorf("create topic %s: %w", topic, err)
	}
	return nil
}

// AwaitInSync returns once every node says that each partition has a leader and all its replicas are in sync.
func (c *Cluster) AwaitInSync(ctx context.Context, topic string, partitions int) error {
	return c.await(ctx, topicTimeout, func(ctx context.Context) error {
		return c.askEachNode(ctx, topic, func(metadata *kmsg.MetadataResponse) error { return inSync(metadata, partitions) })
	})
}

// Leaders returns the node that leads each partition of a topic.
func (c *Cluster) Leaders(ctx context.Context, topic string) (leaders []int, err error) {
	err = c.administer(func(admin *kadm.Client) error {
		topics, err := admin.ListTopics(ctx, topic)
		for _, partition := range topics[topic].Partitions.Sorted() {
			leaders = append(leaders, int(partition.Leader)-1)
		}
		if err == nil && (len(leaders) == 0 || slices.Min(leaders) < 0) {
			err = fmt.Errorf("topic %s lacks a leader", topic)
		}
		return err
	})
	return leaders, err
}

// ActiveController returns the node whose controller elects Kafka's leaders, or -1 for Quorlog, whose partitions elect their own.
func (c *Cluster) ActiveController(ctx context.Context) (int, error) {
	if c.Name != "kafka" {
		return -1, nil
	}
	client, err := c.newClient()
	if err != nil {
		return 0, err
	}
	defer client.Close()
	request := kmsg.NewPtrDescribeQuorumRequest()
	request.Topics = []kmsg.DescribeQuorumRequestTopic{{Topic: "__cluster_metadata", Partitions: []kmsg.DescribeQuorumRequestTopicPartition{{}}}}
	quorum, err := request.RequestWith(ctx, client.SeedBrokers()[0])
	if err != nil {
		return 0, err
	}
	if len(quorum.Topics) == 0 || len(quorum.Topics[0].Partitions) == 0 {
		return 0, fmt.Errorf("describe the controllers: %w", kerr.ErrorForCode(quorum.ErrorCode))
	}
	log := quorum.Topics[0].Partitions[0]
	return int(log.LeaderID) - 1, kerr.ErrorForCode(log.ErrorCode)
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

// newClient makes a client that retries promptly, since some of the waits for a cluster are measured.
func (c *Cluster) newClient() (*kgo.Client, error) {
	return connect.Kafka(kgo.SeedBrokers(c.Brokers...),
		kgo.RetryBackoffFn(func(tries int) time.Duration { return time.Duration(tries) * 10 * time.Millisecond }))
}

func (c *Cluster) administer(do func(*kadm.Client) error) error {
	client, err := c.newClient()
	if err != nil {
		return err
	}
	admin := kadm.NewClient(client)
	defer admin.Close()
	admin.SetTimeoutMillis(int32(topicTimeout.Milliseconds()))
	return do(admin)
}

// askEachNode checks every node's own metadata: of one topic, or of none if topic is empty.
func (c *Cluster) askEachNode(ctx context.Context, topic string, check func(*kmsg.MetadataResponse) error) error {
	client, err := c.newClient()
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
