package golang

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kgo"
)

type saramaDriver struct {
	brokers []string
	admin   sarama.ClusterAdmin
	sender  sarama.SyncProducer
}

func newSaramaDriver(brokers []string) (driver, error) {
	admin, err := sarama.NewClusterAdmin(brokers, sarama.NewConfig())
	config := sarama.NewConfig()
	config.Producer.Idempotent, config.Producer.RequiredAcks, config.Net.MaxOpenRequests = true, sarama.WaitForAll, 1
	config.Producer.Return.Successes = true
	sender, senderErr := sarama.NewSyncProducer(brokers, config)
	return saramaDriver{brokers, admin, sender}, errors.Join(err, senderErr)
}

func (saramaDriver) code(err error) int {
	if code, ok := errors.AsType[sarama.KError](err); ok {
		return int(code)
	}
	return -1
}

func saramaError(code sarama.KError) error {
	if errors.Is(code, sarama.ErrNoError) {
		return nil
	}
	return code
}

func (d saramaDriver) produce(_ context.Context, topic, codec string, records []*kgo.Record) error {
	config := sarama.NewConfig()
	config.Producer.Return.Successes = true // A SyncProducer needs it.
	if err := config.Producer.Compression.UnmarshalText([]byte(codec)); err != nil {
		return err
	}
	producer, err := sarama.NewSyncProducer(d.brokers, config)
	if err != nil {
		return err
	}
	var messages []*sarama.ProducerMessage
	for _, r := range records {
		message := &sarama.ProducerMessage{Topic: topic, Timestamp: r.Timestamp, Key: sarama.ByteEncoder(r.Key), Value: sarama.ByteEncoder(r.Value)}
		for _, header := range r.Headers {
			message.Headers = append(message.Headers, sarama.RecordHeader{Key: []byte(header.Key), Value: header.Value})
		}
		messages = append(messages, message)
	}
	return errors.Join(producer.SendMessages(messages), producer.Close())
}

func (d saramaDriver) send(topic, value string) error {
	_, _, err := d.sender.SendMessage(&sarama.ProducerMessage{Topic: topic, Value: sarama.StringEncoder(value)})
	return err
}

func (d saramaDriver) consume(ctx context.Context, topic, group string, count int) ([]*kgo.Record, error) {
	config := sarama.NewConfig()
	config.Consumer.Offsets.Initial = sarama.OffsetOldest
	consumer, err := sarama.NewConsumerGroup(d.brokers, group, config)
	if err != nil {
		return nil, err
	}
	collector := &saramaCollector{count: count}
	err = errors.Join(consumer.Consume(ctx, []string{topic}, collector), consumer.Close())
	return collector.records, err
}

// saramaCollector ends its session once it has so many records, of one partition.
type saramaCollector struct {
	count   int
	records []*kgo.Record
}

func (*saramaCollector) Setup(sarama.ConsumerGroupSession) error   { return nil }
func (*saramaCollector) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (c *saramaCollector) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for message := range claim.Messages() {
		r := &kgo.Record{Timestamp: message.Timestamp, Key: message.Key, Value: message.Value}
		for _, header := range message.Headers {
			r.Headers = append(r.Headers, kgo.RecordHeader{Key: string(header.Key), Value: header.Value})
		}
		session.MarkMessage(message, "")
		if c.records = append(c.records, r); len(c.records) == c.count {
			break
		}
	}
	return nil
}

func (d saramaDriver) create(_ context.Context, topic string, partitions int, key, value string) error {
	detail := sarama.TopicDetail{NumPartitions: int32(partitions), ReplicationFactor: replicas, ConfigEntries: map[string]*string{key: &value}}
	return d.admin.CreateTopic(topic, &detail, false)
}

func (d saramaDriver) topics(context.Context) ([]string, error) {
	topics, err := d.admin.ListTopics()
	return slices.Collect(maps.Keys(topics)), err
}

func (d saramaDriver) describe(_ context.Context, topic string) (words []string, _ error) {
	topics, err := d.admin.DescribeTopics([]string{topic})
	if err != nil {
		return nil, err
	}
	for _, p := range topics[0].Partitions {
		words = append(words, fmt.Sprintf("%d:%d:%d", p.ID, len(p.Replicas), len(p.Isr)))
	}
	return words, saramaError(topics[0].Err)
}

func (d saramaDriver) config(_ context.Context, topic, key string) (words []string, _ error) {
	resource := sarama.ConfigResource{Type: sarama.TopicResource, Name: topic, ConfigNames: []string{key}}
	results, err := d.admin.DescribeConfigs([]*sarama.ConfigResource{&resource}, sarama.DescribeConfigsOptions{})
	if err != nil {
		return nil, err
	}
	for _, entry := range results[0].Configs {
		words = append(words, entry.Value)
	}
	return words, saramaError(results[0].ErrorCode)
}

func (d saramaDriver) alter(_ context.Context, topic, key, value string) error {
	entries := map[string]sarama.IncrementalAlterConfigsEntry{key: {Operation: sarama.IncrementalAlterConfigsOperationSet, Value: &value}}
	return d.admin.IncrementalAlterConfig(sarama.TopicResource, topic, entries, false)
}

func (d saramaDriver) grow(_ context.Context, topic string, partitions int) error {
	return d.admin.CreatePartitions(topic, int32(partitions), nil, false)
}

func (d saramaDriver) delete(_ context.Context, topic string) error {
	return d.admin.DeleteTopic(topic)
}

func (d saramaDriver) groups(context.Context) ([]string, error) {
	groups, err := d.admin.ListConsumerGroups()
	return slices.Collect(maps.Keys(groups)), err
}

func (d saramaDriver) group(_ context.Context, group string) ([]string, error) {
	groups, err := d.admin.DescribeConsumerGroups([]string{group})
	if err != nil {
		return nil, err
	}
	words := []string{strings.ToLower(groups[0].State)}
	for _, member := range groups[0].Members {
		assignment, err := member.GetMemberAssignment()
		if err != nil || assignment == nil {
			return words, err
		}
		for _, partitions := range assignment.Topics {
			for _, partition := range partitions {
				words = append(words, fmt.Sprintf("%s:%d", member.ClientId, partition))
			}
		}
	}
	return words, saramaError(groups[0].Err)
}

func (d saramaDriver) offsets(_ context.Context, group string) (words []string, _ error) {
	response, err := d.admin.ListConsumerGroupOffsets(group, nil)
	if err != nil {
		return nil, err
	}
	for topic, partitions := range response.Blocks {
		for partition, block := range partitions {
			words = append(words, fmt.Sprintf("%s:%d:%d", topic, partition, block.Offset))
		}
	}
	return words, saramaError(response.Err)
}

func (d saramaDriver) deleteGroup(_ context.Context, group string) error {
	return d.admin.DeleteConsumerGroup(group)
}
