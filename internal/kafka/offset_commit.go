package kafka

// OffsetCommit, versions 2 to 10. Member epochs from 9, topic ids from 10.
//
// As with Produce, a connection's commits are in flight together, and take effect in order.

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/coordinator/group"
)

func (c *connection) admitOffsetCommit(call *call) error {
	request, err := c.decode(call)
	if err != nil {
		return err
	}
	var response kmsg.Response
	var failure error
	call.answer = func() error {
		if response == nil {
			return cmp.Or(failure, errNodeStopped)
		}
		return c.respond(call, response)
	}
	if err := c.enqueue(call); err != nil {
		return err
	}
	if err := c.awaitTurns(); err != nil {
		return err
	}
	if response, failure = c.authorize(call, request); response != nil || failure != nil {
		c.markReady(call)
	} else if !c.backend.WithGroups(func(n *group.Node) {
		n.Commit(request.(*kmsg.OffsetCommitRequest), func(r *kmsg.OffsetCommitResponse) {
			response = r
			c.markReady(call)
		})
	}) {
		c.markReady(call)
	}
	return nil
}
