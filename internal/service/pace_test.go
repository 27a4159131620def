package service

import (
	"testing"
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
