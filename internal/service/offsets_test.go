package service

import (
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/quorlog/quorlog/internal/batch/batchtest"
)

func TestALookupByTimeIsRightAndInASteadyLogTakesAboutOneRead(t *testing.T) {
	const batches, lookups = 400, 100
	for name, gap := range map[string]func(*rand.Rand) int64{
		"steady": func(r *rand.Rand) int64 { return 995 + r.Int64N(10) },
		"uneven": func(r *rand.Rand) int64 { return 1<<r.IntN(20) - 1000 },
		"equal":  func(r *rand.Rand) int64 { return r.Int64N(100) / 99 },
		"back":   func(r *rand.Rand) int64 { return r.Int64N(2001) - 1000 },
	} {
		t.Run(name, func(t *testing.T) {
			n, random := startNode(t, 1), rand.New(rand.NewPCG(1, 2))
			times := []int64{1 << 40}
			for i := range batches {
				n.write(batchtest.New(-1, -1, -1, times[i], make([]byte, 16<<10)))
				times = append(times, times[i]+gap(random))
			}
			times = times[:batches]
			n.disk.reads.Store(0)
			for range lookups {
				queries := []OffsetQuery{{PartitionRef: PartitionRef{testTopic, 0}, LeaderEpoch: -1, Timestamp: times[random.IntN(batches)] - 1 + random.Int64N(3)}}
				before := n.disk.reads.Load()
				must(t, n.ListOffsets(t.Context(), queries))
				// The first batch, six guesses, a bisection and the batch that was found.
				if reads := n.disk.reads.Load() - before; reads > 1+6+9+1 {
					t.Errorf("one lookup read the disk %d times", reads)
				}
				q := queries[0]
				if want := slices.IndexFunc(times, func(at int64) bool { return at >= q.Timestamp }); q.Err != nil || q.Offset != int64(want) {
					t.Fatalf("time %d is at offset %d, not %d: %v", q.Timestamp, want, q.Offset, q.Err)
				}
			}
			if reads := n.disk.reads.Load(); name == "steady" && reads > lookups*3/2 {
				t.Errorf("%d lookups read the disk %d times", lookups, reads)
			}
		})
	}
}

// It measures the heap, so it does not run beside other tests.
func TestLookupsThatWaitForTheDiskDoNotKeepWhatTheyHaveRead(t *testing.T) {
	const batches, lookups = 64, 200
	n := openNode(t, 1, nil)
	for i := range int64(batches) {
		n.write(batchtest.New(-1, -1, -1, 1+i+i/(batches-1)<<40, make([]byte, 40<<10))) // The last time misleads every guess.
	}
	heapBytes := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before, during := heapBytes(), int64(0)
	var mutex sync.Mutex
	n.disk.reads.Store(0)
	n.disk.onRead.Store(new(func(number int64) {
		mutex.Lock() // Later reads wait, or their garbage would be counted.
		defer mutex.Unlock()
		if number == 2*lookups {
			during = heapBytes()
		}
	}))
	queries := slices.Repeat([]OffsetQuery{{PartitionRef: PartitionRef{testTopic, 0}, LeaderEpoch: -1, Timestamp: batches / 2}}, lookups)
	must(t, n.ListOffsets(t.Context(), queries))
	if q := queries[lookups-1]; q.Err != nil || q.Offset != batches/2-1 {
		t.Errorf("it found offset %d: %v", q.Offset, q.Err)
	}
	if during == 0 || during-before > lookups*(20<<10) {
		t.Errorf("%d lookups held %d bytes", lookups, during-before)
	}
}
