package load

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A client's own pauses are seconds by default, and would hide the brokers' delays.
const probeRetry = 10 * time.Millisecond

// Probe writes one record at a time to an empty topic, through a client that retries at once.
type Probe struct {
	// Result has what was acknowledged, but no rate or latencies.
	Result
	client *kgo.Client
}

// NewProbe makes a probe, which the caller must close. It gives up on a request after patience, or twice that for a write.
func NewProbe(brokers []string, topic string, partitions int, patience time.Duration) (*Probe, error) {
	client, err := newClient(brokers, topic, Spec{BatchBytes: 16 << 10},
		kgo.RetryBackoffFn(func(int) time.Duration { return probeRetry }), kgo.MetadataMinAge(probeRetry), kgo.UnknownTopicRetries(-1),
		kgo.ProduceRequestTimeout(patience), kgo.RequestTimeoutOverhead(patience),
		// Retries fill the accept queue of a stopped broker, and a dial then hangs.
		kgo.DialTimeout(patience))
	return &Probe{Result: Result{payloads: newPayloads(1<<10, false), partitions: make([]tally, partitions)}, client: client}, err
}

// Write returns once one more record is acknowledged.
func (p *Probe) Write(ctx context.Context, partition int) error {
	ctx, cancel := context.WithTimeoutCause(ctx, ackTimeout, errors.New("a record was not acknowledged in time"))
	defer cancel()
	record := &kgo.Record{Partition: int32(partition), Value: p.payloads.value(int(p.Records) % p.payloads.count)}
	if err := produceSync(ctx, p.client, record); err != nil {
		return err
	}
	p.partitions[partition].add(record.Offset, idOf(record.Value))
	p.Records++
	return nil
}

// Close closes the probe's connections.
func (p *Probe) Close() { p.client.Close() }
