package service

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/batch"
	"github.com/quorlog/quorlog/internal/batch/batchtest"
	"github.com/quorlog/quorlog/internal/partition"
)

// A vouched write needs no coordinator.
type vouched struct {
	batch batch.Batch
	done  func()
}

func (w vouched) Batch() batch.Batch                    { return w.batch }
func (w vouched) Written(partition.Offset, *kerr.Error) { w.done() }
func (vouched) Verify(done func(int64, *kerr.Error))    { done(1, nil) }
func (vouched) EpochPerTransaction() bool               { return true }

func (n node) withPartition(f func(p *partition.Partition, done func())) {
	must(n.t, n.call(func(done func()) {
		found, _ := n.locate(PartitionRef{testTopic, 0})
		f(found.replica, done)
	}))
}

func (n node) beginTransaction(producerID int64) {
	n.withPartition(func(p *partition.Partition, done func()) {
		p.Produce(vouched{done: done, batch: batchtest.Encode(kmsg.RecordBatch{
			Magic: 2, Attributes: batchtest.Transactional, ProducerID: producerID,
			NumRecords: 1, Records: batchtest.EncodeRecords(kmsg.Record{Value: make([]byte, recordBytes)}),
		})})
	})
}

func TestWhatIsReadAheadForACommittedFetchIsStableAndHasItsAborts(t *testing.T) {
	n := startNode(t, 1)
	n.fill(1, recordBytes)
	n.beginTransaction(7)
	n.withPartition(func(p *partition.Partition, done func()) {
		p.WriteMarker(partition.Marker{ProducerID: 7, Serial: 1}, func(*kerr.Error) { done() })
	})
	n.beginTransaction(8)
	n.fill(1, 1)
	read := func(offset int64, committed bool, maxBytes int) string {
		request := fetchFromStart(1)
		request.Committed, request.Reads[0].Offset, request.Reads[0].MaxBytes = committed, offset, maxBytes
		must(t, n.Fetch(t.Context(), request))
		return fmt.Sprint(len(request.Reads[0].Batches), request.Reads[0].Aborted, n.awaitReadAhead() > 0)
	}
	const one, all = recordBytes + 1000, 8 * recordBytes
	for i, step := range []struct{ got, want string }{
		{read(0, true, one), "1 [] true"},
		{read(1, true, all), "2 [{7 1 2}] false"},
		{read(1, false, one), "2 [] true"}, // It reads the open transaction ahead.
		{read(3, true, all), "0 [] true"},
	} {
		if step.got != step.want {
			t.Errorf("fetch %d: the batches, the aborts and whether more is read ahead are %s, not %s", i, step.got, step.want)
		}
	}
}
