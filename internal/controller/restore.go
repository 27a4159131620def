package controller

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/kafkaerr"
)

// A Restore readies a new cluster for a backup, whose producers' ids it must never give out.
type Restore struct {
	NextProducerID int64 `json:"next_producer_id"`
}

func (c *Controller) decideRestore(restore Restore) (engine.Change, *kerr.Error) {
	const maxProducerID = 1 << 62
	// No block starts here, so a repeat is told from a cluster that has given some out.
	next := restore.NextProducerID/ProducerIDBlock*ProducerIDBlock + ProducerIDBlock + 1
	switch {
	case restore.NextProducerID < 0 || restore.NextProducerID > maxProducerID:
		return engine.Change{}, kafkaerr.New(kerr.InvalidRequest, "%d is no producer id", restore.NextProducerID)
	case len(c.byName) > 0:
		return engine.Change{}, kafkaerr.New(kerr.PolicyViolation, "the cluster has topics, such as %q: restore into a new cluster", c.Topics()[0].Name)
	case c.nextProducerID != 0 && c.nextProducerID != next:
		return engine.Change{}, kafkaerr.New(kerr.PolicyViolation, "producers have used the cluster: restore into a new one, before they connect")
	default:
		return engine.Change{Extension: change{NextProducerID: next}.encode()}, nil
	}
}
