package load

import (
	"cmp"
	"context"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// producer keeps one client's share of the window full.
type producer struct {
	client   *kgo.Client
	spec     Spec
	payloads payloads
	// idle holds the batches that are not in flight. Its capacity is the window.
	idle chan *batch

	// stride is how many partitions further each batch goes than the last.
	stride        int
	nextPartition int
	nextID        int

	// These belong to the client's callbacks, which it calls one at a time, while any batch is in flight.
	measured        period
	measuredRecords int64
	partitions      []tally
	latencies       []time.Duration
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
		spec:          spec,
		payloads:      values,
		idle:          make(chan *batch, max(1, spec.WindowBytes/spec.Connections/spec.BatchBytes)),
		stride:        1,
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
	if err := produceSync(ctx, p.client, records...); err != nil {
		return err
	}
	for _, record := range records {
		p.partitions[record.Partition].add(record.Offset, idOf(record.Value))
	}
	return nil
}

// produceSync waits for the records. If ctx ends it closes the client, as an idempotent one gives up a record that it has sent only then.
func produceSync(ctx context.Context, client *kgo.Client, records ...*kgo.Record) error {
	defer context.AfterFunc(ctx, client.Close)()
	err := client.ProduceSync(ctx, records...).FirstErr()
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// run submits records to the end of the measured time, and then waits for those in flight.
func (p *producer) run(ctx context.Context, measured period) error {
	p.measured = measured
	if p.spec.Hot {
		p.nextPartition, p.stride = 0, 0
	}
	if p.spec.Rate > 0 {
		return p.runOpenLoop(ctx)
	}
	bytesLeft := cmp.Or(p.spec.TotalBytes, math.MaxInt64) / int64(p.spec.Connections)
	for retired := 0; retired < cap(p.idle); {
		select {
		case b := <-p.idle:
			if b.err != nil {
				return b.err
			}
			if now := time.Now(); now.Before(measured.until) && bytesLeft > 0 {
				bytesLeft -= int64(len(b.records) * p.spec.RecordBytes)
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
	p.nextPartition = (partition + p.stride) % len(p.partitions)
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
	if now := time.Now(); p.measured.holds(now) {
		p.measuredRecords += int64(len(b.records))
		p.latencies = append(p.latencies, now.Sub(b.submitted))
	}
	p.idle <- b
}
