package quorlog_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
)

// A network is in memory, so that tests run on the fake clock of a synctest bubble.
type network struct {
	mu        sync.Mutex
	listeners map[string]*listener
	cut       map[[2]string]bool
}

type listener struct {
	address string
	conns   chan net.Conn
	closed  chan struct{}
	once    sync.Once
}

func (l *listener) Network() string { return "memory" }
func (l *listener) String() string  { return l.address }
func (l *listener) Addr() net.Addr  { return l }

func (l *listener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func address(id int) string { return fmt.Sprintf("node%d.test:1", id) }

func (n *network) listen(address string) *listener {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.listeners[address] = &listener{address: address, conns: make(chan net.Conn), closed: make(chan struct{})}
	return n.listeners[address]
}

func (n *network) isCut(from, to string) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.cut[[2]string{from, to}]
}

func (n *network) dial(ctx context.Context, from, to string) (net.Conn, error) {
	n.mu.Lock()
	l := n.listeners[to]
	n.mu.Unlock()
	if l == nil || n.isCut(from, to) {
		return nil, errors.New("unreachable")
	}
	near, far := net.Pipe()
	select {
	case l.conns <- far:
		return &cuttable{Conn: near, isCut: func() bool { return n.isCut(from, to) }}, nil
	case <-l.closed:
		return nil, errors.New("refused")
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// A cuttable connection loses its bytes in silence while it is cut, and breaks once it is healed.
type cuttable struct {
	net.Conn
	isCut func() bool
	lost  bool
}

func (c *cuttable) Write(p []byte) (int, error) {
	if c.isCut() {
		c.lost = true
		return len(p), nil
	}
	if c.lost {
		return 0, net.ErrClosed
	}
	return c.Conn.Write(p)
}
