package broker_test

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/quorlog/quorlog/broker"
)

func ExampleStart() {
	cluster, err := broker.Start(broker.ClusterConfig{Nodes: 3, Topics: []broker.Topic{{Name: "orders"}}})
	if err != nil {
		panic(err)
	}
	defer cluster.Close()

	client, err := kgo.NewClient(kgo.SeedBrokers(cluster.Addrs()...))
	if err != nil {
		panic(err)
	}
	defer client.Close()

	// Two of three nodes are a majority.
	if err := cluster.Stop(1); err != nil {
		panic(err)
	}
	record, err := client.ProduceSync(context.Background(), &kgo.Record{Topic: "orders", Value: []byte("tea")}).First()
	fmt.Println(record.Offset, err)
	// Output: 0 <nil>
}
