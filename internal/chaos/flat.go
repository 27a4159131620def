package chaos

import (
	"fmt"
	"slices"
)

// mostGrowth is what a flat series may gain from the middle third of a run to the last.
const mostGrowth = 0.10

// fewestSamples is how many a third must have to be judged.
const fewestSamples = 10

var flatRule = fmt.Sprintf("flat: the median of the last third is at most %.0f%% above that of the middle third; the first third is warm-up", 100*mostGrowth)

// A series is the samples of one quantity, in each third of a run.
type series [3][]float64

// add takes a sample from when this share of the run had passed.
func (s *series) add(share, value float64) {
	if third := int(3 * share); third < len(s) {
		s[third] = append(s[third], value)
	}
}

// median is not moved by a collection, a compaction or an outage, as a mean or a peak would be.
func (s *series) median(third int) float64 {
	if len(s[third]) == 0 {
		return 0
	}
	return slices.Sorted(slices.Values(s[third]))[len(s[third])/2]
}

func (s *series) growth() float64 { return s.median(2)/s.median(1) - 1 }

// checkFlat applies flatRule.
func (s *series) checkFlat() error {
	switch {
	case min(len(s[1]), len(s[2])) < fewestSamples:
		return fmt.Errorf("has only %d and %d samples in the last two thirds", len(s[1]), len(s[2]))
	case s.median(1) <= 0:
		return fmt.Errorf("was measured as %v", s.median(1))
	case s.growth() > mostGrowth:
		return fmt.Errorf("grew by %.1f%%", 100*s.growth())
	}
	return nil
}
