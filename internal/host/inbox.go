package host

import (
	"sync"

	"github.com/quorlog/quorlog/internal/raft"
)

// An event is a function to call, or else a packet.
type event struct {
	call func()
	// endsJob is set if call is a job's done.
	endsJob bool
	from    raft.NodeID
	packet  []byte
}

// An inbox hands events to the engine a turn's worth at a time, and says who owns the engine.
type inbox struct {
	// limitBytes bounds the packets that wait. Past it, peers' connections are not read.
	limitBytes int

	mu      sync.Mutex
	emptied sync.Cond
	events  []event
	bytes   int
	// owned is set from when an event finds the engine at rest until a turn leaves no more to do.
	owned, closed bool
}

// put queues an event. If the engine was at rest, the caller now owns it.
func (b *inbox) put(e event) (queued, owner bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for len(e.packet) > 0 && b.bytes > b.limitBytes {
		b.emptied.Wait()
	}
	if b.closed {
		return false, false
	}
	b.events, b.bytes = append(b.events, e), b.bytes+len(e.packet)
	owner, b.owned = !b.owned, true
	return true, owner
}

// swap returns the events, and reuses spare for the next ones.
func (b *inbox) swap(spare []event) []event {
	b.mu.Lock()
	defer b.mu.Unlock()
	events := b.events
	b.events, b.bytes = spare[:0], 0
	b.emptied.Broadcast()
	return events
}

// release gives the engine up, and closes the inbox if it has ended. It refuses while events are waiting.
func (b *inbox) release(ended bool) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.events) > 0 {
		return false
	}
	b.owned, b.closed = false, ended
	return true
}
