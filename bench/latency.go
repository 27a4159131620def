package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"

	"github.com/quorlog/quorlog/bench/load"
)

const (
	latencySynced  = "1KiB/16p/synced"
	latencyShipped = "1KiB/16p/shipped"
)

var latencyTopics = map[string]map[string]string{latencySynced: syncedTopics, latencyShipped: nil}

// kafkaLatency times records from when they fall due to a consumer, at half the peak of the cell's Kafka.
var kafkaLatency = row{
	name: "kafka-latency", sharesClusters: true, systems: sharedSystems((*brokers).latency),
	cells: []cell{
		{latencySynced, "ms at p99", target{{{less: true, times: 4}}}},
		{latencyShipped, "ms at p99", target{{{less: true, times: 1}}}},
	},
}

func (env *environment) tailedSpec() load.Spec {
	spec := env.spec(1<<10, 16, 1)
	spec.Tail = true
	return spec
}

func (b *brokers) latency(ctx context.Context, cell string) (s sample, err error) {
	if b.Name == kafka {
		b.topicConfigs = latencyTopics[cell]
	}
	spec := b.env.tailedSpec()
	spec.Linger = 0
	if spec.Rate, err = b.env.latencyRate(ctx, cell); err != nil {
		return sample{}, err
	}
	l, err := b.load(ctx, cell, spec, nil)
	if err != nil {
		return sample{}, err
	}
	if len(l.TailLatencies) == 0 {
		return sample{}, errors.New("no record fell due in the measured time")
	}
	slices.Sort(l.Latencies)
	slices.Sort(l.TailLatencies)
	figures := []figure{{"records_per_s", spec.Rate}, {"ack_p99_ms", quantileMillis(l.Latencies, 990)}}
	return sample{score: quantileMillis(l.TailLatencies, 990), latencies: l.TailLatencies, figures: append(figures, l.costs...)}, nil
}

// latencyRate measures Kafka's peak at the same work, consumer included, once for each cell.
func (env *environment) latencyRate(ctx context.Context, cell string) (float64, error) {
	if env.rate > 0 {
		return env.rate, nil
	}
	if env.kafkaPeaks[cell] == 0 {
		shared, err := env.sharedKafka(ctx)
		if err != nil {
			return 0, err
		}
		t := tenant{brokers: brokers{Cluster: shared.Cluster, env: env, topicConfigs: latencyTopics[cell]}, shared: shared, measure: (*brokers).tail}
		peak, err := t.turn(ctx, cell)
		if err != nil {
			return 0, fmt.Errorf("find Kafka's peak: %w", err)
		}
		env.kafkaPeaks[cell] = peak.score * 1e6 / float64(env.tailedSpec().RecordBytes)
		log.Printf("%s: Kafka's peak is %.0f records/s", cell, env.kafkaPeaks[cell])
	}
	return env.kafkaPeaks[cell] / 2, nil
}
