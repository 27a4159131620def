package kafka

import (
	"context"
	"slices"
	"sort"
	"sync"
	"sync/atomic"
)

// A budget shares a number of bytes among connections. Those that wait are
// served as if it went to all of them at one rate, so a small need is met before a
// crowd's large ones, and a large one is still met in the end.
//
// A request takes its memory in steps, so requests that are part way could fill
// the budget and wait for each other for ever. Therefore one account at a time
// may overdraw until it has all it needs. The next may do so only when the budget
// is back within its limit, so the excess is at most one request and what is borrowed.
type budget struct {
	limitBytes int

	mutex     sync.Mutex
	usedBytes int
	// borrowedBytes of those were taken without a wait by requests that may yet wait for more.
	borrowedBytes int
	overdrawn     *account
	// waiters are in order of due, and wantedBytes is their sum.
	waiters     []*waiter
	wantedBytes int
	// shared is how much each waiter would have had by now, had it waited from the start.
	shared int64
}

// A mob is at least so many waiters, who would fill the budget four times over.
const mob = 16

type waiter struct {
	account *account
	bytes   int
	// due is the value of shared at which it would have all its bytes.
	due     int64
	granted chan struct{}
}

// An account is one connection's share of a budget.
type account struct {
	budget    *budget
	heldBytes atomic.Int64
	// borrowedBytes is its part of the budget's, and is under that mutex.
	borrowedBytes int
}

// A place is where a wait joins the line.
type place bool

const (
	inLine  place = false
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
	if place == inLine {
		w.due = b.shared + int64(bytes)
	}
	b.waiters = slices.Insert(b.waiters, sort.Search(len(b.waiters), func(i int) bool { return b.waiters[i].due > w.due }), w)
	b.wantedBytes += bytes
	b.grantWaiters()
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
	b.waiters, b.wantedBytes = slices.Delete(b.waiters, i, i+1), b.wantedBytes-bytes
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

// borrow takes bytes at once, even past the limit. Until settle they keep nobody from overdrawing, or all might wait.
func (a *account) borrow(bytes int) {
	b := a.budget
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.usedBytes, b.borrowedBytes, a.borrowedBytes = b.usedBytes+bytes, b.borrowedBytes+bytes, a.borrowedBytes+bytes
	a.heldBytes.Add(int64(bytes))
}

// settle gives up the right to overdraw.
func (a *account) settle() {
	b := a.budget
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.borrowedBytes, a.borrowedBytes = b.borrowedBytes-a.borrowedBytes, 0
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
		if b.overdrawn != nil || b.usedBytes-b.borrowedBytes > b.limitBytes {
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
		b.shared += int64(b.waiters[0].bytes/len(b.waiters) + 1)
		b.wantedBytes -= b.waiters[0].bytes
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

// patience returns for how many seconds a client that holds some of the budget may stall.
func (b *budget) patience() int64 {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	switch {
	case len(b.waiters) == 0:
		return idleSeconds
	case len(b.waiters) >= mob && b.wantedBytes/4 > b.limitBytes:
		return mobStallSeconds
	default:
		return stallSeconds
	}
}

// responsePatience is patience for a budget that can be passed without a wait, since some responses are counted only once they exist.
func (b *budget) responsePatience() int64 {
	if b.freeBytes() < 0 {
		return min(b.patience(), stallSeconds)
	}
	return b.patience()
}

// ifHolding returns the budget's patience if that concerns the account.
func (a *account) ifHolding(patience int64) int64 {
	if a.holds() {
		return patience
	}
	return idleSeconds
}
