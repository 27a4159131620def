package kafka

import (
	"log/slog"
	"net"

	"github.com/quorlog/quorlog/internal/secure"
)

const (
	MaxQueuedCalls = maxQueuedCalls
	StallSeconds   = stallSeconds
	IdleSeconds    = idleSeconds
)

// ServeWithBudgets is Serve with budgets that a test can fill.
func ServeWithBudgets(listener net.Listener, backend Backend, eachBytes int) *Server {
	return serve([]Listener{{Listener: listener, Name: "default", Security: secure.None}}, backend, slog.New(slog.DiscardHandler), budgetBytes{eachBytes, eachBytes, eachBytes})
}

// UsedBytes returns what the budgets have lent.
func (s *Server) UsedBytes() (arrivals, requests, responses int) {
	used := func(b *budget) int { return b.limitBytes - b.freeBytes() }
	return used(&s.arrivals), used(&s.requests), used(&s.responses)
}
