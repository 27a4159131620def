package partition

import "testing"

func TestForgottenCleaningsOnlyDelayTombstones(t *testing.T) {
	var b bounds
	const count = 1000
	for i := range int64(count) {
		b.compact(Order{At: i, cut: cut{offset: Offset(i + 1)}})
	}
	if len(b.cleanings) != maxCleanings || b.cleanings[maxCleanings-1].end != count {
		t.Fatalf("the cleanings are %v", b.cleanings)
	}
	previous := cleaning{at: -1}
	for _, c := range b.cleanings {
		if c.at != int64(c.end)-1 || c.at-previous.at > count/8 {
			t.Errorf("%v follows %v", c, previous)
		}
		previous = c
	}
}
