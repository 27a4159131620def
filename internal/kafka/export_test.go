package kafka

import (
	"log/slog"
	"net"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/memory"
	"github.com/quorlog/quorlog/internal/secure"
	"github.com/quorlog/quorlog/internal/service"
)

const (
	MaxQueuedCalls = 1024
	StallSeconds   = stallSeconds
	IdleSeconds    = idleSeconds
)

// ServeWithin is Serve with limits that a test can reach.
func ServeWithin(listener net.Listener, security secure.Mode, backend Backend, plan memory.Plan, openFiles int) *Server {
	return serve([]Listener{{Listener: listener, Name: "default", Security: security}}, backend, new(service.Traffic), plan, openFiles, slog.New(slog.DiscardHandler))
}

// UsedBytes returns what the budgets have lent.
func (s *Server) UsedBytes() (arrivals, requests, responses int) {
	used := func(b *budget) int { return b.limitBytes - b.freeBytes() }
	return used(&s.arrivals) + used(&s.hugeArrivals), used(&s.requests), used(&s.responses) + used(&s.smallResponses)
}

// ServedRequests returns an empty request for each version of each API that Kafka defines and the server serves.
func ServedRequests() (requests []kmsg.Request) {
	for _, api := range servedAPIs() {
		for version := api.minVersion; version <= api.maxVersion && kmsg.RequestForKey(api.key.Int16()) != nil; version++ {
			request := api.key.Request()
			request.SetVersion(version)
			requests = append(requests, request)
		}
	}
	return requests
}

// Skim returns the items in the body of a request like this one, and the bytes after it.
func Skim(like kmsg.Request, encoded []byte) (items, leftBytes int, err error) {
	body := kbin.Reader{Src: encoded}
	items = layoutOf(kmsg.Key(like.Key()), like.GetVersion()).skim(&body)
	return items, len(body.Src), body.Complete()
}
