package controller

import (
	"encoding/json"
	"time"

	"github.com/quorlog/quorlog/internal/engine"
)

const producerIDTimeout = 5 * time.Second

// producerIDs is the block of ids that the controller has given this run of the node.
type producerIDs struct {
	next, end int64
	waiting   []func(error)
}

// NextProducerID returns an id above all that have been given out. It leaps with each recovery, which may
// have lost the record of some: a partition would take a new producer's batches for repeats of an old one's.
func (c *Controller) NextProducerID(d *engine.Directory) int64 {
	return c.nextProducerID + int64(d.Recovered.Count)<<40
}

// TakeProducerID returns an id that no other producer in the cluster has had, if this node has one at hand.
func (c *Controller) TakeProducerID() (id int64, available bool) {
	ids := &c.producerIDs
	if ids.next == ids.end {
		return -1, false
	}
	ids.next++
	return ids.next - 1, true
}

// WithProducerIDs calls use once TakeProducerID would succeed, or with the reason that it would not.
func (c *Controller) WithProducerIDs(use func(error)) {
	ids := &c.producerIDs
	if ids.next < ids.end {
		use(nil)
		return
	}
	if ids.waiting = append(ids.waiting, use); len(ids.waiting) > 1 {
		return
	}
	c.engine.Ask(Request{ProducerIDs: true}, producerIDTimeout, func(encoded json.RawMessage, err error) {
		var reply Reply
		if err == nil {
			err = json.Unmarshal(encoded, &reply)
		}
		if err == nil {
			ids.next, ids.end = reply.FirstProducerID, reply.FirstProducerID+ProducerIDBlock
		}
		waiting := ids.waiting
		ids.waiting = nil
		for _, use := range waiting {
			if err != nil {
				use(err)
			} else {
				c.WithProducerIDs(use)
			}
		}
	})
}
