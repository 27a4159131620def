package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
)

// minGarbageBytes keeps a node with a small heap from collecting all the time.
const minGarbageBytes = 12 << 20

// paceCollector lets garbage grow with the memory that holds pointers, which is
// what a collection costs, and not with all that is live. Most of a busy node's
// heap is records, so Go's own rule would double it to save next to nothing.
// GOGC overrides this.
var paceCollector = sync.OnceFunc(func() {
	if os.Getenv("GOGC") == "" {
		pace(100)
	}
})

// pace runs after each collection.
func pace(percent int) {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/total:bytes"}}
	metrics.Read(samples)
	// Setting it stops the world, so small changes are let pass.
	if wanted := garbagePercent(samples[0].Value.Uint64(), samples[1].Value.Uint64()); 4*wanted > 5*percent || 5*wanted < 4*percent {
		percent = wanted
		debug.SetGCPercent(percent)
	}
	runtime.AddCleanup(new(*byte), pace, percent)
}

func garbagePercent(liveBytes, scannedBytes uint64) int {
	return int(min(max(100*max(scannedBytes, minGarbageBytes)/max(liveBytes, 1), 10), 100))
}
