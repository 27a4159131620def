package kafka

// Which connections are let in, and how much each may hold outside the budgets.

import (
	"fmt"
	"net"
	"sync"

	"github.com/quorlog/quorlog/internal/memory"
	"github.com/quorlog/quorlog/internal/secure"
)

// A berth is what a connection has for itself.
type berth struct {
	readBufferBytes, maxQueuedCalls int
	// allowanceBytes is what its requests may use outside the budgets, and its responses
	// too. So a client with small needs never waits behind the others.
	allowanceBytes int
	// costBytes is all of the above, with the connection's two goroutines.
	costBytes int
	// socketBufferBytes, if set, stops the kernel from growing each of the socket's buffers to several MiB.
	socketBufferBytes int
}

func (b berth) fit(conn net.Conn) {
	if socket := secure.Socket(conn); socket != nil && b.socketBufferBytes > 0 {
		// They fail only if the socket is closed already.
		_, _ = socket.SetReadBuffer(b.socketBufferBytes), socket.SetWriteBuffer(b.socketBufferBytes)
	}
}

// Connections get roomy berths while there is memory for that. A narrow one is only slower.
// Its socket buffers are those that Kafka gives every client.
var (
	roomy  = berth{readBufferBytes: 16 << 10, maxQueuedCalls: 1024, allowanceBytes: 32 << 10, costBytes: 100 << 10}
	narrow = berth{readBufferBytes: 1 << 10, maxQueuedCalls: 64, allowanceBytes: 4 << 10, costBytes: 20 << 10, socketBufferBytes: 100 << 10}
)

const (
	maxConnections = 10_000
	// maxStrangers bounds the connections that have yet to log in.
	maxStrangers = 1024
	// encryptionBytes is what TLS adds to a connection.
	encryptionBytes = 40 << 10
	// The store, the peers and the console need this many open files, and each listener's handshakes more.
	reservedFiles, filesPerListener = 1024, 512
)

// berths counts the open connections, under the server's mutex.
type berths struct {
	// free are how many more connections there may be, and the memory for them and for making them roomy.
	freeCount, freeBytes, freeRoomyBytes int
	// limit says what freeCount began as, and why.
	limit string
}

func newBerths(plan memory.Plan, openFiles, listeners int) berths {
	b := berths{freeCount: maxConnections, limit: fmt.Sprintf("a node takes at most %d", maxConnections)}
	if spare := max(openFiles-reservedFiles-filesPerListener*listeners, openFiles/4); spare < maxConnections {
		b.freeCount, b.limit = spare, fmt.Sprintf("the limit of %d open files leaves room for %d: raise it (ulimit -n)", openFiles, spare)
	}
	b.freeRoomyBytes = max(plan.Connections/16, plan.Connections-maxConnections*(narrow.costBytes+encryptionBytes))
	b.freeBytes = plan.Connections - b.freeRoomyBytes
	return b
}

// strangers returns how many connections may be waiting to log in. They must leave room for those that have.
func (b *berths) strangers() int {
	return max(1, min(maxStrangers, b.freeCount/4, b.freeBytes/(narrow.costBytes+encryptionBytes)/4))
}

// take returns a berth and what frees it, or else why there is none.
func (b *berths) take(encrypted bool) (_ berth, free func(), refusal string) {
	given, bytes, roomyBytes := narrow, narrow.costBytes, 0
	if encrypted {
		bytes += encryptionBytes
	}
	switch extra := roomy.costBytes - narrow.costBytes; {
	case b.freeCount == 0:
		return berth{}, nil, b.limit
	case bytes > b.freeBytes:
		return berth{}, nil, "there is no memory for more: raise --memory"
	case extra <= b.freeRoomyBytes:
		given, roomyBytes = roomy, extra
	}
	add := func(sign int) {
		b.freeCount, b.freeBytes, b.freeRoomyBytes = b.freeCount+sign, b.freeBytes+sign*bytes, b.freeRoomyBytes+sign*roomyBytes
	}
	add(-1)
	return given, func() { add(1) }, ""
}

// open starts to serve a socket, or closes it. It may wait a second for an earlier stranger to log in or make way.
func (s *Server) open(listener *Listener, socket net.Conn) {
	c := s.admit(listener, socket)
	if c == nil {
		_ = socket.Close()
		return
	}
	if !c.authenticated() {
		c.leaveLobby = s.lobby.Enter(aborter{c})
	}
	s.goroutines.Go(c.read)
	s.goroutines.Go(func() {
		c.write()
		s.mutex.Lock()
		defer s.mutex.Unlock()
		c.freeBerth()
		delete(s.connections, c)
		s.traffic.Connections.Add(-1)
	})
}

func (s *Server) admit(listener *Listener, socket net.Conn) *connection {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.ctx.Err() != nil {
		return nil
	}
	berth, free, refusal := s.berths.take(listener.Security.Encrypts())
	for free == nil && s.evictHalfSent() {
		berth, free, refusal = s.berths.take(listener.Security.Encrypts())
	}
	if free == nil {
		s.shortages.Warn("refusing Kafka connections", "client", socket.RemoteAddr(), "open", len(s.connections), "cause", refusal)
		return nil
	}
	berth.fit(socket)
	c := newConnection(s, listener, socket, berth)
	c.identify()
	s.connections[c], c.freeBerth = struct{}{}, sync.OnceFunc(free)
	s.traffic.Connections.Add(1)
	return c
}

// halfSent reports that the client has stopped part way through a request, and waits for no answer.
func (c *connection) halfSent(now int64) bool {
	return c.receiving.seconds(now) > mobStallSeconds && c.unanswered.Load() == 0
}

// evictHalfSent closes one such connection, if there is any. Otherwise a crowd of them could keep everyone else out for minutes.
func (s *Server) evictHalfSent() bool {
	for len(s.halfSent) > 0 {
		c := s.halfSent[0]
		if s.halfSent = s.halfSent[1:]; c.halfSent(s.second.Load()) {
			s.closings.Info("closed a half-sent Kafka connection to make way for a new one", "client", c.socket.RemoteAddr())
			c.abort()
			c.freeBerth()
			return true
		}
	}
	return false
}

type aborter struct{ *connection }

func (a aborter) Close() error {
	a.abort()
	return nil
}
