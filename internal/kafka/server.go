package kafka

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/quorlog/quorlog/internal/access"
	"github.com/quorlog/quorlog/internal/lograte"
	"github.com/quorlog/quorlog/internal/memory"
	"github.com/quorlog/quorlog/internal/pause"
	"github.com/quorlog/quorlog/internal/secure"
	"github.com/quorlog/quorlog/internal/service"
)

const (
	// A client that holds memory which others wait for has stallSeconds to send or take each stepBytes.
	stepBytes    = 512 << 10
	stallSeconds = 5
	// mobStallSeconds is for when so many wait that they would otherwise take minutes to clear.
	mobStallSeconds = 1
	// idleSeconds is Kafka's default for connections.max.idle.ms.
	idleSeconds = 600

	closingsPerMinute = 20
	acceptRetryDelay  = 250 * time.Millisecond
)

// A Server serves Kafka clients on its listeners.
type Server struct {
	listeners []Listener
	// secured is set if any listener authenticates. ACLs then hold on all of them.
	secured bool
	guard   *access.Guard
	backend Backend
	logger  *slog.Logger
	// closings and shortages are for what clients can bring about at will.
	closings, shortages *lograte.Log
	apis                []api
	traffic             *service.Traffic
	// born is what calls are timed from, which takes one reading of the clock where time.Now takes two.
	born time.Time

	// Memory is taken in this order and freed by the next stage, so with one budget a full stage would block the rest.
	// arrivals is for frames much larger than their connection has sent before, requests for all other
	// frames and for requests until they are answered, and responses for what clients have yet to take.
	arrivals, requests, responses budget
	// smallResponses is kept from large ones, so that clients who sit on those hold up no consumer near the end.
	smallResponses budget
	// hugeArrivals is for frames that would take much of arrivals. It has no bytes, so it lends to one at a time.
	hugeArrivals    budget
	maxRequestBytes int
	describing      chan struct{}
	lobby           *secure.Lobby
	// second counts from 1. Reading it is cheaper than setting a deadline for
	// each read and write.
	second atomic.Int64

	ctx        context.Context
	stop       context.CancelFunc
	goroutines sync.WaitGroup

	mutex       sync.Mutex
	connections map[*connection]struct{}
	berths      berths
	// halfSent are the connections that were so a second ago at most.
	halfSent []*connection
}

// Serve starts to serve clients, and returns at once. The server owns the listeners.
func Serve(listeners []Listener, backend Backend, traffic *service.Traffic, plan memory.Plan, logger *slog.Logger) *Server {
	return serve(listeners, backend, traffic, plan, openFileLimit(), logger)
}

func serve(listeners []Listener, backend Backend, traffic *service.Traffic, plan memory.Plan, openFiles int, logger *slog.Logger) *Server {
	s := &Server{
		listeners:      listeners,
		secured:        slices.ContainsFunc(listeners, func(l Listener) bool { return l.Security.Authenticates() }),
		guard:          backend.Guard(),
		backend:        backend,
		logger:         logger,
		closings:       lograte.New(logger, closingsPerMinute),
		shortages:      lograte.New(logger, 1),
		apis:           servedAPIs(),
		arrivals:       budget{limitBytes: plan.Arrivals},
		requests:       budget{limitBytes: plan.Requests},
		responses:      budget{limitBytes: plan.Responses - plan.Responses/4},
		smallResponses: budget{limitBytes: plan.Responses / 4},
		connections:    make(map[*connection]struct{}),
		berths:         newBerths(plan, openFiles, len(listeners)),
		describing:     make(chan struct{}, maxDescribing),
	}
	s.maxRequestBytes, s.lobby = plan.Request, secure.NewLobby(s.berths.strangers())
	s.traffic, s.born = traffic, time.Now()
	for i := range s.apis {
		s.apis[i].latency = traffic.Latency(s.apis[i].name())
	}
	traffic.Tick(s.born)
	s.second.Store(1)
	s.ctx, s.stop = context.WithCancel(context.Background())
	for i := range listeners {
		s.goroutines.Go(func() { s.accept(&listeners[i]) })
	}
	s.goroutines.Go(s.watch)
	return s
}

// Close closes the listeners and the connections, and waits for the server's
// goroutines. It does not wait for writes that the backend has already taken.
// It may be called more than once.
func (s *Server) Close() error {
	// A client that is not reading would find out about an orderly close only by
	// losing a request, and then back off. After a reset its write fails, and it dials again at once.
	for _, c := range s.openConnections() {
		if socket := secure.Socket(c.socket); socket != nil {
			_ = socket.SetLinger(0) // It fails only if the socket is closed already.
		}
	}
	s.stop()
	var errs []error
	for _, listener := range s.listeners {
		if err := listener.Close(); !errors.Is(err, net.ErrClosed) {
			errs = append(errs, err)
		}
	}
	for _, c := range s.openConnections() {
		c.abort()
	}
	s.goroutines.Wait()
	return errors.Join(errs...)
}

func (s *Server) accept(listener *Listener) {
	for {
		socket, err := listener.Accept()
		if err == nil {
			s.open(listener, socket)
			continue
		}
		if s.ctx.Err() != nil || errors.Is(err, net.ErrClosed) {
			return
		}
		s.shortages.Warn("cannot accept a Kafka connection", "error", err)
		if pause.For(s.ctx, acceptRetryDelay) != nil {
			return
		}
	}
}

func (s *Server) isSmall(responseBytes int) bool {
	return responseBytes <= s.smallResponses.limitBytes/32
}

func (s *Server) openConnections() []*connection {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return slices.Collect(maps.Keys(s.connections))
}
