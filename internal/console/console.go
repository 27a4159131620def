// Package console serves a node's HTTP endpoints: health, metrics and profiles.
package console

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/pprof"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/quorlog/quorlog/internal/host"
)

// A Server is a running console.
type Server struct {
	server *http.Server
	done   chan struct{}
}

// Serve starts the console of node on listener.
func Serve(listener net.Listener, node *host.Host) *Server {
	registry := prometheus.NewRegistry()
	registry.MustRegister(node.Collector(), collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	mux.Handle("GET /healthz", check(node, node.Engine().Err))
	mux.Handle("GET /readyz", check(node, func() error {
		if !node.Engine().Ready() {
			return errors.New("the node has not joined its cluster")
		}
		return nil
	}))
	mux.HandleFunc("GET /debug/pprof/", pprof.Index)
	mux.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("GET /debug/pprof/trace", pprof.Trace)
	s := &Server{server: &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}, done: make(chan struct{})}
	go func() {
		defer close(s.done)
		_ = s.server.Serve(listener) // it ends with Close
	}()
	return s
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
