package event

import (
	"fmt"
	"testing"
)

func TestAStormIsOneEventAndKeepsItsCause(t *testing.T) {
	r := Restore(nil, 0)
	r.Add(Event{Kind: Paused, At: 1})
	for i := range 10_000 {
		r.Count(Elected, Succeeding, 2, int64(i), Sample{Group: fmt.Sprint("t", i%100, "/", i)})
	}
	events := r.Events()
	if len(events) != 2 || events[1].Count != 10_000 || len(events[1].Samples) != maxSamples || len(events[1].Topics) != maxTopics || !events[1].MoreTopics {
		t.Fatalf("the events are %+v", events)
	}
	for i := range 3 * Kept {
		r.Count(Elected, Succeeding, 2, int64(100_000+2*stormGapMilli*i), Sample{Group: "t/0"})
	}
	if events = Restore(r.Events(), 0).Events(); len(events) != 1+Kept || events[0].Kind != Paused {
		t.Fatalf("there are %d events, and the first is %+v", len(events), events[0])
	}
}

func TestWhatWasOpenEndsWithItsRun(t *testing.T) {
	r := Restore(nil, 0)
	r.Add(Event{Kind: DiskFull, At: 10, Open: true})
	r.Shift(5)
	if e := Restore(r.Events(), 40).Events()[0]; e.Open || e.At != 15 || e.Until != 40 {
		t.Fatalf("the event is %+v", e)
	}
}
