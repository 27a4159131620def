package access

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/quorlog/quorlog/internal/pause"
)

// maxBuckets bounds a meter's memory, whatever names clients make up.
const maxBuckets = 20_000

var errHeldTooLong = errors.New("the client is too far past its rate to be held until it is within it")

// A meter is token buckets that each hold a second's worth, and may go into debt.
type meter[K comparable] struct {
	mutex   sync.Mutex
	buckets map[K]*bucket
	sweptAt time.Time
}

type bucket struct {
	balance, rate float64
	at            time.Time
}

func (b *bucket) balanceAt(now time.Time) float64 {
	return min(b.balance+now.Sub(b.at).Seconds()*b.rate, b.rate)
}

// A draw is a use of the bucket for key, or of that for shared while there is no room for more.
type draw[K comparable] struct {
	key, shared  K
	rate, amount float64
	// unlessOwing takes nothing from a bucket that is in debt.
	unlessOwing bool
}

// take returns how long the bucket will be in debt, or zero if unlessOwing has let the amount be taken.
func (m *meter[K]) take(d draw[K]) time.Duration {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	now := time.Now()
	b := m.bucket(d, now)
	b.balance, b.rate, b.at = min(b.balanceAt(now), d.rate), d.rate, now
	if d.unlessOwing && b.balance >= 0 {
		b.balance -= d.amount
		return 0
	}
	if !d.unlessOwing {
		b.balance -= d.amount
	}
	if b.balance >= 0 {
		return 0
	}
	return max(time.Duration(min(-b.balance/b.rate, 24*time.Hour.Seconds())*float64(time.Second)), time.Millisecond)
}

func (m *meter[K]) bucket(d draw[K], now time.Time) *bucket {
	if b := m.buckets[d.key]; b != nil {
		return b
	}
	if m.buckets == nil {
		m.buckets = map[K]*bucket{}
	}
	if now.Sub(m.sweptAt) > time.Second { // A full bucket is as good as none.
		maps.DeleteFunc(m.buckets, func(_ K, b *bucket) bool { return b.balanceAt(now) >= b.rate })
		m.sweptAt = now
	}
	if len(m.buckets) >= maxBuckets {
		d.key = d.shared
	}
	if m.buckets[d.key] == nil {
		m.buckets[d.key] = &bucket{balance: d.rate, rate: d.rate, at: now}
	}
	return m.buckets[d.key]
}

// holdWhile waits until owed gives zero. It asks at least once a second, since a rate may change.
func holdWhile(ctx context.Context, longest time.Duration, owed func() time.Duration) error {
	for {
		wait := min(owed(), time.Second)
		if wait == 0 {
			return nil
		}
		if longest -= wait; longest < 0 {
			return errHeldTooLong
		}
		if err := pause.For(ctx, wait); err != nil {
			return err
		}
	}
}
