package service

import (
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestConsumersThatCatchUpShareAnEighthOfAStrainedDisk(t *testing.T) {
	var pace catchUpPace
	for i, step := range []struct {
		now              time.Duration
		bytes            int
		writtenPerSecond float64
		rest             time.Duration
	}{
		{0, 1000, 0, 0},
		{0, 1000, 32_000, 250 * time.Millisecond},
		{0, 1000, 32_000, 500 * time.Millisecond},
		{0, 0, 32_000, 0},
		{time.Second, 1000, 32_000, 250 * time.Millisecond},
		{time.Second, 1 << 30, 1, maxCatchUpDebt},
	} {
		if rest := pace.charge(step.now, step.bytes, step.writtenPerSecond); rest != step.rest {
			t.Errorf("step %d: a rest of %v, want %v", i, rest, step.rest)
		}
	}
}

// withStrainedDisk calls test once a writer to partitions 0 and 1 has waited for the disk for ten seconds.
// Partition 2 has four batches from before that.
func withStrainedDisk(t *testing.T, configs map[string]string, test func(node)) {
	synctest.Test(t, func(t *testing.T) {
		const batchBytes = 600 << 10
		n := openNode(t, 3, configs)
		for range 4 {
			n.fill(3, batchBytes)
		}
		n.disk.syncNanos.Store(int64(470 * time.Millisecond))
		var writer sync.WaitGroup
		var stop atomic.Bool
		defer writer.Wait()
		defer stop.Store(true)
		writer.Go(func() {
			for !stop.Load() {
				n.fill(2, batchBytes)
			}
		})
		time.Sleep(10 * time.Second)
		test(n)
	})
}

func TestAPacedConsumerCatchesUpWithASteadyWriter(t *testing.T) {
	withStrainedDisk(t, nil, func(n node) {
		var offsets [2]int64
		for began := time.Now(); ; {
			request, lag := fetchFromStart(2), int64(0)
			for i, offset := range offsets {
				request.Reads[i].Offset = offset
			}
			must(n.t, n.Fetch(n.t.Context(), request))
			for i, read := range request.Reads {
				offsets[i] += int64(len(read.Batches))
				lag = max(lag, read.EndOffset-offsets[i])
			}
			if lag == 0 {
				return
			}
			if time.Since(began) > 15*time.Second {
				n.t.Fatalf("it began about 25 batches behind, and is now %d behind", lag)
			}
			time.Sleep(request.Rest)
		}
	})
}

func TestAConsumerIsNotPacedWhereRetentionIsNear(t *testing.T) {
	for name, test := range map[string]struct {
		configs map[string]string
		rests   bool
	}{
		"far":          {map[string]string{"retention.ms": "30000", "retention.bytes": "6000000"}, true},
		"near in time": {map[string]string{"retention.ms": "16000"}, false},
		"near in size": {map[string]string{"retention.bytes": "4000000"}, false},
	} {
		t.Run(name, func(t *testing.T) {
			withStrainedDisk(t, test.configs, func(n node) {
				request := fetchFromStart(3)
				request.Reads = request.Reads[2:]
				if must(n.t, n.Fetch(n.t.Context(), request)); heldBytes(request) == 0 || (request.Rest > 0) != test.rests {
					n.t.Errorf("after %d bytes it is to rest for %v", heldBytes(request), request.Rest)
				}
			})
		})
	}
}
