package load

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"
)

// Spec describes a load.
type Spec struct {
	// RecordBytes is the size of a record's value. Records have no key.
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
}

// Upper bounds on what the protocol adds to a batch and to a record in it.
const (
	batchOverheadBytes  = 128
	recordOverheadBytes = 14
)

// ackTimeout is how long after the end of a load its last acknowledgement may come.
const ackTimeout = time.Minute

func (s Spec) recordsPerBatch() int {
	return (s.BatchBytes - batchOverheadBytes) / (s.RecordBytes + recordOverheadBytes)
}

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
	Latencies []time.Duration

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

	result := &Result{payloads: newPayloads(spec.RecordBytes), partitions: make([]tally, spec.Partitions)}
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
		first.Go(func() error { return p.touchPartitions(ctx, spec.Partitions/spec.Connections+1) })
	}
	if err := first.Wait(); err != nil {
		return nil, fmt.Errorf("first write: %w", err)
	}

	from := time.Now().Add(spec.LeadIn)
	group, groupCtx := errgroup.WithContext(ctx)
	for _, p := range producers {
		group.Go(func() error { return p.run(groupCtx, from, from.Add(spec.Duration)) })
	}
	if measure != nil {
		group.Go(func() error {
			select {
			case <-time.After(time.Until(from)):
				return measure(groupCtx)
			case <-groupCtx.Done():
				return context.Cause(groupCtx)
			}
		})
	}
	if err := group.Wait(); err != nil {
		return nil, fmt.Errorf("produce: %w", err)
	}

	for _, p := range producers {
		result.Latencies = append(result.Latencies, p.latencies...)
		for partition, acknowledged := range p.partitions {
			result.partitions[partition].merge(acknowledged)
			result.Records += acknowledged.records
		}
	}
	result.PerSecond = float64(len(result.Latencies)*spec.recordsPerBatch()) / spec.Duration.Seconds()
	return result, nil
}

// newClient makes the one client that every system is driven with. franz-go is idempotent unless told otherwise.
func newClient(brokers []string, topic string, spec Spec) (*kgo.Client, error) {
	return kgo.NewClient(
		kgo.SeedBrokers(brokers...),
		kgo.DefaultProduceTopic(topic),
		kgo.RequiredAcks(kgo.AllISRAcks()),
		kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.ProducerBatchMaxBytes(int32(spec.BatchBytes)),
		kgo.ProducerLinger(spec.Linger),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.MaxBufferedRecords(math.MaxInt32), // The window is the bound.
	)
}
