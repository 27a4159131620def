package load

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/quorlog/quorlog/bench/connect"
)

// Spec describes a load.
type Spec struct {
	// RecordBytes is the size of a record's value.
	RecordBytes int
	// Partitions is the number of partitions of the topic.
	Partitions int
	// Connections is the number of clients. Each has one connection to each broker that leads a partition.
	Connections int
	// BatchBytes bounds a batch. A client fills one batch, and then moves to the next partition.
	BatchBytes int
	// WindowBytes bounds what the clients together have not had acknowledged. Each may always have one batch.
	WindowBytes int
	// Linger is how long a batch that is not full waits for more.
	Linger time.Duration
	// LeadIn is how long the load runs before it is measured.
	LeadIn time.Duration
	// Duration is how long it is measured.
	Duration time.Duration

	// Rate, if positive, opens the loop: this many records fall due each second, however many are unacknowledged.
	// Each then has a key, which holds the time that it was due.
	Rate float64
	// TotalBytes, if positive, ends a closed loop early, once about this many bytes of values are submitted.
	TotalBytes int64
	// Hot sends every record to partition 0, but for a first one to each.
	Hot bool
	// Codec compresses the batches. Half of each value is then zeros.
	Codec kgo.CompressionCodec
	// Tail has one consumer follow the writers. It checks what it reads as Verify does.
	Tail bool
}

// Upper bounds on what the protocol adds to a batch and to a record in it.
const (
	batchOverheadBytes  = 128
	recordOverheadBytes = 14
)

// ackTimeout is how long after the end of a load its last acknowledgement may come.
const ackTimeout = time.Minute

func (s Spec) recordsPerBatch() int {
	recordBytes := s.RecordBytes + recordOverheadBytes
	if s.Rate > 0 {
		recordBytes += dueBytes
	}
	return (s.BatchBytes - batchOverheadBytes) / recordBytes
}

// firstWrites is how many records each client writes before the load.
func (s Spec) firstWrites() int { return s.Partitions/s.Connections + 1 }

// Validate says why the load cannot be run, if it cannot.
func (s Spec) Validate() error {
	switch {
	case s.RecordBytes < idBytes:
		return fmt.Errorf("a record needs at least %d bytes", idBytes)
	case s.recordsPerBatch() < 1:
		return fmt.Errorf("a batch of %d bytes cannot hold a record of %d", s.BatchBytes, s.RecordBytes)
	case s.Partitions < 1 || s.Connections < 1 || s.WindowBytes < 1:
		return errors.New("partitions, connections and the window must be positive")
	case s.Duration <= 0 || s.LeadIn < 0:
		return errors.New("the measured time must be positive, and the lead-in not negative")
	}
	return nil
}

// Result is what the brokers acknowledged.
type Result struct {
	// Records counts every record, those of the lead-in and the final drain too.
	Records int64
	// PerSecond is the rate of acknowledged records in the measured time.
	PerSecond float64
	// Latencies has, for each batch acknowledged in the measured time, how long ago its first record was submitted.
	// In an open loop it has, for each record due in the measured time, how long after that it was acknowledged.
	Latencies []time.Duration
	// TailPerSecond is the rate of records that the tail received in the measured time.
	TailPerSecond float64
	// TailLatencies has, for each record of an open loop due in the measured time, how long after that the tail received it.
	TailLatencies []time.Duration

	payloads   payloads
	partitions []tally
}

// Produce runs a load against an empty topic, and returns once every record is acknowledged.
// It calls measure, if not nil, on a goroutine of its own when the measured time begins.
func Produce(ctx context.Context, brokers []string, topic string, spec Spec, measure func(context.Context) error) (*Result, error) {
	if err := spec.Validate(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, spec.LeadIn+spec.Duration+2*ackTimeout, errors.New("records were not acknowledged in time"))
	defer cancel()

	result := &Result{payloads: newPayloads(spec.RecordBytes, spec.Codec != kgo.NoCompression()), partitions: make([]tally, spec.Partitions)}
	producers := make([]*producer, spec.Connections)
	for i := range producers {
		client, err := newClient(brokers, topic, spec)
		if err != nil {
			return nil, err
		}
		defer client.Close()
		producers[i] = newProducer(client, spec, result.payloads, i)
	}
	// Between them the producers write to every partition, so the load meets no leader that is not serving yet.
	var first errgroup.Group
	for _, p := range producers {
		first.Go(func() error { return p.touchPartitions(ctx, spec.firstWrites()) })
	}
	if err := first.Wait(); err != nil {
		return nil, fmt.Errorf("first write: %w", err)
	}

	var tail *reader
	if spec.Tail {
		var err error
		if tail, err = newReader(brokers, topic, spec.Partitions, result.payloads.contains); err != nil {
			return nil, err
		}
		defer tail.client.Close()
		if err := tail.readUpTo(ctx, int64(spec.Connections*spec.firstWrites())); err != nil {
			return nil, err
		}
	}

	measured := spec.measuredFromNow()
	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() error {
		following, stop := context.WithCancel(groupCtx)
		writers, writersCtx := errgroup.WithContext(groupCtx)
		for _, p := range producers {
			writers.Go(func() error { return p.run(writersCtx, measured) })
		}
		if tail != nil {
			group.Go(func() error { return tail.follow(following, measured) })
		}
		defer stop()
		return writers.Wait()
	})
	if measure != nil {
		group.Go(func() error { return measured.await(groupCtx, measure) })
	}
	if err := group.Wait(); err != nil {
		return nil, fmt.Errorf("produce: %w", err)
	}

	for _, p := range producers {
		result.Latencies = append(result.Latencies, p.latencies...)
		result.PerSecond += float64(p.measuredRecords) / spec.Duration.Seconds()
		for partition, acknowledged := range p.partitions {
			result.partitions[partition].merge(acknowledged)
			result.Records += acknowledged.records
		}
	}
	if tail != nil {
		if err := result.verifyWith(ctx, tail); err != nil {
			return nil, err
		}
		result.TailPerSecond, result.TailLatencies = float64(tail.measuredRecords)/spec.Duration.Seconds(), tail.latencies
	}
	return result, nil
}

// newClient makes the one client that every system is driven with. franz-go is idempotent unless told otherwise.
func newClient(brokers []string, topic string, spec Spec, more ...kgo.Opt) (*kgo.Client, error) {
	return connect.Kafka(append([]kgo.Opt{
		kgo.SeedBrokers(brokers...),
		kgo.DefaultProduceTopic(topic),
		kgo.RequiredAcks(kgo.AllISRAcks()),
		kgo.ProducerBatchCompression(spec.Codec),
		kgo.ProducerBatchMaxBytes(int32(spec.BatchBytes)),
		kgo.ProducerLinger(spec.Linger),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.MaxBufferedRecords(math.MaxInt32), // The window is the bound.
	}, more...)...)
}
