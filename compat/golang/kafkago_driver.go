package golang

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/twmb/franz-go/pkg/kgo"
)

type kafkaGoDriver struct {
	brokers []string
	admin   *kafka.Client
}

func newKafkaGoDriver(brokers []string) (driver, error) {
	return kafkaGoDriver{brokers, &kafka.Client{Addr: kafka.TCP(brokers...)}}, nil
}

func (kafkaGoDriver) code(err error) int {
	if code, ok := errors.AsType[kafka.Error](err); ok {
		return int(code)
	}
	return -1
}

func (d kafkaGoDriver) produce(ctx context.Context, topic, codec string, records []*kgo.Record) error {
	// The shared transport would not know of a new topic for some seconds.
	writer := &kafka.Writer{Addr: kafka.TCP(d.brokers...), Topic: topic, Transport: &kafka.Transport{}}
	if err := writer.Compression.UnmarshalText([]byte(codec)); err != nil {
		return err
	}
	var messages []kafka.Message
	for _, r := range records {
		message := kafka.Message{Time: r.Timestamp, Key: r.Key, Value: r.Value}
		for _, header := range r.Headers {
			message.Headers = append(message.Headers, kafka.Header(header))
		}
		messages = append(messages, message)
	}
	return errors.Join(writer.WriteMessages(ctx, messages...), writer.Close())
}

func (kafkaGoDriver) send(string, string) error { return errors.ErrUnsupported }

func (d kafkaGoDriver) consume(ctx context.Context, topic, group string, count int) (records []*kgo.Record, err error) {
	// Close waits for the last fetch, which by default takes ten seconds.
	reader := kafka.NewReader(kafka.ReaderConfig{Brokers: d.brokers, Topic: topic, GroupID: group, MaxWait: time.Second})
	var message kafka.Message
	for len(records) < count {
		if message, err = reader.FetchMessage(ctx); err != nil {
			return nil, errors.Join(err, reader.Close())
		}
		r := &kgo.Record{Timestamp: message.Time, Key: message.Key, Value: message.Value}
		for _, header := range message.Headers {
			r.Headers = append(r.Headers, kgo.RecordHeader(header))
		}
		records = append(records, r)
	}
	return records, errors.Join(reader.CommitMessages(ctx, message), reader.Close())
}

func (d kafkaGoDriver) create(ctx context.Context, topic string, partitions int, key, value string) error {
	response, err := d.admin.CreateTopics(ctx, &kafka.CreateTopicsRequest{Topics: []kafka.TopicConfig{{
		Topic: topic, NumPartitions: partitions, ReplicationFactor: replicas, ConfigEntries: []kafka.ConfigEntry{{ConfigName: key, ConfigValue: value}},
	}}})
	if err != nil {
		return err
	}
	return response.Errors[topic]
}

// metadata has a transport of its own, since one answers from a cache that is seconds old.
func (d kafkaGoDriver) metadata(ctx context.Context, topics ...string) (*kafka.MetadataResponse, error) {
	transport := &kafka.Transport{}
	defer transport.CloseIdleConnections()
	return (&kafka.Client{Addr: d.admin.Addr, Transport: transport}).Metadata(ctx, &kafka.MetadataRequest{Topics: topics})
}

func (d kafkaGoDriver) topics(ctx context.Context) (words []string, _ error) {
	response, err := d.metadata(ctx)
	if err != nil {
		return nil, err
	}
	for _, topic := range response.Topics {
		words = append(words, topic.Name)
	}
	return words, nil
}

func (d kafkaGoDriver) describe(ctx context.Context, topic string) (words []string, _ error) {
	response, err := d.metadata(ctx, topic)
	if err != nil {
		return nil, err
	}
	for _, p := range response.Topics[0].Partitions {
		words = append(words, fmt.Sprintf("%d:%d:%d", p.ID, len(p.Replicas), len(p.Isr)))
	}
	return words, response.Topics[0].Error
}

func (d kafkaGoDriver) config(ctx context.Context, topic, key string) (words []string, _ error) {
	response, err := d.admin.DescribeConfigs(ctx, &kafka.DescribeConfigsRequest{Resources: []kafka.DescribeConfigRequestResource{{
		ResourceType: kafka.ResourceTypeTopic, ResourceName: topic, ConfigNames: []string{key},
	}}})
	if err != nil {
		return nil, err
	}
	for _, entry := range response.Resources[0].ConfigEntries {
		words = append(words, entry.ConfigValue)
	}
	return words, response.Resources[0].Error
}

func (d kafkaGoDriver) alter(ctx context.Context, topic, key, value string) error {
	response, err := d.admin.IncrementalAlterConfigs(ctx, &kafka.IncrementalAlterConfigsRequest{Resources: []kafka.IncrementalAlterConfigsRequestResource{{
		ResourceType: kafka.ResourceTypeTopic, ResourceName: topic,
		Configs: []kafka.IncrementalAlterConfigsRequestConfig{{Name: key, Value: value, ConfigOperation: kafka.ConfigOperationSet}},
	}}})
	if err != nil {
		return err
	}
	return response.Resources[0].Error
}

func (d kafkaGoDriver) grow(ctx context.Context, topic string, partitions int) error {
	response, err := d.admin.CreatePartitions(ctx, &kafka.CreatePartitionsRequest{Topics: []kafka.TopicPartitionsConfig{{Name: topic, Count: int32(partitions)}}})
	if err != nil {
		return err
	}
	return response.Errors[topic]
}

func (d kafkaGoDriver) delete(ctx context.Context, topic string) error {
	response, err := d.admin.DeleteTopics(ctx, &kafka.DeleteTopicsRequest{Topics: []string{topic}})
	if err != nil {
		return err
	}
	return response.Errors[topic]
}

func (d kafkaGoDriver) groups(ctx context.Context) (words []string, _ error) {
	response, err := d.admin.ListGroups(ctx, &kafka.ListGroupsRequest{})
	if err != nil {
		return nil, err
	}
	for _, group := range response.Groups {
		words = append(words, group.GroupID)
	}
	return words, response.Error
}

func (d kafkaGoDriver) group(ctx context.Context, group string) ([]string, error) {
	response, err := d.admin.DescribeGroups(ctx, &kafka.DescribeGroupsRequest{GroupIDs: []string{group}})
	if err != nil {
		return nil, err
	}
	words := []string{strings.ToLower(response.Groups[0].GroupState)}
	for _, member := range response.Groups[0].Members {
		for _, topic := range member.MemberAssignments.Topics {
			for _, partition := range topic.Partitions {
				words = append(words, fmt.Sprintf("%s:%d", member.ClientID, partition))
			}
		}
	}
	return words, response.Groups[0].Error
}

func (d kafkaGoDriver) offsets(ctx context.Context, group string) (words []string, _ error) {
	response, err := d.admin.OffsetFetch(ctx, &kafka.OffsetFetchRequest{GroupID: group})
	if err != nil {
		return nil, err
	}
	for topic, partitions := range response.Topics {
		for _, p := range partitions {
			words = append(words, fmt.Sprintf("%s:%d:%d", topic, p.Partition, p.CommittedOffset))
		}
	}
	return words, response.Error
}

func (d kafkaGoDriver) deleteGroup(ctx context.Context, group string) error {
	response, err := d.admin.DeleteGroups(ctx, &kafka.DeleteGroupsRequest{GroupIDs: []string{group}})
	if err != nil {
		return err
	}
	return response.Errors[group]
}
