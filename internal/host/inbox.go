package host

import (
	"sync"

	"github.com/quorlog/quorlog/internal/raft"
)

// maxInboxBytes bounds the packets that wait for the engine. Past it, peers' connections are not read.
const maxInboxBytes = 64 << 20

// An event is a function to call, or else a packet.
type event struct {
	call   func()
	from   raft.NodeID
	packet []byte
}

// An inbox hands events to the engine's goroutine a turn's worth at a time.
type inbox struct {
	mu      sync.Mutex
	emptied sync.Cond
	events  []event
	bytes   int
	closed  bool
	filled  chan struct{}
}

func (b *inbox) init() { b.emptied.L, b.filled = &b.mu, make(chan struct{}, 1) }

func (b *inbox) put(e event) bool {
	b.mu.Lock()
	for len(e.packet) > 0 && b.bytes > maxInboxBytes {
		b.emptied.Wait()
	}
	if b.closed {
		b.mu.Unlock()
		return false
	}
	first := len(b.events) == 0
	b.events, b.bytes = append(b.events, e), b.bytes+len(e.packet)
	b.mu.Unlock()
	if first {
		select {
		case b.filled <- struct{}{}:
		default:
		}
	}
	return true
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

func (b *inbox) closeIfEmpty() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = len(b.events) == 0
	return b.closed
}
