package console

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/quorlog/quorlog/internal/pause"
	"github.com/quorlog/quorlog/internal/service"
)

const (
	probeTimeout = 5 * time.Second
	// readinessLife bounds the work that anyone can cause, since probes need no login.
	readinessLife = 100 * time.Millisecond
	// readinessGrace outlasts a handover or a new topic's elections, which should not take a node out of service.
	readinessGrace = 400 * time.Millisecond
)

// alive runs on the engine's goroutine, so a node whose engine is stuck fails.
func alive(node *service.Service) http.Handler {
	return probe(func(ctx context.Context) error {
		return node.Host().Call(ctx, func(done func(error)) { done(node.Host().Engine().Err()) })
	})
}

func ready(node *service.Service) http.Handler {
	caughtUp := remember(readinessLife, func(ctx context.Context) (struct{}, error) { return struct{}{}, node.CaughtUp(ctx) })
	return probe(func(ctx context.Context) error {
		for began := time.Now(); ; {
			if _, err := caughtUp(ctx); err == nil || time.Since(began) > readinessGrace || pause.For(ctx, readinessLife) != nil {
				return err
			}
		}
	})
}

func probe(test func(context.Context) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), probeTimeout)
		defer cancel()
		if err := test(ctx); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		_, _ = fmt.Fprintln(w, "ok")
	})
}
