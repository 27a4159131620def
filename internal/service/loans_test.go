package service

import (
	"bytes"
	"testing"

	"github.com/quorlog/quorlog/internal/batch"
	"github.com/quorlog/quorlog/internal/batch/batchtest"
	"github.com/quorlog/quorlog/internal/store/vfs"
)

// write adds a batch to the first partition.
func (n node) write(b batch.Batch) {
	done := make(chan struct{})
	request := &Produce{Timeout: maxAdminTimeout, Done: func() { close(done) }, Writes: []Write{{PartitionRef: PartitionRef{testTopic, 0}, Batch: b}}}
	n.Produce(request)
	if <-done; request.Writes[0].Err != nil {
		n.t.Fatal(request.Writes[0].Err)
	}
}

// The value at each offset is its own, and ends inside a sector.
func valueAt(offset int64) []byte { return bytes.Repeat([]byte{byte(offset + 1)}, 100_001) }

func (n node) writeValues(count int64) {
	for offset := range count {
		n.write(batchtest.New(-1, -1, -1, 1, valueAt(offset)))
	}
}

func (n node) fetchAt(offset int64, maxBytes int) *Fetch {
	request := fetchFromStart(1)
	request.Reads[0].Offset, request.MaxBytes = offset, maxBytes
	must(n.t, n.Fetch(n.t.Context(), request))
	n.awaitReadAhead()
	return request
}

func (n node) wantValues(request *Fetch) {
	n.t.Helper()
	read := request.Reads[0]
	for i, b := range read.Batches {
		offset := read.Offset + int64(i)
		want := batchtest.New(-1, -1, -1, 1, valueAt(offset))
		if want.Stamp(offset, batch.Batch(b).LeaderEpoch()); !bytes.Equal(b, want) {
			n.t.Fatalf("the batch at offset %d is not the one that was written", offset)
		}
	}
}

func (n node) lent() int {
	return int(maxReadAheadBytes-n.readAhead.lender.freeBytes.Load()) / vfs.LargeBufferBytes
}

func TestLentBatchesLastUntilTheirFetchIsReleased(t *testing.T) {
	const count = 40
	n := startNode(t, 1)
	n.writeValues(count)
	var slow []*Fetch
	// Each pass leaves some responses unsent. The smaller ones share a buffer with the next.
	for pass := range 12 {
		for offset, i := int64(0), 0; offset < count; i++ {
			request := n.fetchAt(offset, []int{1 << 20, 250_000}[i%2])
			n.wantValues(request)
			if offset = offsetAfter(request.Reads[0].Batches); (i+pass)%2 == 0 {
				slow = append(slow, request)
			} else {
				request.Release()
			}
		}
	}
	if n.lent() != maxReadAheadBytes/vfs.LargeBufferBytes {
		t.Errorf("slow consumers hold %d buffers, which is not the bound", n.lent())
	}
	for _, request := range slow {
		n.wantValues(request)
		request.Release()
	}
	if n.inTurn(n.readAhead.dropAll); n.lent() != 0 {
		t.Errorf("%d buffers never came back", n.lent())
	}
}

func TestAStoppedNodeGivesBackWhatItReadAhead(t *testing.T) {
	n := startNode(t, 1)
	n.writeValues(20)
	n.fetchAt(0, 1<<20).Release()
	before := n.lent()
	if must(t, n.Host().Close()); before != 1 || n.lent() != 0 {
		t.Errorf("%d buffers were lent, and %d still are", before, n.lent())
	}
}
