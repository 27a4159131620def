package service

import (
	"testing"
	"time"
)

const recordBytes = 512 << 10

func fetchFromStart(partitions int32) *Fetch {
	request := &Fetch{MinBytes: 1, MaxBytes: maxFetchBytes}
	for i := range partitions {
		request.Reads = append(request.Reads, Read{PartitionRef: PartitionRef{testTopic, i}, LeaderEpoch: -1, MaxBytes: 1 << 20})
	}
	return request
}

func heldBytes(requests ...*Fetch) (bytes int) {
	for _, request := range requests {
		for _, read := range request.Reads {
			for _, b := range read.Batches {
				bytes += len(b)
			}
		}
	}
	return bytes
}

func TestACrowdOfColdFetchesHoldsBoundedMemory(t *testing.T) {
	const partitions, crowd = 4, 2 * maxGatheredBytes / recordBytes
	n := startNode(t, partitions)
	n.fill(partitions, recordBytes)
	requests, most, empty := make([]*Fetch, crowd), 0, 0
	for i := range requests {
		requests[i] = fetchFromStart(partitions)
	}
	must(t, n.call(func(finish func()) {
		forEach(crowd, func(i int, done func()) {
			n.newFetching(requests[i]).start(func() {
				most = max(most, heldBytes(requests...))
				if heldBytes(requests[i]) == 0 {
					empty++
				}
				requests[i].Reads = nil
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
			watching, held = f.watching, heldBytes(request)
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
	// Two partitions are read, each once to find the offset and once for its records.
	if read := n.disk.readBytes.Load(); heldBytes(request) < recordBytes || read < recordBytes || read > 5*recordBytes {
		t.Errorf("a response of %d bytes read %d from the disk", heldBytes(request), read)
	}
}
