package kafka

import (
	"bufio"
	"context"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/access"
	"github.com/quorlog/quorlog/internal/service"
)

// A connection is one client's socket and its calls in flight.
type connection struct {
	server  *Server
	backend Backend
	socket  net.Conn
	// listener is the one that the client came in on.
	listener *Listener
	berth
	// freeBerth is called under the server's mutex, any number of times.
	freeBerth func()
	identity
	// ctx ends when no response can reach the client any more.
	ctx    context.Context
	cancel context.CancelFunc

	arrivals, hugeArrivals, requests, responses, smallResponses account
	// The waits for a new frame, for the rest of one, and for the client to read.
	listening, receiving, sending stopwatch

	// writes belongs to the backend.
	writes service.Connection

	queue      chan *call
	unanswered atomic.Int32
	// allowedBytes is how much of the allowance they have.
	allowedBytes atomic.Int32
	// wake tells the writer that a call is ready or that the queue has closed.
	wake chan struct{}

	patienceMutex sync.Mutex
	patience      context.Context
	losePatience  context.CancelFunc

	// The reader owns these.
	input *bufio.Reader
	// largestFrameBytes is the largest frame that has arrived whole.
	largestFrameBytes int
	// leaveLobby is set until the client has logged in.
	leaveLobby func()
	// lastTurn closes when the latest call that runs in turn has run.
	lastTurn chan struct{}

	// The writer owns these. pending is nil while there is nothing to send.
	pending         *output
	lastOutputBytes int
	// restUntil is when the next fetch may start.
	restUntil time.Time
}

// A call is a request from its first byte to its response.
type call struct {
	api           *api
	version       int16
	correlationID int32
	frame         *frame
	// surplusBytes of a Produce follow its frame, and have yet to be read.
	surplusBytes int
	// arrived counts from the server's birth.
	arrived time.Duration

	// costBytes is the memory in use. What exceeds freeBytes is in the budget.
	costBytes, freeBytes int

	// authorized is set once the API's rule has seen the call, and amend is what that does to the response.
	authorized bool
	amend      func(kmsg.Response)
	// allowance is nil unless the call counts against a quota.
	allowance *access.Allowance

	// answer appends the response, if there is one. The writer calls it, once
	// ready is set and all earlier calls are answered. An error ends the connection.
	answer func() error
	ready  atomic.Bool
}

func newConnection(s *Server, listener *Listener, socket net.Conn, berth berth) *connection {
	c := &connection{
		server:         s,
		backend:        s.backend,
		socket:         socket,
		listener:       listener,
		berth:          berth,
		arrivals:       account{budget: &s.arrivals},
		hugeArrivals:   account{budget: &s.hugeArrivals},
		requests:       account{budget: &s.requests},
		smallResponses: account{budget: &s.smallResponses},
		responses:      account{budget: &s.responses},
		queue:          make(chan *call, berth.maxQueuedCalls),
		wake:           make(chan struct{}, 1),
		input:          bufio.NewReaderSize(socket, berth.readBufferBytes),
	}
	c.ctx, c.cancel = context.WithCancel(s.ctx)
	return c
}

// abort closes the socket. The reader and the writer then wind down by themselves.
func (c *connection) abort() {
	c.cancel()
	_ = c.socket.Close()
}

func (c *connection) markReady(call *call) {
	call.ready.Store(true)
	c.wakeWriter()
}

func (c *connection) wakeWriter() {
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

// patient returns a context for a long poll, which ends at the next hurry.
func (c *connection) patient() context.Context {
	c.patienceMutex.Lock()
	defer c.patienceMutex.Unlock()
	if c.patience == nil {
		c.patience, c.losePatience = context.WithCancel(c.ctx)
	}
	return c.patience
}

// hurry makes the long polls that are queued now answer with what they have.
// The reader does this whenever it stops reading, since it can then no longer
// see the client leave.
func (c *connection) hurry() {
	c.patienceMutex.Lock()
	defer c.patienceMutex.Unlock()
	if c.patience != nil {
		c.losePatience()
		c.patience, c.losePatience = nil, nil
	}
}

// charge waits until the call may use more memory. Only the reader calls it.
func (c *connection) charge(call *call, bytes int) error {
	// A call that holds its frame goes first, or such calls would fill the budget
	// while the backend had nothing to do.
	place := inLine
	if call.costBytes > 0 {
		place = atFront
	}
	due := call.addCost(bytes)
	if due == 0 {
		return nil
	}
	// A little more for a whole frame needs no wait, which could be for a request that takes seconds to decompress.
	if call.frame != nil && place == atFront && call.costBytes <= cap(call.frame.bytes)*9/8 {
		c.requests.borrow(due)
		return nil
	}
	// A client may have left, but its acks=0 writes are still wanted.
	err := c.requests.take(c.server.ctx, due, place)
	if err != nil {
		call.addCost(-bytes)
	}
	return err
}

func (c *connection) refund(call *call, bytes int) {
	c.requests.adjust(call.addCost(-bytes))
}

// addCost returns the change in what the call owes the budget.
func (call *call) addCost(bytes int) int {
	before := max(call.costBytes, call.freeBytes)
	call.costBytes += bytes
	return max(call.costBytes, call.freeBytes) - before
}

// tryReserve takes memory for the next response, only if that is free now. Only the writer calls it.
func (c *connection) tryReserve(bytes int) bool {
	return c.server.isSmall(bytes) && c.smallResponses.tryTake(bytes) || c.responses.tryTake(bytes)
}

// reserve waits for memory for the next response.
func (c *connection) reserve(bytes int) error {
	a := &c.responses
	if c.server.isSmall(bytes) {
		a = &c.smallResponses
	}
	defer a.settle()
	return a.take(c.ctx, bytes, inLine)
}

// reservation returns the account that pays for the pending responses.
func (c *connection) reservation() *account {
	if c.smallResponses.holds() {
		return &c.smallResponses
	}
	return &c.responses
}
