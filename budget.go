package quorlog

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"
)

// A budget is a node's back-pressure. A group may take more only while it holds
// no more than is left free, so one that is stuck leaves room for the rest.
type budget struct {
	// limitBytes bounds the proposals that have not ended.
	limitBytes int64
	usedBytes  atomic.Int64
	waiting    atomic.Int32

	mu    sync.Mutex
	freed chan struct{}
}

func (b *budget) tryAcquire(held *atomic.Int64, bytes int64) bool {
	for {
		used := b.usedBytes.Load()
		if free := b.limitBytes - used; bytes > free || held.Load() > free {
			return false
		}
		if b.usedBytes.CompareAndSwap(used, used+bytes) {
			held.Add(bytes)
			return true
		}
	}
}

var errNoRoom = errors.New("too many earlier proposals on this node have yet to end")

func (b *budget) acquire(ctx context.Context, held *atomic.Int64, bytes int64, patience time.Duration) error {
	if b.tryAcquire(held, bytes) {
		return nil
	}
	timeout := time.NewTimer(patience)
	defer timeout.Stop()
	b.waiting.Add(1)
	defer b.waiting.Add(-1)
	for {
		b.mu.Lock()
		if b.freed == nil {
			b.freed = make(chan struct{})
		}
		freed := b.freed
		b.mu.Unlock()
		if b.tryAcquire(held, bytes) {
			return nil
		}
		select {
		case <-freed:
		case <-timeout.C:
			return errNoRoom
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (b *budget) release(held *atomic.Int64, bytes int64) {
	held.Add(-bytes)
	if b.usedBytes.Add(-bytes); b.waiting.Load() == 0 {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.freed != nil {
		close(b.freed)
		b.freed = nil
	}
}
