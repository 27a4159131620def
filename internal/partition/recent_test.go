package partition

import (
	"testing"
	"time"
)

func TestRecordsAreRecentForAFewSpans(t *testing.T) {
	for _, gap := range []time.Duration{recentSpan / 10, recentSpan * 9 / 10, recentSpan, recentSpan * 19 / 10, 5 * recentSpan} {
		var r recency
		// The record at each offset is applied that many gaps from the start.
		for end := range Offset(100) {
			r.advance(time.Duration(end)*gap, extent{end: end})
			oldestRecent, newestOld := time.Duration(end-r.older.end)*gap, time.Duration(end-r.older.end+1)*gap
			if oldestRecent > 3*recentSpan+gap || (r.older.end > 0 && newestOld < recentSpan) {
				t.Fatalf("with gaps of %v, a record of %v is recent and one of %v is not", gap, oldestRecent, newestOld)
			}
		}
	}
}
