package console

import (
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"net/http/pprof"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/access"
	"github.com/quorlog/quorlog/internal/secure"
	"github.com/quorlog/quorlog/internal/service"
)

const (
	maxConnections = 256
	maxHeaderBytes = 16 << 10
	readTimeout    = 10 * time.Second
	// writeTimeout ends a response that is not read. A profile's own length is added to it.
	writeTimeout = 30 * time.Second
	idleTimeout  = 2 * time.Minute

	plainAnswer = "HTTP/1.0 400 Bad Request\r\nContent-Type: text/plain\r\n\r\nThis port takes only TLS: use https://\n"
)

// Config describes a console.
type Config struct {
	Node *service.Service
	// Names are those that a request may have as its Host, each with or without a port.
	// Addresses, localhost, the machine's name and those in the certificate need not be listed.
	Names []string
	// Credentials, if set, make it HTTPS.
	Credentials *secure.Credentials
	// Guard, if set, closes all but the probes to strangers, and shows a user only what its ACLs allow.
	Guard  *access.Guard
	Logger *slog.Logger
}

// A Server is a running console.
type Server struct {
	server *http.Server
	done   chan struct{}
}

// Serve starts a console on listener.
func Serve(listener net.Listener, config Config) *Server {
	pages := http.NewServeMux()
	handlePages(pages, config.Node)
	pages.Handle("GET /metrics", needing(kmsg.ACLOperationDescribe, metrics(config)))
	// A profile shows more, and costs the node more.
	pages.Handle("GET /debug/", needing(kmsg.ACLOperationAlter, profiles()))
	mux := http.NewServeMux()
	mux.Handle("GET /healthz", alive(config.Node))
	mux.Handle("GET /readyz", ready(config.Node))
	mux.Handle("/", newOwnNames(config).shield(admitted(config.Guard, pages)))
	if config.Credentials != nil {
		listener = secure.Listen(listener, secure.ListenerConfig{
			TLS: func() *tls.Config { return config.Credentials.Clients(secure.TLS) }, PlainAnswer: plainAnswer, Logger: config.Logger,
		})
	}
	s := &Server{done: make(chan struct{}), server: &http.Server{
		Handler: mux, ConnState: boundConnections(), MaxHeaderBytes: maxHeaderBytes,
		ReadTimeout: readTimeout, WriteTimeout: writeTimeout, IdleTimeout: idleTimeout,
		ErrorLog: slog.NewLogLogger(config.Logger.Handler(), slog.LevelWarn),
	}}
	go func() {
		defer close(s.done)
		_ = s.server.Serve(listener) // it ends with Close
	}()
	return s
}

func profiles() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /debug/pprof/", pprof.Index)
	mux.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("GET /debug/pprof/trace", pprof.Trace)
	return mux
}

// boundConnections closes the oldest connection to make room, so that idle ones cannot keep a probe out.
func boundConnections() func(net.Conn, http.ConnState) {
	lobby := secure.NewLobby(maxConnections)
	var leaves sync.Map
	return func(conn net.Conn, state http.ConnState) {
		switch state {
		case http.StateNew:
			leaves.Store(conn, lobby.Enter(conn))
		case http.StateClosed, http.StateHijacked:
			if leave, entered := leaves.LoadAndDelete(conn); entered {
				leave.(func())()
			}
		}
	}
}

// Close closes the listener and every connection.
func (s *Server) Close() error {
	err := s.server.Close()
	<-s.done
	return err
}
