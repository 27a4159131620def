package main

import (
	"context"
	"errors"
	"time"

	"github.com/quorlog/quorlog/bench/cluster"
	"github.com/quorlog/quorlog/bench/load"
)

const idlePartitions = 10_000

// idle measures the busiest and the largest node while many partitions, each with a record, have nothing to do.
var idle = row{
	name: "idle",
	cells: []cell{{"10000p", "% of a core", target{{
		{less: true, limit: 2, times: 1},
		{figure: "node_mib", less: true, limit: 250, times: 1},
		{figure: "create_s", less: true, limit: 20, times: 1},
		{figure: "restart_s", less: true, limit: 5, times: 1},
	}}}},
	systems: []system{freshSystem(ours, (*environment).startQuorlog, nil, func(b *brokers, ctx context.Context, cell string) (sample, error) {
		return b.idle(ctx, cell, idlePartitions)
	})},
}

func (b *brokers) idle(ctx context.Context, cell string, partitions int) (sample, error) {
	began := time.Now()
	topic, err := b.createTopic(ctx, partitions, nil)
	if err != nil {
		return sample{}, err
	}
	created := time.Since(began)
	// A load writes one record to each partition before it begins.
	written, err := load.Produce(ctx, b.Brokers, topic, b.env.untilWritten(1, partitions), nil)
	if err != nil {
		return sample{}, err
	}
	if err := errors.Join(cluster.Sleep(ctx, b.env.leadIn), b.Settle(ctx, idleCoresWithTopic)); err != nil {
		return sample{}, err
	}

	began = time.Now()
	before, beforeErr := b.NodeUsage()
	waitErr := b.profileFor(ctx, cell, b.env.turn)
	after, afterErr := b.NodeUsage()
	if err := errors.Join(beforeErr, waitErr, afterErr); err != nil {
		return sample{}, err
	}
	var cores, residentBytes float64
	for i := range after {
		cores = max(cores, (after[i].CPU-before[i].CPU).Seconds()/time.Since(began).Seconds())
		residentBytes = max(residentBytes, float64(after[i].ResidentBytes))
	}

	restarted, err := b.restart(ctx, topic, partitions)
	if err != nil {
		return sample{}, err
	}
	return sample{score: 100 * cores, figures: []figure{
		{"node_mib", residentBytes / mebibyte}, {"create_s", created.Seconds()}, {"restart_s", restarted.Seconds()},
	}}, written.Verify(ctx, b.Brokers, topic)
}

// restart kills every node, and times their return until all of a topic's replicas are in sync.
func (b *brokers) restart(ctx context.Context, topic string, partitions int) (time.Duration, error) {
	for i := range cluster.Size {
		b.Kill(i)
	}
	began := time.Now()
	if err := b.Revive(ctx); err != nil {
		return 0, err
	}
	err := b.AwaitInSync(ctx, topic, partitions)
	return time.Since(began), err
}
