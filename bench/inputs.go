package main

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/quorlog/quorlog/bench/cluster"
	"github.com/quorlog/quorlog/bench/load"
)

// input is a kind of work that Quorlog was not tuned to. Those that test scale come in pairs, ten times apart.
type input struct {
	name, unit string
	// wrapper runs each node.
	wrapper []string
	measure measurement
}

var (
	// slowSyncs holds each sync for 10 ms more, and lets every other system call pass untraced.
	slowSyncs = []string{
		"strace", "--daemonize", "--follow-forks", "--seccomp-bpf", "--output=/dev/null",
		"--trace=fsync,fdatasync", "--inject=fsync,fdatasync:delay_exit=10ms",
	}
	fewFiles = []string{"sh", "-c", `ulimit -n 1024 && exec "$@"`, "sh"}
)

var inputs = []input{
	varied("plain", func(*load.Spec) {}),
	varied("record/10B", func(s *load.Spec) { s.RecordBytes = 10 }),
	varied("record/1MB", func(s *load.Spec) { s.RecordBytes, s.BatchBytes = 1e6, mebibyte }),
	varied("codec/gzip", func(s *load.Spec) { s.Codec = kgo.GzipCompression() }),
	varied("codec/snappy", func(s *load.Spec) { s.Codec = kgo.SnappyCompression() }),
	varied("codec/lz4", func(s *load.Spec) { s.Codec = kgo.Lz4Compression() }),
	varied("codec/zstd", func(s *load.Spec) { s.Codec = kgo.ZstdCompression() }),
	varied("connections/100", func(s *load.Spec) { s.Connections = 100 }),
	varied("connections/1000", func(s *load.Spec) { s.Connections = 1000 }),
	varied("hot/500p", func(s *load.Spec) { s.Partitions, s.Hot, s.Tail = 500, true, true }),
	varied("hot/5000p", func(s *load.Spec) { s.Partitions, s.Hot, s.Tail = 5000, true, true }),
	varied("trickle/1000p", trickle(1000)).under(fewFiles),
	varied("trickle/10000p", trickle(10_000)).under(fewFiles),
	varied("slow-sync", func(*load.Spec) {}).under(slowSyncs),
	{name: "slow-follower", unit: "records/s", measure: (*brokers).slowFollower},
	{name: "log/1GB", unit: "ms to restart", measure: longLog(1e9)},
	{name: "log/10GB", unit: "ms to restart", measure: longLog(10e9)},
}

// inputsRow runs Quorlog alone, with a new cluster for each turn.
func inputsRow() row {
	r := row{name: "inputs", onRequest: true}
	for _, in := range inputs {
		r.cells = append(r.cells, cell{name: in.name, unit: in.unit})
	}
	r.systems = []system{eachTurn(ours, func(ctx context.Context, env *environment, cell string) (sample, error) {
		in := inputs[slices.IndexFunc(inputs, func(in input) bool { return in.name == cell })]
		c, err := env.startQuorlogUnder(ctx, in.wrapper)
		if err != nil {
			return sample{}, err
		}
		return measureAndClose(ctx, &brokers{Cluster: c, env: env}, cell, in.measure)
	})}
	return r
}

// varied is a change to one client's writing of 1 KiB records to 16 partitions.
func varied(name string, change func(*load.Spec)) input {
	return input{name: name, unit: "records/s", measure: func(b *brokers, ctx context.Context, cell string) (sample, error) {
		spec := b.env.spec(1<<10, 16, 1)
		change(&spec)
		return b.loadWatched(ctx, cell, spec, func(ctx context.Context, _ string) error { return cluster.Sleep(ctx, spec.Duration) })
	}}
}

func (in input) under(wrapper []string) input {
	in.wrapper = wrapper
	return in
}

// trickle writes 10,000 records a second, each to the next partition.
func trickle(partitions int) func(*load.Spec) {
	return func(s *load.Spec) { s.Partitions, s.Rate, s.BatchBytes = partitions, 10_000, 2*s.RecordBytes }
}

// loadWatched adds to a load's figures what must stay bounded, as it stands when the sideline ends.
func (b *brokers) loadWatched(ctx context.Context, cell string, spec load.Spec, beside sideline) (sample, error) {
	const electionsMetric = "quorlog_elections_won_total"
	var bounded []figure
	l, err := b.load(ctx, cell, spec, func(ctx context.Context, topic string) error {
		before, beforeErr := b.Metric(ctx, electionsMetric)
		besideErr := beside(ctx, topic)
		after, afterErr := b.Metric(ctx, electionsMetric)
		open, openErr := b.OpenFiles()
		files, filesErr := b.Files()
		bounded = []figure{
			{"elections", after - before},
			{"node_open_files", float64(open)},
			{"node_journal_mib", float64(files.Bytes("journal-*")) / cluster.Size / mebibyte},
		}
		return errors.Join(beforeErr, besideErr, afterErr, openErr, filesErr)
	})
	if err != nil {
		return sample{}, err
	}
	l.costs = append(l.costs, bounded...)
	return l.sample(), nil
}

// slowFollower lets a follower of the one partition run for only a tenth of the time, and then times its catching up.
func (b *brokers) slowFollower(ctx context.Context, cell string) (sample, error) {
	const paused, running = 180 * time.Millisecond, 20 * time.Millisecond
	spec := b.env.spec(1<<10, 1, 1)
	var caughtUp time.Duration
	s, err := b.loadWatched(ctx, cell, spec, func(ctx context.Context, topic string) error {
		end := time.Now().Add(spec.Duration)
		leaders, err := b.Leaders(ctx, topic)
		if err != nil {
			return err
		}
		follower := (leaders[0] + 1) % cluster.Size
		for time.Now().Before(end) {
			if err := errors.Join(b.Pause(follower), cluster.Sleep(ctx, paused), b.Resume(follower), cluster.Sleep(ctx, running)); err != nil {
				return err
			}
		}
		// A follower a few seconds behind still counts as in sync, so it is the disk's falling quiet that tells.
		err = errors.Join(b.Settle(ctx, idleCoresWithTopic), b.AwaitInSync(ctx, topic, spec.Partitions))
		caughtUp = time.Since(end)
		return err
	})
	s.figures = append(s.figures, figure{"catch_up_s", caughtUp.Seconds()})
	return s, err
}

// longLog fills one partition, and then restarts the cluster.
func longLog(totalBytes int64) measurement {
	return func(b *brokers, ctx context.Context, _ string) (sample, error) {
		topic, err := b.createTopic(ctx, 1, nil)
		if err != nil {
			return sample{}, err
		}
		began := time.Now()
		written, err := load.Produce(ctx, b.Brokers, topic, b.env.untilWritten(totalBytes, 1), nil)
		writing := time.Since(began)
		full, fullErr := b.Usage()
		if err := errors.Join(err, fullErr); err != nil {
			return sample{}, err
		}
		restarting, err := b.restart(ctx, topic, 1)
		if err != nil {
			return sample{}, err
		}
		restarted, restartedErr := b.usageWhenIdle(ctx)
		began = time.Now()
		err = written.Verify(ctx, b.Brokers, topic)
		reading := time.Since(began)
		read, readErr := b.Usage()
		return sample{score: restarting.Seconds() * 1e3, figures: []figure{
			{"write_mb_per_s", float64(totalBytes) / 1e6 / writing.Seconds()},
			{"read_mb_per_s", float64(totalBytes) / 1e6 / reading.Seconds()},
			{"written_mib", float64(full.ResidentBytes) / mebibyte},
			{"restarted_mib", float64(restarted.ResidentBytes) / mebibyte},
			{"read_mib", float64(read.ResidentBytes) / mebibyte},
		}}, errors.Join(restartedErr, err, readErr)
	}
}
