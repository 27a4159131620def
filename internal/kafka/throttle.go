package kafka

// A response tells a client that is past its quota how long to wait. Whether or not
// it does, on any of its connections, its next produce or fetch is held until then.

import (
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/access"
	"github.com/quorlog/quorlog/internal/service"
)

// allowance takes the start of a request's header.
func (c *connection) allowance(header []byte, flow access.Flow) *access.Allowance {
	fields := kbin.Reader{Src: header}
	length := max(int(fields.Int16()), 0)
	return new(c.server.guard.Allowance(c.caller.Load().User, fields.Src[:min(length, len(fields.Src))], flow))
}

// holdProducer leaves the request in the socket, so a client that is held takes no memory from the others.
func (c *connection) holdProducer(call *call, size int) error {
	if call.api.key != kmsg.Produce || !c.server.guard.Metered() {
		return nil
	}
	c.receiving.start(c.server)
	header, err := c.input.Peek(min(size, 2+access.MaxClientIDBytes))
	if c.receiving.stop(); err != nil {
		return err
	}
	if call.allowance = c.allowance(header, access.Produced); call.allowance.Spend(0) > 0 {
		c.hurry()
	}
	return call.allowance.Await(c.server.ctx, size)
}

// holdConsumer also keeps a response to a second's worth, so that the next wait is short.
func (c *connection) holdConsumer(call *call, fetch *service.Fetch) error {
	if !c.server.guard.Metered() {
		return nil
	}
	call.allowance = c.allowance(call.frame.bytes, access.Fetched)
	if rate := call.allowance.Rate(); rate > 0 && rate < float64(fetch.MaxBytes) {
		fetch.MaxBytes = int(rate)
		fetch.MinBytes = min(fetch.MinBytes, (fetch.MaxBytes+1)/2)
	}
	return call.allowance.Await(c.ctx, 0)
}

// throttleMillis counts bytes against the call's quota, and returns how long its client should wait.
func (call *call) throttleMillis(bytes int) int32 {
	if call.allowance == nil {
		return 0
	}
	return int32(call.allowance.Spend(bytes) / time.Millisecond)
}
