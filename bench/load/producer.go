package load

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// producer keeps one client's share of the window full.
type producer struct {
	client   *kgo.Client
	payloads payloads
	// idle holds the batches that are not in flight. Its capacity is the window.
	idle chan *batch

	nextPartition int
	nextID        int

	// These belong to the client's callbacks, which it calls one at a time, while any batch is in flight.
	from, until time.Time
	partitions  []tally
	latencies   []time.Duration
}

// batch is one batch's worth of records for one partition, used again and again.
type batch struct {
	records   []kgo.Record
	callback  func(*kgo.Record, error)
	submitted time.Time
	pending   int
	err       error
}

// newProducer makes the index-th producer. They start evenly spread over the partitions and the values.
func newProducer(client *kgo.Client, spec Spec, values payloads, index int) *producer {
	p := &producer{
		client:        client,
		payloads:      values,
		idle:          make(chan *batch, max(1, spec.WindowBytes/spec.Connections/spec.BatchBytes)),
		nextPartition: index * spec.Partitions / spec.Connections,
		nextID:        index * values.count / spec.Connections,
		partitions:    make([]tally, spec.Partitions),
	}
	for range cap(p.idle) {
		b := &batch{records: make([]kgo.Record, spec.recordsPerBatch())}
		b.callback = func(record *kgo.Record, err error) { p.acknowledge(b, record, err) }
		p.idle <- b
	}
	return p
}

// touchPartitions writes one record to each of the next count partitions. After it the client has its metadata and its id.
func (p *producer) touchPartitions(ctx context.Context, count int) error {
	records := make([]*kgo.Record, count)
	for i := range records {
		records[i] = &kgo.Record{Partition: p.takePartition(), Value: p.takeValue()}
	}
	// An idempotent client gives up a record that it has sent only when it is closed.
	defer context.AfterFunc(ctx, p.client.Close)()
	if err := p.client.ProduceSync(ctx, records...).FirstErr(); err != nil {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		return err
	}
	for _, record := range records {
		p.partitions[record.Partition].add(record.Offset, idOf(record.Value))
	}
	return nil
}

// run submits batches up to the time until, and then waits for those in flight.
func (p *producer) run(ctx context.Context, from, until time.Time) error {
	p.from, p.until = from, until
	for retired := 0; retired < cap(p.idle); {
		select {
		case b := <-p.idle:
			if b.err != nil {
				return b.err
			}
			if now := time.Now(); now.Before(until) {
				p.submit(b, now)
			} else {
				retired++
			}
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

func (p *producer) submit(b *batch, now time.Time) {
	b.submitted, b.pending = now, len(b.records)
	partition := p.takePartition()
	for i := range b.records {
		b.records[i] = kgo.Record{Partition: partition, Value: p.takeValue(), Timestamp: now}
		p.client.Produce(context.Background(), &b.records[i], b.callback)
	}
}

func (p *producer) takePartition() int32 {
	partition := p.nextPartition
	p.nextPartition = (partition + 1) % len(p.partitions)
	return int32(partition)
}

func (p *producer) takeValue() []byte {
	if p.nextID++; p.nextID == p.payloads.count {
		p.nextID = 0
	}
	return p.payloads.value(p.nextID)
}

func (p *producer) acknowledge(b *batch, record *kgo.Record, err error) {
	if err != nil {
		b.err = err
	} else {
		p.partitions[record.Partition].add(record.Offset, idOf(record.Value))
	}
	if b.pending--; b.pending > 0 {
		return
	}
	if now := time.Now(); !now.Before(p.from) && now.Before(p.until) {
		p.latencies = append(p.latencies, now.Sub(b.submitted))
	}
	p.idle <- b
}
