package engine

import (
	"container/heap"
	"time"

	"github.com/quorlog/quorlog/internal/raft"
)

// A Timer calls a function in the first turn at or after its time.
type Timer struct {
	fire   func()
	at     raft.Time
	engine *Engine
	// slot is the timer's place in the heap plus one, or zero if it is not set.
	slot int
}

// After sets a timer.
func (e *Engine) After(delay time.Duration, fire func()) *Timer {
	t := &Timer{fire: fire}
	e.schedule(t, e.now+delay)
	return t
}

// Stop cancels the timer, if it is set.
func (t *Timer) Stop() {
	if t != nil && t.slot > 0 {
		heap.Remove(&t.engine.timers, t.slot-1)
	}
}

// schedule makes t fire no later than at.
func (e *Engine) schedule(t *Timer, at raft.Time) {
	switch {
	case at == raft.Never:
	case t.slot == 0:
		t.at, t.engine = at, e
		heap.Push(&e.timers, t)
	case at < t.at:
		t.at = at
		heap.Fix(&e.timers, t.slot-1)
	}
}

// Deadline returns when the next turn is due, if nothing arrives before.
func (e *Engine) Deadline() raft.Time {
	if len(e.timers) == 0 {
		return raft.Never
	}
	return e.timers[0].at
}

func (e *Engine) fireTimers() {
	for e.Deadline() <= e.now {
		t := e.timers[0]
		t.Stop()
		t.fire()
	}
}

type timers []*Timer

func (h timers) Len() int           { return len(h) }
func (h timers) Less(i, j int) bool { return h[i].at < h[j].at }

func (h timers) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].slot, h[j].slot = i+1, j+1
}

func (h *timers) Push(item any) {
	t, _ := item.(*Timer)
	*h = append(*h, t)
	t.slot = len(*h)
}

func (h *timers) Pop() any {
	last := len(*h) - 1
	t := (*h)[last]
	(*h)[last], *h, t.slot = nil, (*h)[:last], 0
	return t
}
