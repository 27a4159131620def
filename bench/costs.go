package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/quorlog/quorlog/bench/cluster"
	"github.com/quorlog/quorlog/bench/load"
)

const mebibyte = 1 << 20

// spec is a closed loop with the command line's settings.
func (env *environment) spec(recordBytes, partitions, connections int) load.Spec {
	return load.Spec{
		RecordBytes: recordBytes, Partitions: partitions, Connections: connections,
		BatchBytes: env.batchBytes, WindowBytes: env.windowBytes, Linger: env.linger, LeadIn: env.leadIn, Duration: env.turn,
	}
}

// loaded is what a load achieved, and what it cost.
type loaded struct {
	*load.Result
	costs []figure
}

// sample scores the load by its rate.
func (l loaded) sample() sample {
	return sample{score: l.PerSecond, latencies: l.Latencies, figures: l.costs}
}

// A sideline runs beside a load, from the start of its measured time.
type sideline func(ctx context.Context, topic string) error

// load runs a load against a new topic, and reads it back. The sideline may be nil.
func (b *brokers) load(ctx context.Context, cell string, spec load.Spec, beside sideline) (l loaded, err error) {
	err = b.withTopic(ctx, spec.Partitions, func(topic string) error {
		l, err = b.account(ctx, cell, spec, func(watch func(context.Context) error) (*load.Result, error) {
			return load.Produce(ctx, b.Brokers, topic, spec, func(ctx context.Context) error {
				group, ctx := errgroup.WithContext(ctx)
				group.Go(func() error { return watch(ctx) })
				if beside != nil {
					group.Go(func() error { return beside(ctx, topic) })
				}
				return group.Wait()
			})
		})
		if err != nil || spec.Tail {
			return err
		}
		return l.Verify(ctx, b.Brokers, topic)
	})
	return l, err
}

// account finds the costs of a load, which must call watch when its measured time begins.
// The brokers' costs run from idle to idle, so they include deferred work.
func (b *brokers) account(ctx context.Context, cell string, spec load.Spec, produce func(watch func(context.Context) error) (*load.Result, error)) (loaded, error) {
	before, err := b.usageWhenIdle(ctx)
	if err != nil {
		return loaded{}, err
	}
	clientBefore, err := cluster.OwnUsage()
	if err != nil {
		return loaded{}, err
	}
	var busy cluster.Usage
	written, err := produce(func(ctx context.Context) (err error) {
		if err := b.profileFor(ctx, cell, spec.Duration); err != nil {
			return err
		}
		busy, err = b.Usage()
		return err
	})
	if err != nil {
		return loaded{}, err
	}
	clientAfter, err := cluster.OwnUsage()
	if err != nil {
		return loaded{}, err
	}
	acknowledged, err := b.Usage()
	if err != nil {
		return loaded{}, err
	}
	after, err := b.usageWhenIdle(ctx)
	if err != nil {
		return loaded{}, err
	}
	if written.PerSecond == 0 {
		return loaded{}, fmt.Errorf("nothing was acknowledged in the measured %v", spec.Duration)
	}

	records := float64(written.Records)
	writtenBytes := float64(after.WrittenBytes - before.WrittenBytes)
	return loaded{written, []figure{
		{"mb_per_s", written.PerSecond * float64(spec.RecordBytes) / 1e6},
		{"cpu_us_per_record", float64((after.CPU - before.CPU).Microseconds()) / records},
		{"client_us_per_record", float64((clientAfter.CPU - clientBefore.CPU).Microseconds()) / records},
		{"resident_mib", float64(busy.ResidentBytes) / mebibyte},
		{"disk_mb", writtenBytes / 1e6},
		{"disk_per_payload", writtenBytes / records / float64(spec.RecordBytes)},
		// A rate is too high by the work that it leaves undone, such as a third replica's.
		{"written_late", float64(after.WrittenBytes-acknowledged.WrittenBytes) / max(writtenBytes, 1)},
	}}, nil
}

func (b *brokers) usageWhenIdle(ctx context.Context) (cluster.Usage, error) {
	if err := b.Settle(ctx, idleCoresWithTopic); err != nil {
		return cluster.Usage{}, err
	}
	return b.Usage()
}

// profileFor waits for d, and meanwhile profiles Quorlog if the command line asks for that.
func (b *brokers) profileFor(ctx context.Context, cell string, d time.Duration) error {
	end := time.Now().Add(d)
	if b.env.profileDir != "" {
		if err := os.MkdirAll(b.env.profileDir, 0o755); err != nil {
			return err
		}
		name := fmt.Sprintf("%s-%d", strings.ReplaceAll(cell, "/", "-"), b.env.names)
		if err := b.Profile(ctx, d, filepath.Join(b.env.profileDir, name)); err != nil {
			return err
		}
	}
	return cluster.Sleep(ctx, time.Until(end))
}
