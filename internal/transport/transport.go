package transport

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/quorlog/quorlog/internal/raft"
)

// MaxFrameBytes is the size of the largest frame.
const MaxFrameBytes = 64 << 20

const (
	handshakeTimeout = 5 * time.Second
	idleTimeout      = 10 * time.Second
	pulseInterval    = time.Second
	closeGrace       = 250 * time.Millisecond
	warningInterval  = time.Minute
	minBackoff       = 10 * time.Millisecond
	maxBackoff       = 500 * time.Millisecond

	maxHandshakes = 128  // at once, among accepted connections
	maxPeers      = 1024 // past this, nodes that SetPeers did not list are refused
)

// Config says how to start a Transport. The callbacks may call any method but
// Close, and may block, though Close waits for them.
type Config struct {
	Self raft.NodeID
	// Advertise is told to peers in the handshake, so that a node that is not
	// in their list can be dialled back.
	Advertise string
	// Listener is closed by Close.
	Listener net.Listener
	// Dial defaults to TCP. Names are resolved at each dial.
	Dial func(ctx context.Context, address string) (net.Conn, error)
	// TLS, if set, is asked at each handshake in either direction. Each end must
	// show a certificate with its secure.NodeName. ClientCAs defaults to RootCAs.
	TLS    func() *tls.Config
	Logger *slog.Logger

	// Receive gets each peer's frames in order, one at a time. The frame is
	// the callee's for good.
	Receive func(from raft.NodeID, frame []byte)
	// Lost is called when a connection to or from the peer closes, after that
	// connection's last Receive, or when a dial fails. It is not repeated
	// until the peer has been connected or heard from again.
	Lost func(peer raft.NodeID)
	// Connected is called when Send to the peer starts to work, and when the
	// connection from a lost peer returns while Send still works.
	Connected func(peer raft.NodeID)
	// Twin is called, perhaps again and again, once this node is found to have come with the id of one that runs.
	Twin func(cause error)
}

// A Transport is one node's connections to its peers. Its methods may be
// called from any goroutine.
type Transport struct {
	cfg     Config
	run     uint64
	cluster atomic.Uint64
	// established is set once any peer has kept a connection. This node is then no newcomer.
	established atomic.Bool

	closing    context.Context // ends when Close begins
	beginClose context.CancelFunc
	cut        context.Context // ends when queued frames have had their chance
	cutOff     context.CancelFunc
	senders    sync.WaitGroup
	receivers  sync.WaitGroup

	mu     sync.RWMutex
	peers  map[raft.NodeID]*peer
	warned map[warning]time.Time
}

// Start begins to accept connections. It dials nobody until SetPeers.
func Start(cfg Config) *Transport {
	if cfg.Dial == nil {
		cfg.Dial = func(ctx context.Context, address string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", address)
		}
	}
	if cfg.Logger == nil {
		cfg.Logger = slog.New(slog.DiscardHandler)
	}
	if cfg.Lost == nil {
		cfg.Lost = func(raft.NodeID) {}
	}
	if cfg.Connected == nil {
		cfg.Connected = func(raft.NodeID) {}
	}
	if cfg.Twin == nil {
		cfg.Twin = func(error) {}
	}
	t := &Transport{cfg: cfg, run: rand.Uint64(), peers: map[raft.NodeID]*peer{}, warned: map[warning]time.Time{}}
	t.closing, t.beginClose = context.WithCancel(context.Background())
	t.cut, t.cutOff = context.WithCancel(context.Background())
	t.receivers.Go(t.acceptLoop)
	return t
}

// SetPeers replaces the list of nodes to stay connected to; an entry for this
// node is ignored. A node that is not listed is dialled only while it lists this
// one and keeps a connection to it.
func (t *Transport) SetPeers(addresses map[raft.NodeID]string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closing.Err() != nil {
		return
	}
	for id := range addresses {
		if id != t.cfg.Self {
			t.peerLocked(id)
		}
	}
	for id, p := range t.peers {
		if p.listed == addresses[id] {
			continue
		}
		p.listed = addresses[id]
		p.reconsiderLocked()
	}
}

// SetCluster sets the cluster id, which is zero until founding. Nodes whose
// ids are both set, and differ, exchange no frames.
func (t *Transport) SetCluster(id uint64) { t.cluster.Store(id) }

// Send sends one frame made of parts, and never blocks. It may keep the parts'
// bytes, which must not change, but not the outer slice. The frame is dropped
// if the peer is not connected or its queue is full.
func (t *Transport) Send(to raft.NodeID, parts [][]byte) {
	size := 0
	for _, part := range parts {
		size += len(part)
	}
	if size > MaxFrameBytes {
		t.warn(to, "", refuse(faultOversize, "a frame of %d bytes is over the limit of %d and was not sent: report this bug", size, MaxFrameBytes))
		return
	}
	t.mu.RLock()
	p := t.peers[to]
	t.mu.RUnlock()
	if p == nil {
		return
	}
	if l := p.link.Load(); l != nil {
		l.send(t.cluster.Load(), parts, size)
	}
}

// Close gives queued frames a moment to leave, and closes the listener and
// every connection. No callback runs once it has returned.
func (t *Transport) Close() error {
	t.mu.Lock() // so that no sender starts once the wait has begun
	t.beginClose()
	t.mu.Unlock()
	err := t.cfg.Listener.Close()

	grace := time.AfterFunc(closeGrace, t.cutOff)
	t.senders.Wait()
	grace.Stop()
	t.cutOff()
	t.receivers.Wait()
	if err != nil && !errors.Is(err, net.ErrClosed) {
		return fmt.Errorf("closing the peer listener: %w", err)
	}
	return nil
}

// signal wakes whoever waits, or next waits, on a channel of capacity one.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
