package service

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/quorlog/quorlog/internal/batch/batchtest"
)

func TestALookupByTimeIsRightAndInASteadyLogTakesAboutOneRead(t *testing.T) {
	const batches, lookups = 400, 100
	for name, gap := range map[string]func(*rand.Rand) int64{
		"steady": func(r *rand.Rand) int64 { return 995 + r.Int64N(10) },
		"uneven": func(r *rand.Rand) int64 { return 1<<r.IntN(20) - 1000 },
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
				must(t, n.ListOffsets(t.Context(), queries))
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
