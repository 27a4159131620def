package partition

import (
	"testing"
	"time"
)

func TestAPauseDoesNotLengthenTheRestAfterAFullDisk(t *testing.T) {
	for name, c := range map[string]struct {
		took, want time.Duration
		bytes      int64
	}{
		"a small replica":            {took: time.Millisecond, bytes: 2000, want: 4 * time.Millisecond},
		"a small one that is paused": {took: time.Minute, bytes: 2000, want: 4 * time.Second},
		"a large one":                {took: time.Minute, bytes: 10 << 30, want: 4 * time.Minute},
	} {
		if got := restAfterFilling(c.took, c.bytes); got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
