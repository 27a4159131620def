package webtest

import (
	"context"
	"fmt"
	"math"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/quorlog/quorlog/broker"
	"github.com/quorlog/quorlog/internal/secure/securetest"
)

const patience = 45 * time.Second

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// eventually waits until check has no complaint.
func eventually(t *testing.T, check func() error) {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(100 * time.Millisecond) {
		if err := check(); err == nil {
			return
		} else if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

// A shop is three nodes on disk, with orders being written and the group billing reading them.
type shop struct {
	*broker.Cluster
	t     *testing.T
	certs string
}

func openShop(t *testing.T, config broker.ClusterConfig) shop {
	config.Nodes, config.Dir, config.Racks = 3, t.TempDir(), []string{"east", "west", "north"}
	config.HTTP = []string{"127.0.0.1:0", "127.0.0.1:0", "127.0.0.1:0"}
	config.Topics = append(config.Topics, broker.Topic{Name: "orders", Partitions: 6, Configs: map[string]string{"retention.ms": "86400000"}})
	cluster, err := broker.Start(config)
	must(t, err)
	t.Cleanup(func() { must(t, cluster.Close()) })
	s := shop{cluster, t, config.Certs}
	producer := s.connect()
	consumer := s.connect(kgo.ConsumerGroup("billing"), kgo.ConsumeTopics("orders"), kgo.ClientID("invoicer"), kgo.AutoCommitInterval(time.Second))
	var trading sync.WaitGroup
	t.Cleanup(trading.Wait)
	trading.Go(func() { order(t.Context(), producer) })
	trading.Go(func() {
		for t.Context().Err() == nil {
			consumer.PollFetches(t.Context())
		}
	})
	return s
}

func (s shop) connect(options ...kgo.Opt) *kgo.Client {
	if s.certs != "" {
		options = append(options, kgo.DialTLSConfig(securetest.Client(s.t, s.certs, "admin")))
	}
	client, err := kgo.NewClient(append(options, kgo.WithContext(s.t.Context()), kgo.SeedBrokers(s.Addrs()...), kgo.MetadataMinAge(100*time.Millisecond))...)
	must(s.t, err)
	s.t.Cleanup(client.Close)
	return client
}

// order writes about a thousand records a second, in slow waves.
func order(ctx context.Context, client *kgo.Client) {
	for tick, id := 0.0, 0; ctx.Err() == nil; tick++ {
		for range int(50 + 20*math.Sin(tick/60) + 8*math.Sin(tick/17)) {
			id++
			client.Produce(ctx, &kgo.Record{
				Topic: "orders", Key: fmt.Append(nil, "customer-", id%997), Headers: []kgo.RecordHeader{{Key: "source", Value: []byte("till")}},
				Value: fmt.Appendf(nil, `{"order":%d,"item":"tea","quantity":%d}`, id, 1+id%5),
			}, nil)
		}
		time.Sleep(50 * time.Millisecond)
	}
}
