package transport

import (
	"bytes"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/quorlog/quorlog/internal/raft"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A node is a Transport that records its callbacks and its log.
type node struct {
	*Transport
	t       testing.TB
	changed chan struct{}

	mu     sync.Mutex
	events []string // "connected 2", "lost 2", "frame 2"
	frames [][]byte
	log    bytes.Buffer
}

func listen(t testing.TB) net.Listener {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { l.Close() })
	return l
}

func startNode(t testing.TB, id raft.NodeID, options ...func(*Config)) *node {
	t.Helper()
	n := &node{t: t, changed: make(chan struct{}, 1)}
	cfg := Config{
		Self:      id,
		Logger:    slog.New(slog.NewTextHandler(n, &slog.HandlerOptions{Level: slog.LevelDebug})),
		Receive:   func(from raft.NodeID, frame []byte) { n.record("frame", from, frame) },
		Lost:      func(peer raft.NodeID) { n.record("lost", peer) },
		Connected: func(peer raft.NodeID) { n.record("connected", peer) },
	}
	for _, option := range options {
		option(&cfg)
	}
	if cfg.Listener == nil {
		cfg.Listener = listen(t)
	}
	cfg.Advertise = cfg.Listener.Addr().String()
	n.Transport = Start(cfg)
	t.Cleanup(func() {
		if err := n.Close(); err != nil {
			t.Error(err)
		}
	})
	return n
}

func (n *node) record(kind string, peer raft.NodeID, frame ...[]byte) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.events = append(n.events, fmt.Sprint(kind, " ", peer))
	n.frames = append(n.frames, frame...)
	signal(n.changed)
}

func (n *node) Write(line []byte) (int, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	signal(n.changed)
	return n.log.Write(line)
}

func (n *node) list(peers ...*node) {
	addresses := map[raft.NodeID]string{}
	for _, p := range peers {
		addresses[p.cfg.Self] = p.cfg.Advertise
	}
	n.SetPeers(addresses)
}

// connect has a list b, and waits until each can send to the other.
func connect(a, b *node) {
	a.list(b)
	a.awaitEvent(fmt.Sprint("connected ", b.cfg.Self), 1)
	b.awaitEvent(fmt.Sprint("connected ", a.cfg.Self), 1)
}

// await waits for a condition, which runs with the records locked.
func (n *node) await(what string, holds func() bool) {
	n.t.Helper()
	deadline := time.After(30 * time.Second)
	for {
		n.mu.Lock()
		ok := holds()
		n.mu.Unlock()
		if ok {
			return
		}
		select {
		case <-n.changed:
		case <-deadline:
			n.t.Fatalf("node %d never saw %s\nevents: %q\n%s", n.cfg.Self, what, slices.Compact(n.history()), n.logged())
		}
	}
}

func (n *node) awaitEvent(event string, times int) {
	n.t.Helper()
	n.await(event, func() bool { return count(n.events, event) >= times })
}

func (n *node) awaitFrames(want int) (frames [][]byte) {
	n.t.Helper()
	n.await(fmt.Sprint(want, " frames"), func() bool { frames = n.frames; return len(frames) >= want })
	return frames
}

func (n *node) awaitWarning(text string) {
	n.t.Helper()
	n.await("a warning of "+text, func() bool {
		for line := range strings.Lines(n.log.String()) {
			if strings.Contains(line, "level=WARN") && strings.Contains(line, text) {
				return true
			}
		}
		return false
	})
}

func (n *node) history() []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.events)
}

func (n *node) logged() string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.log.String()
}

func count(events []string, event string) (n int) {
	for _, e := range events {
		if e == event {
			n++
		}
	}
	return n
}

// holdReceive makes Receive wait until release is called.
func holdReceive() (option func(*Config), release func()) {
	gate := make(chan struct{})
	return func(cfg *Config) {
		receive := cfg.Receive
		cfg.Receive = func(from raft.NodeID, frame []byte) { <-gate; receive(from, frame) }
	}, sync.OnceFunc(func() { close(gate) })
}

func text(s string) [][]byte { return [][]byte{[]byte(s)} }
