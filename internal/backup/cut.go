package backup

import (
	"context"
	"errors"
	"fmt"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/operator"
)

// The cut is the topics, the groups' offsets and the partitions' ends, all read while no transaction commits and
// every earlier commit has its markers. So a transaction has either committed everywhere in it, or nowhere.

// A pin is a partition's place in the cut.
type pin struct{ stable, end int64 }

type pins map[operator.Partition]pin

// betweenCommits calls read, and fails with errCommitted unless that was so. If pause is set and allowed, commits wait meanwhile.
func (c *cluster) betweenCommits(ctx context.Context, pause bool, read func() error) error {
	// This also rides out a failover, before any producer is held up.
	before, err := ask(ctx, c, operator.CountCommits, operator.Counting{})
	if err != nil {
		return fmt.Errorf("waiting for committed transactions to reach their partitions: %w", err)
	}
	last, spoilt := operator.Counting{Resume: pause}, errCommitted
	if pause {
		bounded, cancel := context.WithTimeout(ctx, c.patience)
		defer cancel()
		// It is asked once, since each repeat could begin another pause. If it fails, the first count still holds.
		switch count, err := operator.CountCommits.Ask(bounded, c.client, operator.Counting{Pause: true}); {
		case operator.Refused(err, kerr.ClusterAuthorizationFailed):
			last.Resume, spoilt = false, fmt.Errorf("%w: %w", errCommitted, err) // None may commit this time.
		case err == nil:
			before = count
		}
	}
	if err := read(); err != nil {
		return err // A pause ends by itself.
	}
	after, err := ask(ctx, c, operator.CountCommits, last)
	if err == nil && after != before {
		return spoilt
	}
	return err
}

// pin leaves out the topics that have been deleted.
func (c *cluster) pin(ctx context.Context, topics []operator.Topic) (pins, error) {
	const readUncommitted, readCommitted = 0, 1
	all := pins{}
	for len(topics) > 0 {
		some := topics[:fitting(topics)]
		topics = topics[len(some):]
		err := c.listEnds(ctx, some, readCommitted, func(p operator.Partition, offset int64) { all[p] = pin{stable: offset} })
		if err == nil {
			err = c.listEnds(ctx, some, readUncommitted, func(p operator.Partition, offset int64) { all[p] = pin{stable: all[p].stable, end: offset} })
		}
		if err != nil {
			return nil, fmt.Errorf("reading the partitions' ends: %w", err)
		}
	}
	return all, nil
}

func (c *cluster) listEnds(ctx context.Context, topics []operator.Topic, isolation int8, found func(operator.Partition, int64)) error {
	const latest = -1
	ids := map[string]uuid.UUID{}
	for _, topic := range topics {
		ids[topic.Name] = topic.ID
	}
	return c.retry(ctx, func(ctx context.Context) error {
		request := kmsg.NewPtrListOffsetsRequest()
		request.IsolationLevel = isolation
		for _, topic := range topics {
			if _, exists := ids[topic.Name]; !exists {
				continue
			}
			listed := kmsg.ListOffsetsRequestTopic{Topic: topic.Name}
			for index := range topic.Partitions {
				listed.Partitions = append(listed.Partitions, kmsg.ListOffsetsRequestTopicPartition{Partition: index, CurrentLeaderEpoch: -1, Timestamp: latest})
			}
			request.Topics = append(request.Topics, listed)
		}
		if len(request.Topics) == 0 {
			return nil
		}
		response, err := request.RequestWith(ctx, c.client)
		if response != nil {
			for _, topic := range response.Topics {
				for _, p := range topic.Partitions {
					if p.ErrorCode == 0 {
						found(operator.Partition{TopicID: ids[topic.Topic], Index: p.Partition}, p.Offset)
					} else {
						err = fmt.Errorf("partition %d of topic %q: %w", p.Partition, topic.Topic, kerr.ErrorForCode(p.ErrorCode))
					}
				}
			}
		}
		if errors.Is(err, kerr.UnknownTopicOrPartition) {
			for name, id := range ids {
				if errors.Is(c.findLeaders(ctx, id), errTopicDeleted) {
					delete(ids, name)
				}
			}
		}
		return err
	})
}

// A pinned source ends at the cut, unless no transaction has touched it since: then a later end tears none.
type pinned struct {
	source
	pin
	// overtaken is called if compaction has passed the cut. It has then settled
	// transactions that were open there, or dropped records for the sake of later ones.
	overtaken func() error
}

func (p pinned) extent(ctx context.Context) (operator.Extent, error) {
	extent, err := p.source.extent(ctx)
	switch {
	case err != nil || extent.TransactedBefore <= p.end:
	case extent.CompactedBefore > p.stable:
		err = p.overtaken()
	default:
		extent.Start, extent.End = min(extent.Start, p.end), p.end
	}
	return extent, err
}
