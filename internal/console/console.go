// Package console serves a node's HTTP endpoints: health, metrics and profiles.
package console

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/pprof"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/access"
	"github.com/quorlog/quorlog/internal/host"
	"github.com/quorlog/quorlog/internal/secure"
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
	Node *host.Host
	// Credentials, if set, make it HTTPS.
	Credentials *secure.Credentials
	// Guard, if set, closes all but the probes to users without an ACL.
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
	node := config.Node
	mux := http.NewServeMux()
	mux.Handle("GET /healthz", check(node, node.Engine().Err))
	mux.Handle("GET /readyz", check(node, func() error {
		if !node.Engine().Ready() {
			return errors.New("the node has not joined its cluster")
		}
		return nil
	}))
	// Any other page is guarded without a thought. A profile shows more, and costs the node more.
	mux.Handle("/", guarded(config.Guard, kmsg.ACLOperationDescribe, pages(config)))
	mux.Handle("/debug/", guarded(config.Guard, kmsg.ACLOperationAlter, profiles()))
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

func pages(config Config) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(config.Node.Collector(), collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	if config.Credentials != nil {
		registry.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "quorlog_certificate_expiry_timestamp_seconds", Help: "When the node's certificate, or an authority behind it, ends.",
		}, func() float64 { return float64(config.Credentials.Expiry().Unix()) }))
	}
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	return mux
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

// check answers with the result of test, run on the engine's goroutine. So a
// node whose engine is stuck fails too.
func check(node *host.Host, test func() error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), 5*time.Second)
		defer cancel()
		if err := node.Call(ctx, func(done func(error)) { done(test()) }); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		_, _ = fmt.Fprintln(w, "ok")
	}
}

// Close closes the listener and every connection.
func (s *Server) Close() error {
	err := s.server.Close()
	<-s.done
	return err
}
