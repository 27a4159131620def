package host

import (
	"errors"
	"runtime"
	"time"

	"github.com/quorlog/quorlog/internal/raft"
)

// One goroutine at a time owns the engine, and is "the engine's goroutine" to all
// else. Under load that is the loop. But a reader or a worker that finds the
// engine at rest takes one turn itself, since waking the loop would cost a lone
// write more than the turn does.

// turns is what the engine's owner keeps between turns.
type turns struct {
	start   time.Time
	timer   *time.Timer
	timerAt raft.Time
	events  []event
	// fresh are the jobs that the workers have yet to be given, and jobs counts all that have not ended.
	fresh []job
	jobs  int
}

// deliver queues an event, and reports false if the node has stopped. A caller that is free may be lent the engine.
func (h *Host) deliver(e event, free bool) bool {
	queued, owner := h.inbox.put(e)
	if owner && free {
		h.turn()
		owner = h.engine.Err() != nil || !h.inbox.release(false)
	}
	if owner {
		h.handOver <- struct{}{}
	}
	return queued
}

func (h *Host) loop() {
	defer h.timer.Stop()
	rearm := func() { h.timerAt = raft.Never }
	for ended := false; !ended; {
		select {
		case <-h.timer.C:
			h.Post(rearm)
		case <-h.handOver:
			for released := false; !released; released = h.inbox.release(ended) {
				// The loop is woken ahead of other goroutines that are about to post. Letting
				// them go first makes one turn, with one packet for each peer, of many.
				runtime.Gosched()
				h.turn()
				ended = h.engine.Err() != nil && h.jobs == 0
			}
		}
	}
	h.workers.close()
	h.err, h.closeErr = h.engine.Err(), errors.Join(h.network.close(), h.engine.Close())
	close(h.stopped)
}

// turn takes all that arrived during the last one. There is no other batching.
func (h *Host) turn() {
	e := h.engine
	h.events = h.inbox.swap(h.events)
	e.Advance(time.Since(h.start))
	for i := range h.events {
		event := &h.events[i]
		if event.endsJob {
			h.jobs--
		}
		if event.call != nil {
			event.call()
		} else {
			e.Receive(event.from, event.packet)
		}
	}
	clear(h.events)
	e.Flush()
	h.startJobs()
	if due := e.Deadline(); due < h.timerAt {
		h.timer.Reset(due - time.Since(h.start))
		h.timerAt = due
	}
}

func (h *Host) startJobs() {
	if len(h.fresh) > 0 {
		h.workers.add(h.fresh)
		clear(h.fresh)
		h.fresh = h.fresh[:0]
	}
}

func (h *Host) onJobEnded(done func(), free bool) { h.deliver(event{call: done, endsJob: true}, free) }

type runner Host

func (r *runner) Run(work, done func()) { r.fresh, r.jobs = append(r.fresh, job{work, done}), r.jobs+1 }
