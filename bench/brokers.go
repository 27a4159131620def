package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/quorlog/quorlog/bench/cluster"
)

// The names of Apache Kafka as a system. Where a row has only the first, its cells say whether Kafka syncs.
const (
	kafka        = "kafka"
	kafkaShipped = "kafka-shipped"
)

// syncedTopics makes Kafka as durable as Quorlog.
var syncedTopics = map[string]string{"flush.messages": "1", "min.insync.replicas": "2"}

// What an idle cluster may use. Kafka's followers never stop polling a topic's partitions.
const (
	idleCoresWithoutTopic = 0.1
	idleCoresWithTopic    = 0.4
)

// brokers is a cluster as a row sees it.
type brokers struct {
	*cluster.Cluster
	env          *environment
	topicConfigs map[string]string
	// backlog is a topic that outlasts the turn, and is deleted with the row.
	backlog *backlog
}

// A measurement takes one turn at a cell. It deletes the topics that it makes.
type measurement func(b *brokers, ctx context.Context, cell string) (sample, error)

func (env *environment) newName() string {
	env.names++
	return fmt.Sprint("bench-", env.names)
}

func (b *brokers) createTopic(ctx context.Context, partitions int, configs map[string]string) (string, error) {
	topic := b.env.newName()
	return topic, b.CreateTopic(ctx, topic, partitions, configs)
}

func (b *brokers) withTopic(ctx context.Context, partitions int, use func(topic string) error) error {
	topic, err := b.createTopic(ctx, partitions, b.topicConfigs)
	if err != nil {
		return err
	}
	if err := use(topic); err != nil {
		return err
	}
	return b.DeleteTopic(ctx, topic)
}

func cpuOf(c *cluster.Cluster) (time.Duration, error) {
	used, err := c.Usage()
	return used.CPU, c.Explain(err)
}

// rest leaves a cluster idle and the disk clean for whoever is next.
func rest(ctx context.Context, c *cluster.Cluster, idleCores float64) error {
	if err := c.Settle(ctx, idleCores); err != nil {
		return err
	}
	return cluster.Sync(ctx)
}

// sharedSystems are Quorlog and synced Kafka, on the shared clusters.
func sharedSystems(measure measurement) []system {
	return []system{
		sharedSystem(ours, (*environment).sharedQuorlog, nil, measure),
		sharedSystem(kafka, (*environment).sharedKafka, syncedTopics, measure),
	}
}

func sharedSystem(name string, get func(*environment, context.Context) (*sharedCluster, error), topicConfigs map[string]string, measure measurement) system {
	return system{name: name, start: func(ctx context.Context, env *environment, _ []string) (contender, error) {
		shared, err := get(env, ctx)
		if err != nil {
			return nil, err
		}
		shared.users++
		b := brokers{Cluster: shared.Cluster, env: env, topicConfigs: topicConfigs}
		return &tenant{brokers: b, shared: shared, first: shared.users == 1, measure: measure}, nil
	}}
}

// A tenant takes its turns on a shared cluster.
type tenant struct {
	brokers
	shared *sharedCluster
	// first says that this tenant answers for what the cluster uses while it waits.
	first   bool
	measure measurement
}

func (t *tenant) turn(ctx context.Context, cell string) (sample, error) {
	before, err := t.Usage()
	if err != nil {
		return sample{}, t.Explain(err)
	}
	s, err := t.measure(&t.brokers, ctx, cell)
	if err != nil {
		return sample{}, t.Explain(err)
	}
	idleCores := idleCoresWithoutTopic
	if t.backlog != nil {
		idleCores = idleCoresWithTopic
	}
	restErr := rest(ctx, t.Cluster, idleCores)
	after, err := t.Usage()
	t.shared.inTurns += after.CPU - before.CPU
	return s, t.Explain(errors.Join(restErr, err))
}

func (t *tenant) cpu() (time.Duration, error) {
	if !t.first {
		return 0, nil
	}
	used, err := t.Usage()
	return used.CPU - t.shared.inTurns, t.Explain(err)
}

func (t *tenant) close() error {
	t.shared.users--
	if t.backlog == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	if err := t.DeleteTopic(ctx, t.backlog.topic); err != nil {
		return err
	}
	return rest(ctx, t.Cluster, idleCoresWithoutTopic)
}

// freshSystem starts a new cluster for each turn.
func freshSystem(name string, launch launcher, topicConfigs map[string]string, measure measurement) system {
	return eachTurn(name, func(ctx context.Context, env *environment, cell string) (sample, error) {
		c, err := launch(env, ctx)
		if err != nil {
			return sample{}, err
		}
		return measureAndClose(ctx, &brokers{Cluster: c, env: env, topicConfigs: topicConfigs}, cell, measure)
	})
}

func measureAndClose(ctx context.Context, b *brokers, cell string, measure measurement) (sample, error) {
	s, err := measure(b, ctx, cell)
	return s, errors.Join(b.Explain(err), b.Close(), cluster.Sync(ctx))
}

// eachTurn is a system that runs only during its turns.
func eachTurn(name string, turn func(ctx context.Context, env *environment, cell string) (sample, error)) system {
	return system{name: name, start: func(_ context.Context, env *environment, _ []string) (contender, error) {
		return transient(func(ctx context.Context, cell string) (sample, error) { return turn(ctx, env, cell) }), nil
	}}
}

type transient func(ctx context.Context, cell string) (sample, error)

func (t transient) turn(ctx context.Context, cell string) (sample, error) { return t(ctx, cell) }

func (transient) cpu() (time.Duration, error) { return 0, nil }

func (transient) close() error { return nil }
