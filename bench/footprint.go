package main

import (
	"context"
	"time"

	"github.com/quorlog/quorlog/bench/cluster"
	"github.com/quorlog/quorlog/bench/load"
)

// footprint starts a new cluster for each turn, times its first acknowledgement, and weighs it under load.
var footprint = row{
	name:  "footprint",
	cells: []cell{{"1KiB/16p/32c", "MiB resident", target{{{less: true, times: 8}, {figure: "first_ack_s", less: true, times: 20}}}}},
	systems: []system{
		freshSystem(ours, (*environment).startQuorlog, nil, (*brokers).footprint),
		freshSystem(kafka, (*environment).startKafkaWithShippedHeap, syncedTopics, (*brokers).footprint),
	},
}

// The larger heap of the other rows would count against Kafka here.
func (env *environment) startKafkaWithShippedHeap(ctx context.Context) (*cluster.Cluster, error) {
	return env.workspace.StartKafka(ctx, cluster.KafkaOptions{Settings: env.kafkaSettings, ShippedHeap: true})
}

func (b *brokers) footprint(ctx context.Context, cell string) (sample, error) {
	var firstAck time.Duration
	err := b.withTopic(ctx, 1, func(topic string) error {
		// A cold JVM is slow to answer, and giving up on it would only make it slower.
		probe, err := load.NewProbe(b.Brokers, topic, 1, 10*time.Second)
		if err != nil {
			return err
		}
		defer probe.Close()
		if err := probe.Write(ctx, 0); err != nil {
			return err
		}
		firstAck = time.Since(b.Launched)
		return probe.Verify(ctx, b.Brokers, topic)
	})
	if err != nil {
		return sample{}, err
	}
	empty, err := b.Usage()
	if err != nil {
		return sample{}, err
	}
	l, err := b.load(ctx, cell, b.env.produceSpec(cell), nil)
	if err != nil {
		return sample{}, err
	}
	return sample{score: *summary(l.costs).find("resident_mib"), figures: []figure{
		{"first_ack_s", firstAck.Seconds()},
		{"unloaded_mib", float64(empty.ResidentBytes) / mebibyte},
		{"records_per_s", l.PerSecond},
	}}, nil
}
