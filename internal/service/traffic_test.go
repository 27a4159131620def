package service

import (
	"testing"
	"time"
)

func TestATimeFallsInTheFirstBucketThatItDoesNotPass(t *testing.T) {
	for took, want := range map[time.Duration]int{0: 0, firstBound: 0, firstBound + 1: 1, time.Millisecond: 3, time.Millisecond + 1: 4, time.Hour: LatencyBuckets} {
		var l Latency
		l.Observe(took)
		if h, _ := l.Read(); h[want] != 1 {
			t.Errorf("%v gave %v", took, h)
		}
	}
}

func TestQuantilesAreInterpolated(t *testing.T) {
	h := Histogram{4: 98, 8: 2} // from 1 to 2 ms, and from 16 to 32
	if median, tail := h.Quantile(0.49), h.Quantile(0.99); median != 1500*time.Microsecond || tail != 24*time.Millisecond {
		t.Errorf("got %v and %v", median, tail)
	}
}

func TestTrafficKeepsTheLatestSamples(t *testing.T) {
	var traffic Traffic
	for i := range int32(2 * keptSamples) {
		traffic.Produced([]Write{{Records: i}})
		traffic.Tick(time.Unix(2*int64(i), 0))
	}
	if s := traffic.Samples(); len(s) != keptSamples || s[0] != (Sample{Seconds: 2, ProducedRecords: keptSamples}) {
		t.Errorf("got %d samples from %+v", len(s), s[0])
	}
}
