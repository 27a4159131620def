package kafkaconnect

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/quorlog/quorlog/bench/cluster"
)

const (
	orders   = "orders"
	prices   = "prices"
	payments = "payments.replica" // By default MirrorMaker passes over such a name.
	blobs    = "blobs"
	clocks   = "clocks"
	stamped  = "stamped"
	late     = "late"

	orderPartitions   = 6
	paymentPartitions = 2
	largestBlob       = 8 << 20
)

// sourceSettings make Kafka keep ACLs, compact at once, and start its coordinators quickly.
var sourceSettings = []string{
	"authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer", "super.users=User:ANONYMOUS",
	"log.cleaner.backoff.ms=200", "offsets.topic.num.partitions=1", "transaction.state.log.num.partitions=1",
	"group.initial.rebalance.delay.ms=0",
	// These are for going back.
	"auto.create.topics.enable=false", "message.max.bytes=33554432", "log.message.timestamp.after.max.ms=9223372036854775807",
}

// sourceTopics have what real clusters have. Most of these configs would stop or change the copy, or must be copied.
var sourceTopics = []struct {
	name       string
	partitions int
	configs    map[string]string
}{
	{orders, orderPartitions, map[string]string{
		"retention.ms": "2592000000", "retention.bytes": "10000000000",
		"compression.type": "zstd", "unclean.leader.election.enable": "true", "min.insync.replicas": "2",
	}},
	{prices, 2, map[string]string{
		"cleanup.policy": "compact", "segment.ms": "500", "min.cleanable.dirty.ratio": "0.01",
		"delete.retention.ms": "7200000", "min.compaction.lag.ms": "1", "max.compaction.lag.ms": "600000",
	}},
	{payments, paymentPartitions, nil},
	{blobs, 1, map[string]string{"max.message.bytes": "104857600"}},
	{clocks, 1, nil},
	{stamped, 1, map[string]string{"message.timestamp.type": "LogAppendTime"}},
}

// source is the Kafka cluster that is being left, and its producers.
type source struct {
	*cluster.Cluster
	admin                *kadm.Client
	plain, transactional *kgo.Client
	// serial makes each value unique.
	serial int
}

func newProducer(brokers []string, options ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append(options, kgo.SeedBrokers(brokers...), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchMaxBytes(2*largestBlob), kgo.MetadataMinAge(100*time.Millisecond))...)
}

func startSource(ctx context.Context, dir string) (*source, error) {
	// A workspace of its own, since another check may be formatting a Kafka cluster in the run's.
	workspace, err := cluster.NewWorkspace(ctx, dir)
	if err != nil {
		return nil, err
	}
	kafka, err := workspace.StartKafka(ctx, cluster.KafkaOptions{Settings: sourceSettings, Brief: true})
	if err != nil {
		return nil, err
	}
	s := &source{Cluster: kafka}
	if s.plain, err = newProducer(kafka.Brokers); err == nil {
		s.transactional, err = newProducer(kafka.Brokers, kgo.TransactionalID("payments"))
	}
	if err != nil {
		return nil, errors.Join(err, kafka.Close())
	}
	s.admin = kadm.NewClient(s.plain)
	return s, nil
}

func (s *source) close() error {
	s.plain.Close()
	s.transactional.Close()
	return s.Close()
}

// records makes some for each partition of a topic. They are a day old, and have every shape of key and header.
func (s *source) records(topic string, partitions, each int) (made []*kgo.Record) {
	for i := range partitions * each {
		s.serial++
		r := &kgo.Record{Topic: topic, Partition: int32(i % partitions), Value: fmt.Append(nil, s.serial), Timestamp: time.Now().Add(-24*time.Hour - time.Duration(i)*time.Second)}
		switch s.serial % 7 {
		case 0:
		case 1:
			r.Key, r.Headers = []byte{}, []kgo.RecordHeader{{Key: "null"}, {Key: "empty", Value: []byte{}}}
		default:
			r.Key, r.Headers = fmt.Append(nil, "key-", s.serial), []kgo.RecordHeader{{Key: "twice", Value: []byte("é")}, {Key: "twice", Value: []byte{0xff, 0}}}
		}
		made = append(made, r)
	}
	return made
}

// fill gives Kafka a past: topics, records and ACLs.
func (s *source) fill(ctx context.Context) error {
	for _, topic := range sourceTopics {
		if err := s.CreateTopic(ctx, topic.name, topic.partitions, topic.configs); err != nil {
			return err
		}
	}
	blob := &kgo.Record{Topic: blobs, Value: make([]byte, largestBlob)}
	_, _ = rand.Read(blob.Value) // It never fails.
	past := append(s.records(orders, orderPartitions, 2000), blob, &kgo.Record{Topic: clocks, Timestamp: time.Now().AddDate(1, 0, 0)})
	past = append(append(past, s.records(clocks, 1, 10)...), s.records(stamped, 1, 10)...)
	if err := s.plain.ProduceSync(ctx, past...).FirstErr(); err != nil {
		return err
	}
	// These limits would refuse what the topics already hold.
	if err := errors.Join(s.setConfig(ctx, clocks, "message.timestamp.before.max.ms", "60000"), s.setConfig(ctx, stamped, "max.message.bytes", "10")); err != nil {
		return err
	}
	for _, acls := range []*kadm.ACLBuilder{
		kadm.NewACLs().Allow("User:shop").AllowHosts().Topics(orders).Groups("billing").Operations(kadm.OpAll).ResourcePatternType(kadm.ACLPatternLiteral),
		kadm.NewACLs().Deny("User:shop").DenyHosts().Topics("pay").TransactionalIDs("pay").Operations(kadm.OpWrite).ResourcePatternType(kadm.ACLPatternPrefixed),
	} {
		if _, err := s.admin.CreateACLs(ctx, acls); err != nil {
			return err
		}
	}
	return s.trade(ctx)
}

func (s *source) setConfig(ctx context.Context, topic, name, value string) error {
	altered, err := s.admin.AlterTopicConfigs(ctx, []kadm.AlterConfig{{Name: name, Value: &value}}, topic)
	if err != nil {
		return err
	}
	return altered[0].Err
}

// trade writes some orders, prices with tombstones among them, and a committed and an aborted transaction.
func (s *source) trade(ctx context.Context) error {
	quotes := s.records(prices, 2, 10)
	for i, r := range quotes {
		if r.Key, r.Timestamp = fmt.Append(nil, "item-", i), time.Now(); (s.serial+i)%9 == 0 {
			r.Value = nil
		}
	}
	if err := s.plain.ProduceSync(ctx, append(quotes, s.records(orders, orderPartitions, 10)...)...).FirstErr(); err != nil {
		return err
	}
	for _, end := range []kgo.TransactionEndTry{kgo.TryCommit, kgo.TryAbort} {
		if err := s.transactional.BeginTransaction(); err != nil {
			return err
		}
		if err := s.transactional.ProduceSync(ctx, s.records(payments, paymentPartitions, 5)...).FirstErr(); err != nil {
			return err
		}
		if err := s.transactional.EndTransaction(ctx, end); err != nil {
			return err
		}
	}
	return nil
}

// grow makes the changes that a cluster sees during a long move: a new topic, more partitions and another retention.
func (s *source) grow(ctx context.Context) error {
	if err := errors.Join(s.CreateTopic(ctx, late, 2, map[string]string{"compression.type": "gzip", "retention.ms": "-1"}), s.setConfig(ctx, orders, "retention.ms", "-1")); err != nil {
		return err
	}
	added, err := s.admin.UpdatePartitions(ctx, 2, blobs)
	if err := errors.Join(err, added.Error()); err != nil {
		return err
	}
	if err := s.AwaitInSync(ctx, blobs, 2); err != nil {
		return err
	}
	// A new client sees the new partition at once.
	producer, err := newProducer(s.Brokers)
	if err != nil {
		return err
	}
	defer producer.Close()
	return producer.ProduceSync(ctx, append(s.records(late, 2, 10), s.records(blobs, 2, 10)...)...).FirstErr()
}
