package cli

import "testing"

func TestGarbageFollowsPointersAndNotRecords(t *testing.T) {
	for _, c := range []struct {
		liveMiB, scannedMiB uint64
		want                int
	}{{0, 0, 100}, {4, 1, 100}, {48, 1, 25}, {200, 100, 50}, {200, 210, 100}, {1000, 1, 10}} {
		if got := garbagePercent(c.liveMiB<<20, c.scannedMiB<<20); got != c.want {
			t.Errorf("%d MiB live, of which %d are scanned: got %d%%, want %d%%", c.liveMiB, c.scannedMiB, got, c.want)
		}
	}
}
