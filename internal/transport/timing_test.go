package transport

import (
	"context"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/quorlog/quorlog/internal/raft"
)

// A network joins nodes by pipes, so that they can run on fake time.
type network struct {
	listeners sync.Map
	silent    atomic.Bool // writes vanish, as they do into a cut cable
}

type pipeListener struct {
	net.UnixAddr
	conns  chan net.Conn
	closed context.Context
	stop   context.CancelFunc
}

func (l *pipeListener) Addr() net.Addr { return &l.UnixAddr }
func (l *pipeListener) Close() error   { l.stop(); return nil }

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed.Done():
		return nil, net.ErrClosed
	}
}

type cable struct {
	net.Conn
	network *network
}

func (c cable) Write(b []byte) (int, error) {
	if c.network.silent.Load() {
		return len(b), nil
	}
	return c.Conn.Write(b)
}

// Close is not seen at the other end of a cut cable.
func (c cable) Close() error {
	if c.network.silent.Load() {
		return c.SetDeadline(time.Now())
	}
	return c.Conn.Close()
}

func (w *network) at(address string) func(*Config) {
	return func(cfg *Config) {
		l := &pipeListener{UnixAddr: net.UnixAddr{Name: address}, conns: make(chan net.Conn)}
		l.closed, l.stop = context.WithCancel(context.Background())
		w.listeners.Store(address, l)
		cfg.Listener, cfg.Dial = l, w.dial
	}
}

// silentAddress neither accepts nor refuses, as when its machine has gone.
const silentAddress = "silent"

func (w *network) dial(ctx context.Context, address string) (net.Conn, error) {
	if address == silentAddress {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	found, ok := w.listeners.Load(address)
	if !ok {
		return nil, syscall.ECONNREFUSED
	}
	near, far := net.Pipe()
	select {
	case <-found.(*pipeListener).closed.Done():
		return nil, syscall.ECONNREFUSED
	case found.(*pipeListener).conns <- cable{far, w}:
		return cable{near, w}, nil
	}
}

// chat sends heartbeats both ways for a while.
func chat(a, b *node, d time.Duration) {
	for end := time.Now().Add(d); time.Now().Before(end); time.Sleep(100 * time.Millisecond) {
		a.Send(b.cfg.Self, nil)
		b.Send(a.cfg.Self, nil)
	}
	synctest.Wait()
}

func TestSilentConnectionIsDroppedAndRedialled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var w network
		a, b := startNode(t, 1, w.at("a")), startNode(t, 2, w.at("b"))
		b.list(a)
		connect(a, b)
		chat(a, b, 3*idleTimeout)
		if slices.Contains(a.history(), "lost 2") {
			t.Fatal("a busy connection was dropped")
		}

		w.silent.Store(true)
		chat(a, b, idleTimeout+pulseInterval)
		if !slices.Contains(a.history(), "lost 2") || !slices.Contains(b.history(), "lost 1") {
			t.Fatal("a silent connection was kept")
		}

		w.silent.Store(false)
		before := count(b.history(), "frame 1")
		chat(a, b, handshakeTimeout+2*maxBackoff)
		if count(b.history(), "frame 1") == before {
			t.Fatal("no frame arrived after the network healed")
		}
	})
}

func TestPeerThatDialsIsDialledAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var w network
		a := startNode(t, 1, w.at("a"))
		a.SetPeers(map[raft.NodeID]string{2: "b"})
		time.Sleep(time.Minute)
		began := time.Now()
		connect(startNode(t, 2, w.at("b")), a)
		if waited := time.Since(began); waited != 0 {
			t.Errorf("waited %v for a back-off", waited)
		}
	})
}

func TestPeerThatLeftASilentAddressIsSoonDialledAtItsNewOne(t *testing.T) {
	for _, away := range []time.Duration{time.Second, handshakeTimeout + time.Second} {
		synctest.Test(t, func(t *testing.T) {
			var w network
			a := startNode(t, 1, w.at("a"))
			a.SetPeers(map[raft.NodeID]string{2: silentAddress})
			time.Sleep(away)
			began := time.Now()
			connect(startNode(t, 2, w.at("b")), a)
			if waited := time.Since(began); waited > maxBackoff {
				t.Errorf("after %v away, it waited %v to be dialled", away, waited)
			}
		})
	}
}

func TestCloseDoesNotWaitForAPeerThatDoesNotRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var w network
		hold, release := holdReceive()
		defer release()
		a, b := startNode(t, 1, w.at("a")), startNode(t, 2, w.at("b"), hold)
		connect(a, b)
		a.Send(2, text("held"))
		a.Send(2, [][]byte{make([]byte, 2*readBufferBytes)})
		began := time.Now()
		a.Close()
		if waited := time.Since(began); waited != closeGrace {
			t.Errorf("Close took %v, want %v", waited, closeGrace)
		}
	})
}
