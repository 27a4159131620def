package service

import (
	"testing"
	"time"

	"github.com/quorlog/quorlog/internal/batch"
)

const recordBytes = 512 << 10

func fetchFromStart(partitions int32) *Fetch {
	request := &Fetch{MinBytes: 1, MaxBytes: maxFetchBytes}
	for i := range partitions {
		request.Reads = append(request.Reads, Read{PartitionRef: PartitionRef{testTopic, i}, LeaderEpoch: -1, MaxBytes: 1 << 20})
	}
	return request
}

func heldBytes(request *Fetch) (bytes int) {
	for _, read := range request.Reads {
		bytes += totalBytes(read.Batches)
	}
	return bytes
}

// gathered returns what some fetches hold that have yet to answer.
func gathered(fetches ...*fetching) (bytes int) {
	for _, f := range fetches {
		for _, c := range f.seen {
			bytes += totalBytes(c.Batches)
		}
	}
	return bytes
}

func TestACrowdOfColdFetchesHoldsBoundedMemory(t *testing.T) {
	const partitions, crowd = 4, 2 * maxGatheredBytes / recordBytes
	n := startNode(t, partitions)
	n.fill(partitions, recordBytes)
	fetches, most, empty := make([]*fetching, crowd), 0, 0
	for i := range fetches {
		fetches[i] = n.newFetching(fetchFromStart(partitions))
	}
	must(t, n.call(func(finish func()) {
		forEach(crowd, func(i int, done func()) {
			fetches[i].start(func() {
				most = max(most, gathered(fetches...))
				if heldBytes(fetches[i].Fetch) == 0 {
					empty++
				}
				done()
			})
		}, finish)
	}))
	if most > maxGatheredBytes+maxFetchBytes || empty > 0 {
		t.Errorf("unanswered fetches held %d MiB, and %d got nothing", most>>20, empty)
	}
	after := fetchFromStart(partitions)
	if must(t, n.Fetch(t.Context(), after)); heldBytes(after) < partitions*recordBytes {
		t.Errorf("once the crowd had left, a fetch got only %d bytes", heldBytes(after))
	}
}

func TestAFetchThatWaitsForMoreHoldsNothing(t *testing.T) {
	n := startNode(t, 1)
	n.fill(1, recordBytes)
	request := fetchFromStart(1)
	request.MinBytes, request.MaxWait = 2*recordBytes, time.Minute
	f, finished := n.newFetching(request), make(chan struct{})
	n.host.Post(func() { f.start(func() { close(finished) }) })
	held := 0
	for watching := false; !watching; {
		must(t, n.call(func(finish func()) {
			watching, held = f.waiting, gathered(f)
			finish()
		}))
	}
	n.host.Post(f.expire)
	if <-finished; held != 0 || heldBytes(request) < recordBytes {
		t.Errorf("it held %d bytes while it waited, and returned %d", held, heldBytes(request))
	}
}

func TestAFullResponseStopsReadingTheDisk(t *testing.T) {
	const partitions = 16
	n := startNode(t, partitions)
	n.fill(partitions, recordBytes)
	request := fetchFromStart(partitions)
	request.MaxBytes = recordBytes * 3 / 2
	n.disk.readBytes.Store(0)
	must(t, n.Fetch(t.Context(), request))
	n.awaitReadAhead()
	// Two partitions are read and one more ahead, each once to find the offset and once for its records.
	if read := n.disk.readBytes.Load(); heldBytes(request) < recordBytes || read < recordBytes || read > 7*recordBytes {
		t.Errorf("a response of %d bytes read %d from the disk", heldBytes(request), read)
	}
}

// inTurn runs f on the engine's goroutine.
func (n node) inTurn(f func()) {
	must(n.t, n.call(func(finish func()) {
		f()
		finish()
	}))
}

// awaitReadAhead returns the bytes that have been read ahead, once no more are on their way.
func (n node) awaitReadAhead() (bytes int) {
	for reading := true; reading; {
		n.inTurn(func() {
			reading, bytes = false, n.readAhead.bytes
			for _, p := range n.readAhead.pieces {
				reading = reading || p.batches == nil
			}
		})
	}
	return bytes
}

func TestAColdConsumerFindsItsNextResponseReadAlready(t *testing.T) {
	const partitions, batches = 3, 8
	n := startNode(t, partitions)
	for range batches {
		n.fill(partitions, recordBytes/2)
	}
	var offsets [partitions]int64
	for fetches := 0; offsets != [partitions]int64{batches, batches, batches}; fetches++ {
		request := fetchFromStart(partitions)
		for i := range request.Reads {
			request.Reads[i].Offset = offsets[i]
		}
		f, finished, atOnce := n.newFetching(request), make(chan struct{}), false
		n.inTurn(func() {
			f.start(func() { close(finished) })
			atOnce = f.session.fetch == nil
		})
		<-finished
		if atOnce != (fetches > 0) {
			t.Fatalf("fetch %d was answered without the disk: %t", fetches, atOnce)
		}
		for i, read := range request.Reads {
			for _, b := range read.Batches {
				if base := batch.Batch(b).BaseOffset(); base != offsets[i] {
					t.Fatalf("partition %d gave offset %d, not %d", i, base, offsets[i])
				}
				offsets[i]++
			}
		}
		n.awaitReadAhead()
	}
	if left := n.awaitReadAhead(); left != 0 {
		t.Errorf("%d bytes were read for nobody", left)
	}
}

func TestReadingAheadStaysBoundedWhenBatchesAreLargerThanAskedFor(t *testing.T) {
	const partitions = 3 * maxReadAheadCursors
	n := startNode(t, partitions)
	n.fill(partitions, recordBytes)
	must(t, n.call(func(finish func()) {
		forEach(partitions/maxReadAheadCursors, func(consumer int, done func()) {
			request := fetchFromStart(partitions)
			request.MaxBytes, request.Reads = maxReadAheadCursors, request.Reads[consumer*maxReadAheadCursors:][:maxReadAheadCursors]
			for i := range request.Reads {
				request.Reads[i].MaxBytes = 1
			}
			n.newFetching(request).start(done)
		}, finish)
	}))
	if held := n.awaitReadAhead(); held == 0 || held > maxReadAheadBytes+2*recordBytes {
		t.Errorf("%d MiB were read ahead", held>>20)
	}
}
