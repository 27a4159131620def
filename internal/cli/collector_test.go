package cli

import (
	"testing"
	"time"
)

const mebibyte = 1 << 20

func TestGarbageFollowsPointersAndNotRecords(t *testing.T) {
	for _, c := range []struct {
		liveMiB, scannedMiB float64
		want                int
	}{{0, 0, 300}, {6, 1, 200}, {48, 1, 25}, {200, 100, 50}, {200, 210, 100}, {1000, 1, 10}} {
		if got := (&pacer{minGarbageBytes: nodeGarbageBytes}).percent(c.liveMiB*mebibyte, c.scannedMiB*mebibyte, time.Time{}); got != c.want {
			t.Errorf("%v MiB live, of which %v are scanned: got %d%%, want %d%%", c.liveMiB, c.scannedMiB, got, c.want)
		}
	}
}

func TestHeapGoalOutlastsAnEbbButNotALull(t *testing.T) {
	p := pacer{minGarbageBytes: nodeGarbageBytes}
	start := time.Now()
	p.percent(68*mebibyte, mebibyte, start)
	if got := p.percent(20*mebibyte, mebibyte, start.Add(goalLifetime/4)); got != 200 {
		t.Errorf("soon after a goal of 80 MiB: got %d%%, want 200%%", got)
	}
	if got := p.percent(20*mebibyte, mebibyte, start.Add(2*goalLifetime)); got != 60 {
		t.Errorf("long after: got %d%%, want 60%%", got)
	}
}
