package service

import (
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// LatencyBuckets counts a Histogram's bounds: 125 µs, doubling up to 16 s.
	LatencyBuckets = 18
	firstBound     = 125 * time.Microsecond
	// keptSamples is five minutes' worth.
	keptSamples = 300
)

// LatencyBound returns the longest time that falls in a bucket.
func LatencyBound(bucket int) time.Duration { return firstBound << bucket }

// A Histogram counts times by bucket. The last has those past every bound.
type Histogram [LatencyBuckets + 1]uint64

// Count returns how many times there are.
func (h *Histogram) Count() (count uint64) {
	for _, n := range h {
		count += n
	}
	return count
}

// Quantile estimates the time that this share of them did not pass. It returns zero if there are none.
func (h *Histogram) Quantile(share float64) time.Duration {
	rank, low := share*float64(h.Count()), time.Duration(0)
	for bucket, n := range h {
		high := LatencyBound(min(bucket, LatencyBuckets-1))
		if n > 0 && rank <= float64(n) {
			return low + time.Duration(rank/float64(n)*float64(high-low))
		}
		rank, low = rank-float64(n), high
	}
	return 0
}

// A Latency times one kind of request, with no lock.
type Latency struct {
	buckets [LatencyBuckets + 1]atomic.Uint64
	micros  atomic.Int64
}

// Observe counts a request.
func (l *Latency) Observe(took time.Duration) {
	l.buckets[min(bits.Len64(uint64(max(took-1, 0)/firstBound)), LatencyBuckets)].Add(1)
	l.micros.Add(took.Microseconds())
}

// Read returns the times so far, and their sum in seconds.
func (l *Latency) Read() (h Histogram, seconds float64) {
	for i := range h {
		h[i] = l.buckets[i].Load()
	}
	return h, float64(l.micros.Load()) / 1e6
}

// Traffic counts what a node's Kafka clients do. Any goroutine may use it, and the zero value is ready.
type Traffic struct {
	// The first two count what was acknowledged. Bytes are those of batches, as compressed.
	ProducedRecords, ProducedBytes, FetchedBytes atomic.Uint64
	Connections                                  atomic.Int64

	// latencies has a *Latency by API, and refusals an *atomic.Uint64 by error.
	latencies, refusals sync.Map

	mutex   sync.Mutex
	samples []Sample
	// totals are the counts at sampledAt.
	totals    Sample
	sampledAt time.Time
}

// A Sample is the traffic of about one second.
type Sample struct {
	Seconds                                      float64
	ProducedRecords, ProducedBytes, FetchedBytes uint64
	Produces                                     Histogram
}

// Latency returns the timer of an API, which the caller should keep.
func (t *Traffic) Latency(api string) *Latency {
	latency, _ := t.latencies.LoadOrStore(api, new(Latency))
	return latency.(*Latency)
}

// Latencies yields each API's timer.
func (t *Traffic) Latencies(yield func(api string, latency *Latency) bool) {
	t.latencies.Range(func(api, latency any) bool { return yield(api.(string), latency.(*Latency)) })
}

// Produced counts a request's outcomes.
func (t *Traffic) Produced(writes []Write) {
	var records, bytes uint64
	for i := range writes {
		if w := &writes[i]; w.Err == nil {
			records, bytes = records+uint64(w.Records), bytes+uint64(w.Bytes)
		} else {
			count, _ := t.refusals.LoadOrStore(w.Err.Message, new(atomic.Uint64))
			count.(*atomic.Uint64).Add(1)
		}
	}
	t.ProducedRecords.Add(records)
	t.ProducedBytes.Add(bytes)
}

// Refusals yields how many batches have had each error.
func (t *Traffic) Refusals(yield func(reason string, count uint64) bool) {
	t.refusals.Range(func(reason, count any) bool { return yield(reason.(string), count.(*atomic.Uint64).Load()) })
}

// Tick ends a Sample and begins the next. It is to be called each second.
func (t *Traffic) Tick(now time.Time) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	totals := Sample{ProducedRecords: t.ProducedRecords.Load(), ProducedBytes: t.ProducedBytes.Load(), FetchedBytes: t.FetchedBytes.Load()}
	totals.Produces, _ = t.Latency("Produce").Read()
	sample := Sample{
		Seconds:         now.Sub(t.sampledAt).Seconds(),
		ProducedRecords: totals.ProducedRecords - t.totals.ProducedRecords,
		ProducedBytes:   totals.ProducedBytes - t.totals.ProducedBytes,
		FetchedBytes:    totals.FetchedBytes - t.totals.FetchedBytes,
	}
	for i := range sample.Produces {
		sample.Produces[i] = totals.Produces[i] - t.totals.Produces[i]
	}
	if !t.sampledAt.IsZero() && sample.Seconds > 0 {
		t.samples = append(t.samples[max(0, len(t.samples)+1-keptSamples):], sample)
	}
	t.totals, t.sampledAt = totals, now
}

// Samples returns the latest, the newest last.
func (t *Traffic) Samples() []Sample {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return slices.Clone(t.samples)
}

// Traffic returns the node's counts.
func (s *Service) Traffic() *Traffic { return &s.traffic }
