package kafka_test

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestCommittedConsumerIsOvertakenByCompaction(t *testing.T) {
	const transactions, keys = 30, 4
	c, ctx := startCluster(t, 1), bounded(t)
	w := c.dial(1)
	topic := w.createTopic(1)
	producer, want := c.client(kgo.TransactionalID(transactionalID), kgo.DefaultProduceTopic(topic.Name)), map[string]string{}
	for i := range transactions {
		commit := i%3 == 0 // so the last two abort
		wantEqual(t, "begin", producer.BeginTransaction(), nil)
		for _, key := range []string{fmt.Sprint(i % keys), fmt.Sprint("only-", i)} {
			wantEqual(t, "write", producer.ProduceSync(ctx, kgo.KeyStringRecord(key, fmt.Sprint(commit, i))).FirstErr(), nil)
			if commit {
				want[key] = fmt.Sprint(commit, i)
			}
		}
		wantEqual(t, "end", producer.EndTransaction(ctx, kgo.TransactionEndTry(commit)), nil)
	}

	// Each fetch is one batch, and the last marker shows that a consumer has reached the end.
	consume := func(meanwhile func()) {
		consumer := c.client(kgo.ConsumeTopics(topic.Name), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(), kgo.FetchMaxPartitionBytes(1))
		got := map[string]string{}
		for last := int64(-1); last < 3*transactions-1; {
			fetches := consumer.PollFetches(ctx)
			wantEqual(t, "Fetch", fetches.Err(), nil)
			for r := range fetches.RecordsAll() {
				if last = r.Offset; !r.Attrs.IsControl() {
					got[string(r.Key)] = string(r.Value)
				} else if last == 2 { // It is fetching the first batch of an aborted transaction.
					meanwhile()
				}
			}
		}
		wantEqual(t, "the table", fmt.Sprint(got), fmt.Sprint(want))
	}
	consume(func() {
		before := len(w.fetch(fetchRequest(12, topic, 0, 0)).RecordBatches)
		_, err := kadm.NewClient(producer).AlterTopicConfigs(ctx, []kadm.AlterConfig{
			{Name: "cleanup.policy", Value: new("compact")}, {Name: "segment.ms", Value: new("1")},
		}, topic.Name)
		wantEqual(t, "AlterConfigs", err, nil)
		eventually(t, "the compaction", func() bool { return len(w.fetch(fetchRequest(12, topic, 0, 0)).RecordBatches) < before/3 })
	})
	consume(func() { t.Error("a compacted marker was read") })
}
