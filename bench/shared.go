package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/quorlog/quorlog/bench/cluster"
	"github.com/quorlog/quorlog/bench/connect"
	"github.com/quorlog/quorlog/bench/load"
)

// A launcher starts a new cluster.
type launcher func(*environment, context.Context) (*cluster.Cluster, error)

func (env *environment) startQuorlog(ctx context.Context) (*cluster.Cluster, error) {
	return env.startQuorlogUnder(ctx, nil)
}

func (env *environment) startQuorlogUnder(ctx context.Context, wrapper []string) (*cluster.Cluster, error) {
	if err := env.buildQuorlog(ctx); err != nil {
		return nil, err
	}
	return env.workspace.StartQuorlog(ctx, cluster.QuorlogOptions{Binary: env.quorlogBinary, Flags: env.quorlogFlags, HTTP: true, Wrapper: wrapper})
}

func (env *environment) buildQuorlog(ctx context.Context) (err error) {
	if env.quorlogBinary == "" {
		env.quorlogBinary, err = env.workspace.BuildQuorlog(ctx)
	}
	return err
}

// useTLS has every later broker and client use the same new authority.
func (env *environment) useTLS(ctx context.Context) error {
	if err := env.buildQuorlog(ctx); err != nil {
		return err
	}
	certs, err := env.workspace.MakeCerts(ctx, env.quorlogBinary)
	if err != nil {
		return err
	}
	return connect.UseTLS(certs)
}

func (env *environment) startKafka(ctx context.Context) (*cluster.Cluster, error) {
	return env.workspace.StartKafka(ctx, cluster.KafkaOptions{Settings: env.kafkaSettings})
}

// sharedCluster serves one row after another, so that it starts and warms up only once.
type sharedCluster struct {
	*cluster.Cluster
	// inTurns is the processor time that it has used while it was being measured.
	inTurns time.Duration
	users   int
}

func (env *environment) sharedQuorlog(ctx context.Context) (*sharedCluster, error) {
	return env.share(ctx, ours, (*environment).startQuorlog, min(env.warmUp, env.turn))
}

func (env *environment) sharedKafka(ctx context.Context) (*sharedCluster, error) {
	return env.share(ctx, kafka, (*environment).startKafka, env.warmUp)
}

func (env *environment) share(ctx context.Context, name string, launch launcher, warmUp time.Duration) (*sharedCluster, error) {
	if env.shared[name] != nil {
		return env.shared[name], nil
	}
	c, err := launch(env, ctx)
	if err != nil {
		return nil, err
	}
	env.shared[name] = &sharedCluster{Cluster: c}
	log.Printf("%s is up, and warms up for %v", name, warmUp)
	if err := env.warm(ctx, c, warmUp); err != nil {
		return nil, c.Explain(fmt.Errorf("warm up: %w", err))
	}
	return env.shared[name], nil
}

func (env *environment) closeShared() (err error) {
	for _, c := range env.shared {
		err = errors.Join(err, c.Close())
	}
	clear(env.shared)
	return err
}

// warm runs every path that a row measures: synced or not, with a consumer, in a few seconds at a time so that disk use stays bounded.
// Half of it has small batches, because a JVM compiles what is called often.
func (env *environment) warm(ctx context.Context, c *cluster.Cluster, total time.Duration) error {
	const kinds, smallBatchBytes = 4, 4 << 10
	piece := min(total/kinds+1, 5*time.Second)
	for i := 0; total > 0; i, total = i+1, total-piece {
		b := &brokers{env: env, Cluster: c}
		if c.Name == kafka && i%2 == 1 {
			b.topicConfigs = syncedTopics
		}
		spec := env.spec(1<<10, 16, 32)
		spec.LeadIn, spec.Duration, spec.Tail = 0, piece, true
		if i%kinds < kinds/2 {
			spec.BatchBytes, spec.WindowBytes = smallBatchBytes, 2*spec.Connections*smallBatchBytes
		}
		err := b.withTopic(ctx, spec.Partitions, func(topic string) error {
			_, err := load.Produce(ctx, c.Brokers, topic, spec, nil)
			return err
		})
		if err != nil {
			return err
		}
	}
	return rest(ctx, c, idleCoresWithoutTopic)
}
