package chaos

import (
	"fmt"
	"testing"
)

func TestOnlyASeriesThatHasStoppedGrowingIsFlat(t *testing.T) {
	const seconds = 1800
	sawtooth := func(second int) int { return 100 + second%40 }
	for _, test := range []struct {
		name  string
		every int
		value func(second int) int
		want  string
	}{
		{"constant", 1, func(int) int { return 100 }, "<nil>"},
		{"sawtooth", 1, sawtooth, "<nil>"},
		{"plateau after the warm-up", 1, func(s int) int { return min(s, 600) }, "<nil>"},
		{"a late spike", 1, func(s int) int { return 100 + 900*(s/1700) }, "<nil>"},
		{"falling", 1, func(s int) int { return 2000 - s }, "<nil>"},
		{"a leak from nothing", 1, func(s int) int { return s }, "grew by 66.7%"},
		{"one descriptor at each kill", 1, func(s int) int { return 80 + s/15 }, "grew by 28.6%"},
		{"a leak under a sawtooth", 1, func(s int) int { return sawtooth(s) + s/30 }, "grew by 13.4%"},
		{"a leak that begins late", 1, func(s int) int { return 100 + max(0, s-1200)/20 }, "grew by 15.0%"},
		{"never measured", 1, func(int) int { return 0 }, "was measured as 0"},
		{"seldom measured", 100, sawtooth, "has only 6 and 6 samples in the last two thirds"},
	} {
		var s series
		for second := 0; second <= seconds; second += test.every {
			s.add(float64(second)/seconds, float64(test.value(second)))
		}
		if got := fmt.Sprint(s.checkFlat()); got != test.want {
			t.Errorf("%s: got %s, want %s", test.name, got, test.want)
		}
	}
}
