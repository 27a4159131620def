// Package fuzztest holds the checks that the fuzz targets share.
package fuzztest

import (
	"encoding/binary"
	"runtime/metrics"
	"testing"

	"github.com/quorlog/quorlog/internal/raft"
)

// slackBytes allows for the runtime counting small objects a span at a time.
const slackBytes = 2 << 20

// WantAllocationBelow fails the test if the process allocates much more than limitBytes during run.
func WantAllocationBelow(t *testing.T, limitBytes int, run func()) {
	t.Helper()
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	before := sample[0].Value.Uint64()
	run()
	metrics.Read(sample)
	if allocated := sample[0].Value.Uint64() - before; allocated > uint64(limitBytes)+slackBytes {
		t.Fatalf("%d bytes were allocated, where %d should do", allocated, limitBytes)
	}
}

// SealEntries corrects the checksum of each whole entry at the front of b, in place.
func SealEntries(b []byte) {
	for len(b) >= raft.EntryHeaderBytes && raft.Entry(b).Size() <= len(b) {
		e := raft.Entries(b).First()
		binary.LittleEndian.PutUint32(e, raft.Entry(raft.AppendEntry(nil, e.Position(), e.Kind(), e.Payload())).Checksum())
		b = b[len(e):]
	}
}
