package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/quorlog/quorlog/bench/cluster"
	"github.com/quorlog/quorlog/bench/load"
)

// What an idle cluster may use. Kafka's followers never stop polling a topic's partitions.
const (
	idleCoresWithoutTopic = 0.1
	idleCoresWithTopic    = 0.4
)

// produceRow compares how fast Quorlog and Apache Kafka take records. Only Kafka's topics get kafkaTopicConfigs.
func produceRow(name string, times float64, kafkaTopicConfigs map[string]string) row {
	r := row{name: name}
	shapes := map[string]load.Spec{}
	for _, size := range []struct {
		label string
		bytes int
	}{{"100B", 100}, {"1KiB", 1 << 10}} {
		for _, partitions := range []int{1, 16, 256} {
			for _, connections := range []int{1, 32} {
				shape := fmt.Sprintf("%s/%dp/%dc", size.label, partitions, connections)
				r.cells = append(r.cells, cell{shape, "records/s", target{{{times: times}}}})
				shapes[shape] = load.Spec{RecordBytes: size.bytes, Partitions: partitions, Connections: connections}
			}
		}
	}
	quorlog := func(ctx context.Context, env *environment, cells []string) (contender, error) {
		b := &brokers{env: env, row: name, shapes: shapes}
		return b, b.start(ctx, cells, env.startQuorlog, min(env.warmUp, env.turn))
	}
	kafka := func(ctx context.Context, env *environment, cells []string) (contender, error) {
		b := &brokers{env: env, row: name, shapes: shapes, topicConfigs: kafkaTopicConfigs}
		return b, b.start(ctx, cells, env.startKafka, env.warmUp)
	}
	r.systems = []system{{name: ours, start: quorlog}, {name: "kafka", start: kafka}}
	return r
}

func (env *environment) startQuorlog(ctx context.Context) (c *cluster.Cluster, err error) {
	if env.quorlogBinary == "" {
		if env.quorlogBinary, err = env.workspace.BuildQuorlog(ctx); err != nil {
			return nil, err
		}
	}
	return env.workspace.StartQuorlog(ctx, cluster.QuorlogOptions{
		Binary: env.quorlogBinary, Flags: env.quorlogFlags, HTTP: env.profileDir != "",
	})
}

func (env *environment) startKafka(ctx context.Context) (*cluster.Cluster, error) {
	return env.workspace.StartKafka(ctx, env.kafkaSettings)
}

// brokers is a cluster as a contender in a produce row.
type brokers struct {
	env          *environment
	row          string
	shapes       map[string]load.Spec
	topicConfigs map[string]string

	cluster *cluster.Cluster
	// topics counts the topics made so far: each turn has a new one.
	topics int
}

func (b *brokers) spec(cell string) load.Spec {
	spec := b.shapes[cell]
	spec.BatchBytes, spec.WindowBytes, spec.Linger = b.env.batchBytes, b.env.windowBytes, b.env.linger
	spec.LeadIn, spec.Duration = b.env.leadIn, b.env.turn
	return spec
}

func (b *brokers) start(ctx context.Context, cells []string, launch func(context.Context) (*cluster.Cluster, error), warmUp time.Duration) (err error) {
	for _, cell := range cells {
		if err := b.spec(cell).Validate(); err != nil {
			return err
		}
	}
	if b.cluster, err = launch(ctx); err != nil {
		return err
	}
	log.Printf("%s: %s is up, and warms up for %v", b.row, b.cluster.Name, warmUp)
	if err := b.warmUp(ctx, cells, warmUp); err != nil {
		return errors.Join(b.cluster.Explain(fmt.Errorf("warm up: %w", err)), b.close())
	}
	return nil
}

// warmUp runs the cells' loads in rotation, a turn's length at a time so that disk use stays bounded.
func (b *brokers) warmUp(ctx context.Context, cells []string, total time.Duration) error {
	for i := 0; total > 0; i++ {
		spec := b.spec(cells[i%len(cells)])
		spec.LeadIn, spec.Duration = 0, min(total, spec.Duration)
		total -= spec.Duration
		err := b.withTopic(ctx, spec, func(topic string) error {
			_, err := load.Produce(ctx, b.cluster.Brokers, topic, spec, nil)
			return err
		})
		if err != nil {
			return err
		}
	}
	return b.cluster.Settle(ctx, idleCoresWithoutTopic)
}

func (b *brokers) withTopic(ctx context.Context, spec load.Spec, use func(topic string) error) error {
	b.topics++
	topic := fmt.Sprintf("bench-%d", b.topics)
	if err := b.cluster.CreateTopic(ctx, topic, spec.Partitions, b.topicConfigs); err != nil {
		return err
	}
	if err := use(topic); err != nil {
		return err
	}
	return b.cluster.DeleteTopic(ctx, topic)
}

func (b *brokers) turn(ctx context.Context, cell string) (s sample, err error) {
	err = b.withTopic(ctx, b.spec(cell), func(topic string) error {
		s, err = b.measure(ctx, cell, topic)
		return err
	})
	if err == nil {
		err = b.cluster.Settle(ctx, idleCoresWithoutTopic)
	}
	if err != nil {
		return sample{}, b.cluster.Explain(err)
	}
	return s, nil
}

// measure loads a new topic and reads it back. The brokers' costs run from idle to idle, so they include deferred work.
func (b *brokers) measure(ctx context.Context, cell, topic string) (sample, error) {
	spec := b.spec(cell)
	before, err := b.usageWhenIdle(ctx)
	if err != nil {
		return sample{}, err
	}
	clientBefore, err := cluster.OwnUsage()
	if err != nil {
		return sample{}, err
	}
	var loaded cluster.Usage
	written, err := load.Produce(ctx, b.cluster.Brokers, topic, spec, func(ctx context.Context) (err error) {
		end := time.Now().Add(spec.Duration)
		if err := errors.Join(b.profile(ctx, cell, topic), cluster.Sleep(ctx, time.Until(end))); err != nil {
			return err
		}
		loaded, err = b.cluster.Usage()
		return err
	})
	if err != nil {
		return sample{}, err
	}
	clientAfter, err := cluster.OwnUsage()
	if err != nil {
		return sample{}, err
	}
	after, err := b.usageWhenIdle(ctx)
	if err != nil {
		return sample{}, err
	}
	if err := written.Verify(ctx, b.cluster.Brokers, topic); err != nil {
		return sample{}, err
	}
	if written.PerSecond == 0 {
		return sample{}, fmt.Errorf("nothing was acknowledged in the measured %v", spec.Duration)
	}

	records := float64(written.Records)
	writtenBytes := float64(after.WrittenBytes - before.WrittenBytes)
	return sample{
		score:     written.PerSecond,
		latencies: written.Latencies,
		figures: []figure{
			{"mb_per_s", written.PerSecond * float64(spec.RecordBytes) / 1e6},
			{"cpu_us_per_record", float64((after.CPU - before.CPU).Microseconds()) / records},
			{"client_us_per_record", float64((clientAfter.CPU - clientBefore.CPU).Microseconds()) / records},
			{"resident_mib", float64(loaded.ResidentBytes) / (1 << 20)},
			{"disk_mb", writtenBytes / 1e6},
			{"disk_per_payload", writtenBytes / records / float64(spec.RecordBytes)},
		},
	}, nil
}

func (b *brokers) usageWhenIdle(ctx context.Context) (cluster.Usage, error) {
	if err := b.cluster.Settle(ctx, idleCoresWithTopic); err != nil {
		return cluster.Usage{}, err
	}
	return b.cluster.Usage()
}

func (b *brokers) profile(ctx context.Context, cell, topic string) error {
	if b.env.profileDir == "" {
		return nil
	}
	if err := os.MkdirAll(b.env.profileDir, 0o755); err != nil {
		return err
	}
	name := strings.ReplaceAll(b.row+"-"+cell+"-"+topic, "/", "-")
	return b.cluster.Profile(ctx, b.env.turn, filepath.Join(b.env.profileDir, name))
}

func (b *brokers) cpu() (time.Duration, error) {
	used, err := b.cluster.Usage()
	return used.CPU, b.cluster.Explain(err)
}

func (b *brokers) close() error { return b.cluster.Close() }
