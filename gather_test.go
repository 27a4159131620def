package quorlog

import "testing"

func TestAGatheringWaitsOnlyForWokenCallersAndOnlyWhileItIsSmall(t *testing.T) {
	var g gathering
	posts := 0
	g.post = func() { posts++ }
	expect := func(want int, when string) {
		t.Helper()
		if posts != want {
			t.Fatalf("%s: %d posts, want %d", when, posts, want)
		}
	}
	g.add(nil, true, 1)
	expect(1, "a lone proposal")
	g.waking.Add(2)
	g.admit()
	g.woke()
	expect(1, "a caller has yet to run")
	g.woke()
	expect(2, "the last caller has run, and proposed nothing")

	g.waking.Add(1)
	g.admit()
	g.add(nil, false, enoughBytes)
	expect(3, "there is enough for a round")
}
