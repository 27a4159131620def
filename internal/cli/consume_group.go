package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// groupSession is how long a consume that was killed holds up the next.
const groupSession = 10 * time.Second

// A groupReader prints records as a member of a group.
type groupReader struct {
	*consumeOptions
	client *kgo.Client
	topic  string
	// unread is what the group has yet to read of each partition, to what was the end at the start.
	unread map[int32]span
	// held is what each partition held then. A commit may be for records that have since been deleted.
	held map[int32]span
	out  *recordPrinter
}

// readInGroup reads until the group, with whatever other members it has, is at
// the end of each span. A span's start is for a partition with no commit.
func (o *consumeOptions) readInGroup(ctx context.Context, topic string, spans map[int32]span, out *recordPrinter) error {
	options := []kgo.Opt{
		kgo.ConsumerGroup(o.group), kgo.ConsumeTopics(topic), kgo.DisableAutoCommit(), kgo.BlockRebalanceOnPoll(),
		kgo.SessionTimeout(groupSession), kgo.HeartbeatInterval(time.Second), kgo.FetchMaxWait(pollPause),
		kgo.Balancers(kgo.CooperativeStickyBalancer(), kgo.RangeBalancer(), kgo.RoundRobinBalancer()),
		kgo.FetchIsolationLevel(o.isolation()), kgo.WithHooks(&o.throttle), kgo.KeepControlRecords(), kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()),
		kgo.AdjustFetchOffsetsFn(func(_ context.Context, offsets map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
			for partition, offset := range offsets[topic] {
				if s, known := spans[partition]; known && offset.EpochOffset().Offset < 0 {
					offsets[topic][partition] = kgo.NewOffset().At(s.start)
				}
			}
			return offsets, nil
		}),
	}
	var held map[int32]span
	err := o.withAdmin(ctx, func(ctx context.Context, admin *kadm.Client) error {
		// Speaking its members' protocol leaves the group's as it is.
		described, err := admin.DescribeConsumerGroups(ctx, o.group)
		if err == nil && len(described[o.group].Members) > 0 {
			options = append(options, kgo.ServerSideBalancer())
		}
		held, err = heldOffsets(ctx, admin, topic, nil, o.uncommitted)
		return err
	})
	if err != nil {
		return err
	}
	client, err := o.newClient(options...)
	if err != nil {
		return err
	}
	defer client.CloseAllowingRebalance()
	return (&groupReader{o, client, topic, maps.Clone(spans), held, out}).run(ctx)
}

func (g *groupReader) run(ctx context.Context) error {
	for progressed := time.Now(); g.count > 0 && (g.follow || len(g.unread) > 0); {
		fetches := poll(ctx, g.client)
		if err := g.print(ctx, fetches); err != nil {
			return err
		}
		g.client.AllowRebalance()
		switch err := fetches.Err(); {
		case ctx.Err() != nil && g.follow:
			return nil
		case ctx.Err() != nil:
			return errInterrupted
		case err != nil && !errors.Is(err, context.DeadlineExceeded):
			return groupError(g.group, err)
		case g.follow, err == nil, g.catchUp(ctx), g.dropEmptied(ctx, g.client, g.topic, g.unread):
			progressed = time.Now()
		case time.Since(progressed) > g.timeout:
			return fmt.Errorf("group %q has made no progress in %v: check its other members with 'quorlog group describe', "+
				"and that a majority of the nodes is up", g.group, g.timeout)
		}
	}
	return nil
}

// print commits only what has been written out, even when interrupted.
func (g *groupReader) print(ctx context.Context, fetches kgo.Fetches) error {
	last := map[int32]*kgo.Record{}
	var finished []int32
	for r := range fetches.RecordsAll() {
		s, open := g.unread[r.Partition]
		if g.count > 0 && (g.follow || (open && r.Offset < s.end)) {
			if last[r.Partition] = r; !r.Attrs.IsControl() {
				g.count--
				g.out.print(r)
			}
		}
		if !g.follow && open && r.Offset >= s.end-1 {
			delete(g.unread, r.Partition)
			finished = append(finished, r.Partition)
		}
	}
	if len(finished) > 0 {
		g.client.PauseFetchPartitions(map[string][]int32{g.topic: finished})
	}
	if err := g.out.flush(); err != nil || len(last) == 0 {
		return err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), g.timeout)
	defer cancel()
	if err := g.client.CommitRecords(ctx, slices.Collect(maps.Values(last))...); err != nil {
		return fmt.Errorf("the last records were printed but may not be committed, so they may be read again: %w", groupError(g.group, err))
	}
	return nil
}

// catchUp takes in what the group has committed, and reports whether that is news.
func (g *groupReader) catchUp(ctx context.Context) (news bool) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	committed, err := kadm.NewClient(g.client).FetchOffsets(ctx, g.group)
	if err != nil {
		return false
	}
	for partition, s := range g.unread {
		at := s.start
		if found, ok := committed.Lookup(g.topic, partition); ok && found.At >= 0 {
			at = max(found.At, g.held[partition].start)
		}
		news = news || at != s.start
		if g.unread[partition] = (span{at, s.end}); at >= s.end {
			delete(g.unread, partition)
		}
	}
	return news
}
