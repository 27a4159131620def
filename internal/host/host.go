package host

import (
	"cmp"
	"context"
	cryptorand "crypto/rand"
	"crypto/tls"
	"math/rand/v2"
	"net"
	"sync/atomic"
	"time"

	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/memory"
)

// Config describes a node.
type Config struct {
	// Engine's Network and UnixMilli, and its store's Runner and Rand, are set by the host.
	Engine engine.Options
	// Memory gives the limits that Engine leaves at zero. The default is memory.Ample.
	Memory memory.Plan
	// Listener takes peers' connections. It is nil for a node that is alone.
	Listener net.Listener
	Dial     func(ctx context.Context, address string) (net.Conn, error)
	// TLS, if set, is asked at each handshake with a peer.
	TLS func() *tls.Config
}

// A Host is a running node. Its methods may be called from any goroutine.
type Host struct {
	engine  *engine.Engine
	network *network
	inbox   inbox
	workers workers
	turns
	// handOver makes the loop the engine's owner.
	handOver chan struct{}
	isolated atomic.Bool
	stopped  chan struct{}
	err      error
	closeErr error
}

// Open opens the node's store. Nothing runs, and the App is not called, until Start.
func Open(config Config) (*Host, error) {
	h := &Host{handOver: make(chan struct{}, 1), stopped: make(chan struct{})}
	h.inbox.emptied.L, h.inbox.owned = &h.inbox.mu, true // by Start
	h.workers.init(h.onJobEnded)
	h.network = &network{host: h, config: config}
	var seed [32]byte
	_, _ = cryptorand.Read(seed[:]) // it never fails
	options := config.Engine
	options.Network, options.Store.Runner, options.Store.Rand = h.network, (*runner)(h), rand.New(rand.NewChaCha8(seed))
	plan, l := cmp.Or(config.Memory, memory.Ample()), &options.Limits
	l.CacheBytes, l.BacklogBytes = cmp.Or(l.CacheBytes, plan.Cache), cmp.Or(l.BacklogBytes, plan.Backlog)
	l.WindowBytes, l.RewriteBytes = cmp.Or(l.WindowBytes, plan.Window), cmp.Or(l.RewriteBytes, plan.Rewrite)
	options.Store.TailBytes, h.inbox.limitBytes = plan.Tails, plan.Inbox
	options.UnixMilli = func() int64 { return time.Now().UnixMilli() }
	var err error
	h.engine, err = engine.Open(options)
	return h, err
}

// Start starts the node.
func (h *Host) Start() {
	h.network.start()
	h.start, h.timer = time.Now(), time.NewTimer(0)
	h.handOver <- struct{}{}
	go h.loop()
}

// Engine returns the engine, which only posted functions may use.
func (h *Host) Engine() *engine.Engine { return h.engine }

// Post has the engine's goroutine call f, after all that was posted before.
// It reports false, and f is never called, if the node has stopped.
func (h *Host) Post(f func()) bool { return h.deliver(event{call: f}, false) }

// Call posts f, and waits until f or something that it starts calls done. If
// ctx ends first, that work goes on: it must not touch what the caller then uses.
func (h *Host) Call(ctx context.Context, f func(done func(error))) error {
	result := make(chan error, 1)
	h.Post(func() { f(func(err error) { result <- err }) })
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return ctx.Err()
	case <-h.stopped:
		select {
		case err := <-result:
			return err
		default:
			return h.err
		}
	}
}

// Isolate drops every packet to and from the node's peers, or stops doing so.
func (h *Host) Isolate(isolated bool) { h.isolated.Store(isolated) }

// Done is closed once the node has stopped, by Close or by a failure.
func (h *Host) Done() <-chan struct{} { return h.stopped }

// Err returns nil until Done is closed, and then why: engine.ErrStopped after Close.
func (h *Host) Err() error {
	select {
	case <-h.stopped:
		return h.err
	default:
		return nil
	}
}

// Abandon starts to stop the node with no hand-over, for when its peers stop too.
func (h *Host) Abandon() { h.Post(h.engine.Stop) }

// Leave starts to stop the node, once every group can keep its majority without it.
func (h *Host) Leave() { h.Post(h.engine.Leave) }

// Close hands leadership over, stops the node and waits for its goroutines.
func (h *Host) Close() error {
	h.Post(h.engine.Shutdown)
	<-h.stopped
	return h.closeErr
}
