package kafkaconnect

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/quorlog/quorlog/bench/cluster"
)

// group is a consumer group of orders and payments, and what it has read on either cluster.
type group struct {
	name  string
	read  map[string]bool
	again int
}

func newGroup(name string) *group { return &group{name: name, read: map[string]bool{}} }

// catchUp runs a member until the group has read every record that the topics have, and commits.
// A partition with no committed offset is read from reset.
func (g *group) catchUp(ctx context.Context, brokers *cluster.Cluster, reset kgo.Offset) error {
	unread := map[string]bool{}
	for _, topic := range []string{orders, payments} {
		records, err := readAll(ctx, brokers, topic)
		if err != nil {
			return err
		}
		for _, r := range records {
			if !g.read[string(r.Value)] {
				unread[string(r.Value)] = true
			}
		}
	}
	member, err := kgo.NewClient(kgo.SeedBrokers(brokers.Brokers...), kgo.ConsumerGroup(g.name), kgo.ConsumeTopics(orders, payments),
		kgo.ConsumeResetOffset(reset), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.DisableAutoCommit(), kgo.FetchMaxWait(200*time.Millisecond))
	if err != nil {
		return err
	}
	defer member.Close()
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for len(unread) > 0 {
		fetches := member.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return errors.Join(fmt.Errorf("group %s has skipped %d records on %s", g.name, len(unread), brokers.Name), err)
		}
		for r := range fetches.RecordsAll() {
			if g.read[string(r.Value)] {
				g.again++
			}
			g.read[string(r.Value)] = true
			delete(unread, string(r.Value))
		}
	}
	return member.CommitUncommittedOffsets(ctx)
}
