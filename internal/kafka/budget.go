package kafka

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
)

// A budget shares a number of bytes among connections, first come first served.
//
// A request takes its memory in steps, so requests that are part way could fill
// the budget and wait for each other for ever. Therefore one account at a time
// may overdraw until it has all it needs. The next may do so only when the budget
// is back within its limit, so the excess is at most one request.
type budget struct {
	limitBytes int

	mutex     sync.Mutex
	usedBytes int
	overdrawn *account
	waiters   []*waiter
}

type waiter struct {
	account *account
	bytes   int
	granted chan struct{}
}

// An account is one connection's share of a budget.
type account struct {
	budget    *budget
	heldBytes atomic.Int64
}

// A place is where a wait joins the line.
type place bool

const (
	atBack  place = false
	atFront place = true
)

// take waits for bytes. It may overdraw, so settle must follow it.
func (a *account) take(ctx context.Context, bytes int, place place) error {
	b := a.budget
	b.mutex.Lock()
	if (len(b.waiters) == 0 || place == atFront || b.overdrawn == a) && b.grant(a, bytes) {
		b.mutex.Unlock()
		return nil
	}
	w := &waiter{account: a, bytes: bytes, granted: make(chan struct{})}
	if place == atFront {
		b.waiters = slices.Insert(b.waiters, 0, w)
	} else {
		b.waiters = append(b.waiters, w)
	}
	b.mutex.Unlock()

	select {
	case <-w.granted:
		return nil
	case <-ctx.Done():
	}
	b.mutex.Lock()
	defer b.mutex.Unlock()
	i := slices.Index(b.waiters, w)
	if i < 0 {
		return nil // It was granted after all.
	}
	b.waiters = slices.Delete(b.waiters, i, i+1)
	b.grantWaiters()
	return ctx.Err()
}

// tryTake takes bytes only if they are free now.
func (a *account) tryTake(bytes int) bool {
	b := a.budget
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return len(b.waiters) == 0 && b.usedBytes+bytes <= b.limitBytes && b.grant(a, bytes)
}

// settle gives up the right to overdraw.
func (a *account) settle() {
	b := a.budget
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if b.overdrawn == a {
		b.overdrawn = nil
		b.grantWaiters()
	}
}

// adjust records bytes that are already in use or, if negative, gives bytes back.
func (a *account) adjust(bytes int) {
	if bytes == 0 {
		return
	}
	b := a.budget
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.usedBytes += bytes
	a.heldBytes.Add(int64(bytes))
	b.grantWaiters()
}

func (a *account) empty()      { a.adjust(-a.held()) }
func (a *account) held() int   { return int(a.heldBytes.Load()) }
func (a *account) holds() bool { return a.held() > 0 }

func (b *budget) grant(a *account, bytes int) bool {
	if b.usedBytes+bytes > b.limitBytes && b.overdrawn != a {
		if b.overdrawn != nil || b.usedBytes > b.limitBytes {
			return false
		}
		b.overdrawn = a
	}
	b.usedBytes += bytes
	a.heldBytes.Add(int64(bytes))
	return true
}

func (b *budget) grantWaiters() {
	for len(b.waiters) > 0 && b.grant(b.waiters[0].account, b.waiters[0].bytes) {
		close(b.waiters[0].granted)
		b.waiters[0] = nil
		b.waiters = b.waiters[1:]
	}
}

func (b *budget) freeBytes() int {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.limitBytes - b.usedBytes
}

// contended reports whether anyone is waiting.
func (b *budget) contended() bool {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return len(b.waiters) > 0
}
