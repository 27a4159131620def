//go:build unix

package main

import (
	"bytes"
	"context"
	"fmt"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	partitions = 3
	// window is how many records a partition may have unacknowledged.
	window = 64
	// maxRecords bounds a run on a fast disk, or one that has gone wrong.
	maxRecords = 2_000_000
)

// value returns record n of a partition. A few are large enough to take the
// store's bulk path.
func value(partition int32, n int) []byte {
	repeats := 1 + n%7
	if n%1000 == 200 {
		repeats = 16 << 10
	}
	return bytes.Repeat(fmt.Appendf(nil, "%d/%d ", partition, n), repeats)
}

// A writer writes to every partition without pause, and records the offsets
// that were acknowledged.
type writer struct {
	c       *cluster
	client  *kgo.Client
	stop    context.CancelFunc
	running sync.WaitGroup

	mu      sync.Mutex
	offsets [partitions][]int64 // in the order written
	err     error
}

func startWriter(c *cluster) *writer {
	w := &writer{c: c, client: c.newClient(
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.ProducerLinger(0),
		kgo.StopProducerOnDataLossDetected(),
	)}
	ctx, stop := context.WithCancel(c.ctx)
	w.stop = stop
	for partition := range int32(partitions) {
		w.running.Go(func() { w.write(ctx, partition) })
	}
	return w
}

func (w *writer) write(ctx context.Context, partition int32) {
	unacknowledged := make(chan struct{}, window)
	for n := range maxRecords {
		select {
		case unacknowledged <- struct{}{}:
		case <-ctx.Done():
			return
		}
		w.client.Produce(w.c.ctx, &kgo.Record{Topic: topic, Partition: partition, Value: value(partition, n)}, func(r *kgo.Record, err error) {
			w.mu.Lock()
			defer w.mu.Unlock()
			if err == nil {
				w.offsets[partition] = append(w.offsets[partition], r.Offset)
				<-unacknowledged
			} else if w.err == nil {
				w.err = fmt.Errorf("record %d of partition %d: %w", n, partition, err)
			}
		})
	}
}

func (w *writer) acknowledged() [partitions][]int64 {
	w.c.t.Helper()
	w.mu.Lock()
	defer w.mu.Unlock()
	must(w.c.t, w.err)
	return w.offsets
}

// awaitProgress waits until every partition has acknowledged records that had
// not been sent when it was called.
func (w *writer) awaitProgress(when string) {
	w.c.t.Helper()
	before := w.acknowledged()
	eventually(w.c.ctx, w.c.t, "writing "+when, func() error {
		for partition, offsets := range w.acknowledged() {
			if more := len(offsets) - len(before[partition]); more < 4*window {
				return fmt.Errorf("partition %d has acknowledged %d more records", partition, more)
			}
		}
		return nil
	})
	w.c.t.Log("wrote", when)
}

func (w *writer) finish() [partitions][]int64 {
	w.stop()
	w.running.Wait()
	must(w.c.t, w.client.Flush(w.c.ctx))
	return w.acknowledged()
}

func TestAcknowledgedRecordsSurviveKillsAndPauses(t *testing.T) {
	t.Parallel()
	c := startCluster(t, partitions)
	w := startWriter(c)
	w.awaitProgress("to a healthy cluster")

	leader := c.awaitPartitions(3)
	must(t, c.Kill(leader))
	w.awaitProgress("after the leader was killed")
	must(t, c.Start(c.ctx, leader))

	leader = c.awaitPartitions(3)
	must(t, c.Pause(leader))
	w.awaitProgress("while the leader was paused")
	must(t, c.Resume(leader))
	w.awaitProgress("after the old leader woke")

	must(t, c.Kill(c.IDs()...))
	// Whichever majority returns first must have all that was acknowledged.
	must(t, c.Start(c.ctx, leader, leader%3+1))
	w.awaitProgress("after all three were killed and two returned")
	must(t, c.Start(c.ctx, (leader+1)%3+1))
	c.awaitPartitions(3)
	w.awaitProgress("after all three returned")

	acknowledged, stored := w.finish(), c.readAll()
	for partition := range int32(partitions) {
		offsets, records := acknowledged[partition], stored[partition]
		t.Logf("partition %d acknowledged %d records", partition, len(offsets))
		if len(records) != len(offsets) {
			t.Errorf("partition %d holds %d records, and acknowledged %d", partition, len(records), len(offsets))
		}
		for n, r := range records[:min(len(records), len(offsets))] {
			if r.Offset != int64(n) || r.Offset != offsets[n] || !bytes.Equal(r.Value, value(partition, n)) {
				t.Fatalf("record %d of partition %d was acknowledged at offset %d, but in its place is %.20q at offset %d",
					n, partition, offsets[n], r.Value, r.Offset)
			}
		}
	}
	must(t, c.Stop(c.ctx, c.IDs()...))
}
