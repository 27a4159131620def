package kafka

import (
	"sync/atomic"
	"time"
)

// watch takes memory back from clients that sit on it while others wait, and
// closes the connections that nobody uses.
func (s *Server) watch() {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-s.ctx.Done():
			return
		}
		now := s.second.Add(1)
		s.traffic.Tick(time.Now())
		// Many wait for requests whenever the disk is behind, which is no reason for haste.
		arrivals, huge, requests := s.arrivals.patience(), s.hugeArrivals.patience(), max(s.requests.patience(), stallSeconds)
		responses, small := s.responses.responsePatience(), s.smallResponses.responsePatience()
		var halfSent []*connection
		for _, c := range s.openConnections() {
			if c.halfSent(now) {
				halfSent = append(halfSent, c)
			}
			stalled := max(c.receiving.seconds(now), c.sending.seconds(now))
			patience := min(c.arrivals.ifHolding(arrivals), c.hugeArrivals.ifHolding(huge), c.requests.ifHolding(requests),
				c.responses.ifHolding(responses), c.smallResponses.ifHolding(small))
			inTheWay := patience < idleSeconds
			switch {
			case c.outstayed(now):
				c.abort()
			case inTheWay && stalled > patience:
				s.closings.Info("closed a Kafka connection that stalled while memory was short", "client", c.socket.RemoteAddr())
				c.abort()
			case inTheWay:
				c.hurry()
			case stalled > idleSeconds, c.listening.seconds(now) > idleSeconds:
				c.abort()
			}
		}
		s.mutex.Lock()
		s.halfSent = halfSent
		s.mutex.Unlock()
	}
}

// A stopwatch times a wait for the client, in the server's seconds.
type stopwatch struct{ since atomic.Int64 }

func (w *stopwatch) start(s *Server) { w.since.Store(s.second.Load()) }
func (w *stopwatch) stop()           { w.since.Store(0) }

func (w *stopwatch) seconds(now int64) int64 {
	if since := w.since.Load(); since != 0 {
		return now - since
	}
	return 0
}
