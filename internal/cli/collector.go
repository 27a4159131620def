package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"time"
)

const (
	// nodeGarbageBytes keeps a node from collecting all the time. A command that streams records needs more
	// for that, since each short line becomes some hundreds of bytes with pointers in them.
	nodeGarbageBytes, streamGarbageBytes = 12 << 20, 48 << 20
	// goalLifetime is about how long the heap keeps a size that it no longer needs.
	goalLifetime = 5 * time.Second
)

// paceCollector replaces Go's rule for how large the heap may grow. GOGC overrides it.
func paceCollector(minGarbageBytes float64) {
	if os.Getenv("GOGC") == "" {
		pacing.Do((&pacer{minGarbageBytes: minGarbageBytes, collected: time.Now()}).pace)
	}
}

var pacing sync.Once

type pacer struct {
	minGarbageBytes, goalBytes float64
	collected                  time.Time
}

// pace runs after each collection.
func (p *pacer) pace() {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/total:bytes"}}
	metrics.Read(samples)
	debug.SetGCPercent(p.percent(float64(samples[0].Value.Uint64()), float64(samples[1].Value.Uint64()), time.Now()))
	runtime.AddCleanup(new(*byte), (*pacer).pace, p)
}

// percent lets garbage grow with the memory that holds pointers, which is what a collection costs, and not with
// all that is live. Most of a busy node's heap is records, so Go's own rule would double it to save next to nothing.
//
// The goal falls only slowly. Records come and go in waves, and the runtime would
// give memory back at each ebb, to fault it in again a moment later.
func (p *pacer) percent(liveBytes, scannedBytes float64, now time.Time) int {
	kept := p.goalBytes * max(0, 1-now.Sub(p.collected).Seconds()/goalLifetime.Seconds())
	p.goalBytes = max(kept, liveBytes+max(min(scannedBytes, liveBytes), p.minGarbageBytes, liveBytes/10))
	p.collected = now
	// Go takes the percentage of 4 MiB as the least goal, so a smaller heap must not inflate it.
	return int(100 * (p.goalBytes - liveBytes) / max(liveBytes, 4<<20))
}
