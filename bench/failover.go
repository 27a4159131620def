package main

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/quorlog/quorlog/bench/cluster"
	"github.com/quorlog/quorlog/bench/load"
)

const (
	failoverKilled = "killed"
	failoverSilent = "silent"

	// failoverPatience is the least that the client allows. Its wait for a silent broker counts against both systems.
	failoverPatience = 100 * time.Millisecond
)

// failover times the next acknowledgement after a leader fails.
var failover = row{
	name: "failover", sharesClusters: true, spoilsClusters: true,
	systems: []system{
		sharedSystem(ours, (*environment).sharedQuorlog, nil, (*brokers).failover),
		sharedSystem(kafkaShipped, (*environment).sharedKafka, nil, (*brokers).failover),
	},
	cells: []cell{
		{failoverSilent, "ms", target{{{less: true, times: 4}, {less: true, limit: 2500, times: 1}}}},
		{failoverKilled, "ms", target{{{less: true, times: 20}, {less: true, limit: 500, times: 1}}}},
	},
}

func (b *brokers) failover(ctx context.Context, cell string) (s sample, err error) {
	// One partition for each node leaves a choice of victims.
	const partitions = cluster.Size
	err = b.withTopic(ctx, partitions, func(topic string) error {
		partition, leader, err := b.chooseVictim(ctx, topic)
		if err != nil {
			return err
		}
		probe, err := load.NewProbe(b.Brokers, topic, partitions, failoverPatience)
		if err != nil {
			return err
		}
		defer probe.Close()
		for end := time.Now().Add(b.env.leadIn); probe.Records == 0 || time.Now().Before(end); {
			if err := probe.Write(ctx, partition); err != nil {
				return err
			}
		}

		began := time.Now()
		mend := func() error { return b.Resume(leader) }
		if cell == failoverKilled {
			b.Kill(leader)
			mend = func() error { return b.Revive(ctx) }
		} else if err := b.Pause(leader); err != nil {
			return err
		}
		err = probe.Write(ctx, partition)
		s.score = time.Since(began).Seconds() * 1e3
		if err := errors.Join(err, mend()); err != nil {
			return err
		}
		if err := b.AwaitInSync(ctx, topic, partitions); err != nil {
			return err
		}
		return probe.Verify(ctx, b.Brokers, topic)
	})
	return s, err
}

// chooseVictim spares Kafka's active controller: losing it too would slow Kafka, and large clusters keep it apart.
func (b *brokers) chooseVictim(ctx context.Context, topic string) (partition, leader int, err error) {
	leaders, leadersErr := b.Leaders(ctx, topic)
	controller, controllerErr := b.ActiveController(ctx)
	if err := errors.Join(leadersErr, controllerErr); err != nil {
		return 0, 0, err
	}
	if partition = slices.IndexFunc(leaders, func(node int) bool { return node != controller }); partition < 0 {
		return 0, 0, errors.New("the active controller leads every partition")
	}
	return partition, leaders[partition], nil
}
