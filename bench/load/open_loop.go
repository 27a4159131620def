package load

import (
	"context"
	"encoding/binary"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const dueBytes = 8

// dueRecord is a record with room for its key: when it was due, counted from the start of the measured time.
type dueRecord struct {
	kgo.Record
	key [dueBytes]byte
}

func (p period) dueOf(record *kgo.Record) time.Time {
	return p.from.Add(time.Duration(binary.LittleEndian.Uint64(record.Key)))
}

// runOpenLoop submits each record when it falls due, or as soon after as it can, and never waits for the brokers.
func (p *producer) runOpenLoop(ctx context.Context) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	acknowledge := func(record *kgo.Record, err error) {
		if err != nil {
			fail(err)
			return
		}
		p.partitions[record.Partition].add(record.Offset, idOf(record.Value))
		now := time.Now()
		if p.measured.holds(now) {
			p.measuredRecords++
		}
		if due := p.measured.dueOf(record); p.measured.holds(due) {
			p.latencies = append(p.latencies, now.Sub(due))
		}
	}

	intervalNanos := float64(p.spec.Connections) * float64(time.Second) / p.spec.Rate
	var partition int32
	for i := 0; ctx.Err() == nil; i++ {
		sinceFrom := time.Duration(float64(i)*intervalNanos) - p.spec.LeadIn
		if sinceFrom >= p.spec.Duration {
			_ = p.client.Flush(ctx) // It fails only if ctx has ended.
			break
		}
		due := p.measured.from.Add(sinceFrom)
		time.Sleep(time.Until(due))
		if i%p.spec.recordsPerBatch() == 0 {
			partition = p.takePartition()
		}
		record := &dueRecord{}
		binary.LittleEndian.PutUint64(record.key[:], uint64(sinceFrom))
		record.Record = kgo.Record{Partition: partition, Key: record.key[:], Value: p.takeValue(), Timestamp: due}
		p.client.Produce(context.Background(), &record.Record, acknowledge)
	}
	return context.Cause(ctx)
}
