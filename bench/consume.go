package main

import (
	"context"
	"errors"
	"time"

	"github.com/quorlog/quorlog/bench/cluster"
	"github.com/quorlog/quorlog/bench/load"
)

const (
	consumeTail    = "tail"
	consumeCold    = "cold"
	consumeWriters = "writers-beside-cold"

	backlogBytes = 512 * mebibyte
)

var kafkaConsume = row{
	name: "kafka-consume", sharesClusters: true, systems: sharedSystems((*brokers).consume),
	cells: []cell{
		{consumeTail, "MB/s", target{{{times: 1.5}}}},
		{consumeCold, "MB/s", target{{{times: 1.5}}}},
		{consumeWriters, "% of their rate alone", target{{{limit: 80, times: 1}}}},
	},
}

func (b *brokers) consume(ctx context.Context, cell string) (sample, error) {
	if cell == consumeTail {
		return b.tail(ctx, cell)
	}
	if err := b.writeBacklog(ctx); err != nil {
		return sample{}, err
	}
	if cell == consumeCold {
		return b.catchUp(ctx, cell)
	}
	return b.writeBesideCatchUp(ctx, cell)
}

// tail scores a consumer that follows a writer at full speed.
func (b *brokers) tail(ctx context.Context, cell string) (sample, error) {
	spec := b.env.tailedSpec()
	l, err := b.load(ctx, cell, spec, nil)
	if err != nil {
		return sample{}, err
	}
	if l.TailPerSecond == 0 {
		return sample{}, errors.New("nothing was consumed in the measured time")
	}
	return sample{score: l.TailPerSecond * float64(spec.RecordBytes) / 1e6, figures: l.costs}, nil
}

// backlog is a topic that is written once and read many times.
type backlog struct {
	topic   string
	written *load.Result
	bytes   float64
	// files has all that the cluster stored when the topic was complete.
	files cluster.Files
}

func (b *brokers) writeBacklog(ctx context.Context) (err error) {
	if b.backlog != nil {
		return nil
	}
	spec := b.env.untilWritten(backlogBytes, 16)
	l := &backlog{}
	// Syncing each write would only make Kafka take longer to reach the same files.
	if l.topic, err = b.createTopic(ctx, spec.Partitions, nil); err != nil {
		return err
	}
	if l.written, err = load.Produce(ctx, b.Brokers, l.topic, spec, nil); err != nil {
		return err
	}
	if err := rest(ctx, b.Cluster, idleCoresWithTopic); err != nil {
		return err
	}
	l.bytes = float64(l.written.Records) * float64(spec.RecordBytes)
	l.files, err = b.Files()
	b.backlog = l
	return err
}

// untilWritten is a load that ends when it has written so many bytes.
func (env *environment) untilWritten(totalBytes int64, partitions int) load.Spec {
	spec := env.spec(1<<10, partitions, 1)
	spec.LeadIn, spec.Duration, spec.TotalBytes = 0, time.Hour, totalBytes
	return spec
}

// readCold reads the whole backlog from the disk, again and again until a turn's time is up.
func (b *brokers) readCold(ctx context.Context) (bytes float64, reading time.Duration, err error) {
	for end := time.Now().Add(b.env.turn); bytes == 0 || time.Now().Before(end); bytes += b.backlog.bytes {
		if err := b.backlog.files.Evict(); err != nil {
			return 0, 0, err
		}
		began := time.Now()
		if err := b.backlog.written.Verify(ctx, b.Brokers, b.backlog.topic); err != nil {
			return 0, 0, err
		}
		reading += time.Since(began)
	}
	return bytes, reading, nil
}

func (b *brokers) catchUp(ctx context.Context, cell string) (sample, error) {
	before, beforeErr := b.Usage()
	clientBefore, clientBeforeErr := cluster.OwnUsage()
	profiled := make(chan error, 1)
	go func() { profiled <- b.profileFor(ctx, cell, b.env.turn) }()
	bytes, reading, err := b.readCold(ctx)
	after, afterErr := b.Usage()
	clientAfter, clientAfterErr := cluster.OwnUsage()
	if err := errors.Join(beforeErr, clientBeforeErr, err, afterErr, clientAfterErr, <-profiled); err != nil {
		return sample{}, err
	}
	return sample{score: bytes / 1e6 / reading.Seconds(), figures: []figure{
		{"cpu_us_per_mb", float64((after.CPU - before.CPU).Microseconds()) / (bytes / 1e6)},
		{"client_us_per_mb", float64((clientAfter.CPU - clientBefore.CPU).Microseconds()) / (bytes / 1e6)},
		{"resident_mib", float64(after.ResidentBytes) / mebibyte},
		{"disk_read_per_payload", float64(after.ReadBytes-before.ReadBytes) / bytes},
	}}, nil
}

func (b *brokers) writeBesideCatchUp(ctx context.Context, cell string) (sample, error) {
	spec := b.env.spec(1<<10, 16, 1)
	alone, err := b.load(ctx, cell, spec, nil)
	if err == nil {
		err = rest(ctx, b.Cluster, idleCoresWithTopic)
	}
	if err != nil {
		return sample{}, err
	}
	// The last pass outlasts the writers, and what it reads after them says nothing of the reader's rate beside them.
	var read int64
	beside, err := b.load(ctx, cell, spec, func(ctx context.Context, _ string) error {
		for end := time.Now().Add(spec.Duration); time.Now().Before(end); {
			if err := b.backlog.files.Evict(); err != nil {
				return err
			}
			records, err := b.backlog.written.VerifyAndCount(ctx, b.Brokers, b.backlog.topic, end)
			if err != nil {
				return err
			}
			read += records
		}
		return nil
	})
	if err != nil {
		return sample{}, err
	}
	return sample{score: 100 * beside.PerSecond / alone.PerSecond, figures: []figure{
		{"alone_records_per_s", alone.PerSecond},
		{"beside_records_per_s", beside.PerSecond},
		{"reader_mb_per_s", float64(read) * float64(spec.RecordBytes) / 1e6 / spec.Duration.Seconds()},
	}}, nil
}
