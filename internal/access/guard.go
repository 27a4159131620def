package access

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// Lease is how long a node trusts its Policy after the controller has confirmed it.
	// So it is the longest that a node which is cut off allows what has been revoked.
	Lease      = 5 * time.Second
	renewAfter = 500 * time.Millisecond
	// lapsedWait outlasts an election, so that clients do not notice one.
	lapsedWait = 3 * time.Second
	// refreshWait is how long a node whose lease holds waits to be exactly up to date.
	refreshWait = 500 * time.Millisecond
)

// ErrUnconfirmed is no verdict on the client, which should try again or elsewhere.
var ErrUnconfirmed = errors.New("this node cannot confirm its users and ACLs with the controller: check that a majority of the nodes is up")

// A Guard is one node's use of its Policy. Its methods may be called from any goroutine.
type Guard struct {
	*Policy

	confirm func(timeout time.Duration, done func(confirmed bool))
	born    time.Time
	// expiry is when the lease ends, counted from born.
	expiry   atomic.Int64
	renewing atomic.Bool

	traffic  meter[quotaKey]
	failures meter[Client]
	// hashing is held to hash a password.
	hashing chan struct{}
	// proven has, by user, the last password that was right, signed with provenKey.
	proven    sync.Map
	provenKey []byte
}

// NewGuard returns a Guard with no lease. confirm must not block. It reports, within
// the timeout, whether the policy has every change that was committed before the call.
func NewGuard(policy *Policy, confirm func(timeout time.Duration, done func(confirmed bool))) *Guard {
	return &Guard{Policy: policy, confirm: confirm, born: time.Now(), hashing: make(chan struct{}, 1), provenKey: []byte(rand.Text())}
}

// Current returns nil if the Policy may be acted on. It waits only if the lease
// has lapsed, and one that is in use is renewed before it does.
func (g *Guard) Current(ctx context.Context) error {
	left := g.leaseLeft()
	if left <= 0 {
		return g.Refresh(ctx)
	}
	if left < Lease-renewAfter && g.renewing.CompareAndSwap(false, true) {
		g.renew(lapsedWait, func() { g.renewing.Store(false) })
	}
	return nil
}

// Refresh is Current, but first tries to learn of every change that any node has acknowledged.
func (g *Guard) Refresh(ctx context.Context) error {
	wait, ended := lapsedWait, make(chan struct{})
	if g.leaseLeft() > refreshWait {
		wait = refreshWait
	}
	g.renew(wait, func() { close(ended) })
	select {
	case <-ended:
	case <-ctx.Done():
		return ctx.Err()
	}
	if g.leaseLeft() <= 0 {
		return ErrUnconfirmed
	}
	return nil
}

func (g *Guard) leaseLeft() time.Duration { return time.Duration(g.expiry.Load()) - time.Since(g.born) }

// renew dates the lease from the question, since the answer may be slow.
func (g *Guard) renew(timeout time.Duration, ended func()) {
	next := int64(time.Since(g.born) + Lease)
	g.confirm(timeout, func(confirmed bool) {
		for old := g.expiry.Load(); confirmed && old < next && !g.expiry.CompareAndSwap(old, next); {
			old = g.expiry.Load()
		}
		ended()
	})
}
