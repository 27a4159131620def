package access

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/lograte"
)

const (
	// freshFor is how long after a confirmation requests need not wait for the next.
	freshFor   = 5 * time.Second
	renewAfter = 500 * time.Millisecond
	// longWait outlasts an election. A controller that is silent for longer counts as out of reach.
	longWait = 2 * time.Second
	// shortWait is how long a node whose Policy is fresh waits to be exactly up to date.
	shortWait = 500 * time.Millisecond
	// refusalsPerMinute bounds the logins that are logged, and the denials.
	refusalsPerMinute = 60
)

// ErrBehind is no verdict on the client, which should try again or elsewhere.
var ErrBehind = errors.New("this node has yet to catch up with its cluster's users and ACLs")

// A Standing is how a Policy compares with the controller's.
type Standing int

// The standings.
const (
	// Behind lacks changes that it is about to get, from the controller or from the node's own disk.
	Behind Standing = iota
	// Confirmed has every change that was committed before the question.
	Confirmed
	// CutOff has all that the node ever knew, and no controller has answered.
	CutOff
)

// A Guard is one node's use of its Policy. Its methods may be called from any goroutine.
type Guard struct {
	*Policy

	confirm func(timeout time.Duration, done func(Standing))
	log     *lograte.Log
	born    time.Time
	// freshUntil is counted from born.
	freshUntil atomic.Int64
	renewing   atomic.Bool
	// cutOff is set while awaitController runs.
	cutOff atomic.Bool

	traffic  meter[quotaKey]
	failures meter[Client]
	// hashing is held to hash a password.
	hashing chan struct{}
	// proven has, by user, the last password that was right, signed with provenKey.
	proven    sync.Map
	provenKey []byte
}

// NewGuard returns a Guard whose Policy has yet to be confirmed. confirm must not block, and waits for the controller no longer than the timeout.
func NewGuard(policy *Policy, confirm func(timeout time.Duration, done func(Standing)), logger *slog.Logger) *Guard {
	return &Guard{
		Policy: policy, confirm: confirm, log: lograte.New(logger, refusalsPerMinute), born: time.Now(),
		hashing: make(chan struct{}, 1), provenKey: []byte(rand.Text()),
	}
}

// Grants reports whether a client may do what it has asked to, and logs a denial.
func (g *Guard) Grants(client Client, operation kmsg.ACLOperation, kind kmsg.ACLResourceType, name string) bool {
	if g.Permitted(client, kind, name).Has(operation) {
		return true
	}
	g.log.Info("the ACLs denied a request", "user", client.User, "client", client.Address, "operation", operation, "type", kind, "name", name[:min(len(name), maxNameBytes)])
	return false
}

// Current returns nil if the Policy may be acted on: the controller has lately confirmed it, or cannot be reached.
// It waits only if neither is known, and a Policy that is in use is confirmed in the background.
func (g *Guard) Current(ctx context.Context) error {
	switch left := g.freshness(); {
	case left <= 0:
		return g.Refresh(ctx)
	case left < freshFor-renewAfter && !g.cutOff.Load() && g.renewing.CompareAndSwap(false, true):
		g.ask(longWait, func(Standing) { g.renewing.Store(false) })
	}
	return nil
}

// Refresh is Current, but first tries to learn of every change that any node has acknowledged.
func (g *Guard) Refresh(ctx context.Context) error {
	if g.cutOff.Load() {
		return nil
	}
	wait, ended := longWait, make(chan struct{})
	if g.freshness() > longWait {
		wait = shortWait
	}
	g.ask(wait, func(Standing) { close(ended) })
	select {
	case <-ended:
	case <-ctx.Done():
		return ctx.Err()
	}
	if g.freshness() <= 0 && !g.cutOff.Load() {
		return ErrBehind
	}
	return nil
}

func (g *Guard) freshness() time.Duration {
	return time.Duration(g.freshUntil.Load()) - time.Since(g.born)
}

// ask dates a confirmation from the question, since the answer may be slow.
func (g *Guard) ask(timeout time.Duration, ended func(Standing)) {
	until := int64(time.Since(g.born) + freshFor)
	g.confirm(timeout, func(standing Standing) {
		for old := g.freshUntil.Load(); standing == Confirmed && old < until && !g.freshUntil.CompareAndSwap(old, until); {
			old = g.freshUntil.Load()
		}
		if standing == CutOff && timeout == longWait && g.cutOff.CompareAndSwap(false, true) {
			g.log.Warn("the controller does not answer, so this node goes by the users and ACLs that it last knew: check that a majority of the nodes is up")
			g.awaitController()
		}
		ended(standing)
	})
}

// awaitController keeps a question open, so that no client has to wait to find out that the controller is still away.
func (g *Guard) awaitController() {
	g.ask(shortWait, func(standing Standing) {
		if standing == CutOff {
			g.awaitController()
		} else {
			g.cutOff.Store(false)
		}
	})
}
