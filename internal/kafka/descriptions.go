package kafka

// The answer to most requests is about as large as the request, and is paid for with it.
// But a few bytes can ask for a description of every topic, or of a large group. So only a
// few such answers are built at a time, and one that does not fit is dropped and built again.

import (
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/coordinator/group"
)

const (
	maxDescribing = 8
	// describingTime is when a description is suspected of waiting for another node.
	describingTime = 5 * time.Millisecond
)

// describing marks an API whose answers grow with the cluster's state. It must be safe to repeat.
func (a api) describing() api {
	a.describes = true
	return a
}

// respondWith appends the response that build returns. The call must be in its turn, with no response pending.
func (c *connection) respondWith(call *call, build func() (kmsg.Response, error)) error {
	answer := func() error {
		response, err := build()
		if err != nil {
			return err
		}
		return c.respond(call, response)
	}
	if !call.api.describes {
		return answer()
	}
	if err := c.describe(answer); err != nil {
		return err
	}
	bytes := cap(c.pending.bytes)
	if c.pending.size() <= c.allowanceBytes || c.tryReserve(bytes) {
		return nil
	}
	bytes, c.pending = c.pending.size(), nil
	if err := c.reserve(bytes); err != nil {
		return err
	}
	return c.describe(answer)
}

// describe runs answer when few others are running. One that waits for another node, as during
// an election, must not hold up the rest. So its place is freed once the engine has got past it.
func (c *connection) describe(answer func() error) error {
	select {
	case c.server.describing <- struct{}{}:
	case <-c.ctx.Done():
		return c.ctx.Err()
	}
	leave := sync.OnceFunc(func() { <-c.server.describing })
	defer leave()
	defer time.AfterFunc(describingTime, func() { c.backend.WithGroups(func(*group.Node) { leave() }) }).Stop()
	return answer()
}
