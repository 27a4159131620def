package main

import (
	"context"

	"github.com/quorlog/quorlog/bench/cluster"
	"github.com/quorlog/quorlog/bench/load"
)

// nats shows NATS JetStream for reference, with a stream for a partition.
var nats = row{
	name:  "nats",
	cells: []cell{{name: "1KiB/1p/1c", unit: "records/s"}},
	systems: []system{
		freshSystem(ours, (*environment).startQuorlog, nil, (*brokers).produce),
		freshSystem("nats", (*environment).startNATS, nil, (*brokers).publish),
	},
}

// natsWindowBytes is about what its client allows by default. NATS is slower with a larger one.
const natsWindowBytes = 4 * mebibyte

func (env *environment) startNATS(ctx context.Context) (*cluster.Cluster, error) {
	return env.workspace.StartNATS(ctx)
}

func (b *brokers) publish(ctx context.Context, cell string) (sample, error) {
	spec := b.env.produceSpec(cell)
	spec.WindowBytes = min(spec.WindowBytes, natsWindowBytes)
	streams, err := load.CreateStreams(ctx, b.Brokers, spec.Partitions)
	if err != nil {
		return sample{}, err
	}
	defer streams.Close()
	l, err := b.account(ctx, cell, spec, func(watch func(context.Context) error) (*load.Result, error) {
		return streams.Publish(ctx, spec, watch)
	})
	if err != nil {
		return sample{}, err
	}
	return l.sample(), streams.Verify(ctx, l.Result)
}
