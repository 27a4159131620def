package golden

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/quorlog/quorlog/broker"
	"github.com/quorlog/quorlog/internal/backup"
	"github.com/quorlog/quorlog/internal/batch/batchtest"
	"github.com/quorlog/quorlog/internal/operator"
)

const (
	adminPassword = "golden"
	// recordTime is every record's, in Unix milliseconds.
	recordTime = 1_700_000_000_000
)

// A client speaks to one node, and fails its test at any error.
type client struct {
	*kgo.Client
	t       *testing.T
	ctx     context.Context
	admin   *kadm.Client
	options []kgo.Opt
}

func newClient(t *testing.T, options ...kgo.Opt) *client {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	c := &client{t: t, ctx: ctx, options: append(options, operator.Versions(), kgo.ClientID("golden"))}
	c.Client = c.with()
	c.admin = kadm.NewClient(c.Client)
	return c
}

// openBroker starts node 1 alone, on new ports.
func openBroker(t *testing.T, config broker.Config) (*broker.Broker, *client) {
	b := must(broker.Open(config))(t)
	t.Cleanup(func() { check(t, b.Close()) })
	options := []kgo.Opt{kgo.SeedBrokers(b.Addr())}
	if config.Security == broker.SecuritySASL {
		options = append(options, kgo.SASL(scram.Auth{User: broker.DefaultAdmin, Pass: adminPassword}.AsSha256Mechanism()))
	}
	c := newClient(t, options...)
	check(t, b.Ready(c.ctx))
	return b, c
}

func (c *client) connect(more ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append(c.options[:len(c.options):len(c.options)], more...)...)
}

func (c *client) with(more ...kgo.Opt) *kgo.Client {
	other := must(c.connect(more...))(c.t)
	c.t.Cleanup(other.Close)
	return other
}

func (c *client) backupOptions() backup.Options {
	return backup.Options{
		Connect: func() (*kgo.Client, error) { return c.connect() }, Patience: patience, Progress: func(string, int64) {}, Note: c.t.Logf,
	}
}

func ask[Response kmsg.Response](c *client, request kmsg.Request) Response {
	c.t.Helper()
	return must(c.Request(c.ctx, request))(c.t).(Response)
}

func (c *client) succeed(code int16) {
	c.t.Helper()
	check(c.t, kerr.ErrorForCode(code))
}

func (c *client) topic(name string) kadm.TopicDetail {
	c.t.Helper()
	detail := must(c.admin.ListTopics(kadm.WithAuthorizedOps(c.ctx), name))(c.t)[name] // which no cache answers
	check(c.t, detail.Err)
	return detail
}

// A producer sends batches of one record to a topic's first partition.
type producer struct {
	transactionalID *string
	id              int64
	epoch           int16
}

var anonymous = producer{id: -1, epoch: -1}

func (c *client) newProducer(transactionalID *string, timeoutMillis int32) producer {
	given := ask[*kmsg.InitProducerIDResponse](c, &kmsg.InitProducerIDRequest{
		TransactionalID: transactionalID, TransactionTimeoutMillis: timeoutMillis, ProducerID: -1, ProducerEpoch: -1,
	})
	c.succeed(given.ErrorCode)
	return producer{transactionalID, given.ProducerID, given.ProducerEpoch}
}

// send returns the record's offset.
func (c *client) send(p producer, sequence int32, topic, value string) int64 {
	c.t.Helper()
	var fields kmsg.RecordBatch
	check(c.t, fields.ReadFrom(batchtest.New(p.id, p.epoch, sequence, recordTime, []byte(value))))
	if p.transactionalID != nil {
		fields.Attributes = batchtest.Transactional
	}
	detail := c.topic(topic)
	request := &kmsg.ProduceRequest{TransactionID: p.transactionalID, Acks: -1, TimeoutMillis: 30_000, Topics: []kmsg.ProduceRequestTopic{{
		Topic: topic, TopicID: detail.ID, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: batchtest.Encode(fields)}},
	}}}
	try := func() kmsg.ProduceResponseTopicPartition {
		return must(request.RequestWith(c.ctx, c.Broker(int(detail.Partitions[0].Leader))))(c.t).Topics[0].Partitions[0]
	}
	outcome := try()
	if sequence > 0 && outcome.ErrorCode == kerr.NotEnoughReplicas.Code { // A forgotten producer is asked for its batch again.
		outcome = try()
	}
	c.succeed(outcome.ErrorCode)
	return outcome.BaseOffset
}

// end gives the producer its next epoch.
func (c *client) end(p *producer, commit bool) {
	c.t.Helper()
	ended := ask[*kmsg.EndTxnResponse](c, &kmsg.EndTxnRequest{TransactionalID: *p.transactionalID, ProducerID: p.id, ProducerEpoch: p.epoch, Commit: commit})
	c.succeed(ended.ErrorCode)
	p.id, p.epoch = ended.ProducerID, ended.ProducerEpoch
}

func (c *client) producers(topic string) kadm.DescribedProducers {
	described := must(c.admin.DescribeProducers(c.ctx, kadm.TopicsSet{topic: {0: {}}}))(c.t)[topic].Partitions[0]
	check(c.t, described.Err)
	return described.ActiveProducers
}

// read returns the committed records of each topic's first partition, which must have had one.
func (c *client) read(topics ...string) map[string][]*kgo.Record {
	c.t.Helper()
	ends := must(c.admin.ListEndOffsets(c.ctx, topics...))(c.t)
	check(c.t, ends.Error())
	from, records := map[string]map[int32]kgo.Offset{}, map[string][]*kgo.Record{}
	for _, topic := range topics {
		from[topic] = map[int32]kgo.Offset{0: kgo.NewOffset().AtStart()}
	}
	consumer := must(c.connect(kgo.ConsumePartitions(from), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords()))(c.t)
	defer consumer.Close()
	for left := len(topics); left > 0; {
		fetches := consumer.PollFetches(c.ctx)
		check(c.t, fetches.Err())
		for r := range fetches.RecordsAll() {
			if !r.Attrs.IsControl() {
				records[r.Topic] = append(records[r.Topic], r)
			}
			if r.Offset == ends[r.Topic][0].Offset-1 {
				left--
			}
		}
	}
	return records
}

// spell gives records as "OFFSET KEY=VALUE", where a value that repeats one byte is "BYTE*LENGTH".
func spell(records []*kgo.Record) string {
	var all []string
	for _, r := range records {
		value := string(r.Value)
		if r.Value == nil {
			value = "null"
		} else if len(value) > 1 && strings.Trim(value, value[:1]) == "" {
			value = fmt.Sprintf("%c*%d", value[0], len(value))
		}
		all = append(all, fmt.Sprintf("%d %s=%s", r.Offset, r.Key, value))
	}
	return strings.Join(all, ", ")
}

func (c *client) testify() operator.Testimony {
	return must(operator.Testify.Ask(c.ctx, c.Broker(1), operator.Inquiry{Events: true, Marks: true, Replicas: true}))(c.t)
}
