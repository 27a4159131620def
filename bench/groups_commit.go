package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const committingPartitions = 32

// A commitShape is so many groups, of so many members, each with so many commits in flight.
type commitShape struct{ groups, members, inFlight int }

func (s commitShape) String() string {
	return fmt.Sprintf("%dg/%dm/%df", s.groups, s.members, s.inFlight)
}

var commitShapes = []commitShape{{1, 1, 1}, {1, 1, 32}, {1, 32, 1}, {32, 1, 1}}

// groupCommitRow compares how many offset commits are acknowledged in a second.
func groupCommitRow() row {
	// The delay holds up only the forming of each turn's groups, which is not measured.
	const noDelay = "group.initial.rebalance.delay.ms=0"
	w := groupWork{partitions: committingPartitions, measure: (*brokers).commitOffsets}
	r := row{name: "group-commit", systems: []system{
		w.system(ours), w.system(kafka, noDelay, "log.flush.interval.messages=1", "min.insync.replicas=2"), w.system(kafkaShipped, noDelay),
	}}
	for _, shape := range commitShapes {
		r.cells = append(r.cells, cell{shape.String(), "commits/s", target{{{against: kafka, times: 2}, {against: kafkaShipped, times: 2}}}})
	}
	return r
}

// committingProtocol has heartbeats that add little to the load.
var committingProtocol = append(slices.Clone(classicProtocol), kgo.HeartbeatInterval(500*time.Millisecond))

func (b *brokers) commitOffsets(ctx context.Context, cell string) (sample, error) {
	shape := commitShapes[slices.IndexFunc(commitShapes, func(s commitShape) bool { return s.String() == cell })]
	var teams []*team
	for range shape.groups {
		t, err := startTeam(b.Brokers, b.env.newName(), shape.members, committingPartitions, committingProtocol)
		if err != nil {
			return sample{}, err
		}
		defer t.close()
		teams = append(teams, t)
	}
	committers, err := newCommitters(ctx, teams, shape.inFlight)
	if err != nil {
		return sample{}, err
	}
	var loops []closedLoop
	for _, each := range committers {
		loops = append(loops, each)
	}
	s, err := b.runClosedLoops(ctx, cell, loops)
	for i := 0; err == nil && i < len(committers); i++ {
		err = committers[i].verify(ctx)
	}
	return s, err
}

// A committer commits rising offsets for one partition of a member's, one at a time.
type committer struct {
	group       string
	member      *kgo.Client
	coordinator *kgo.Broker
	topicID     [16]byte
	partition   int32
	tally
}

// newCommitters waits for the teams to settle.
func newCommitters(ctx context.Context, teams []*team, perMember int) (committers []*committer, err error) {
	for _, t := range teams {
		if _, err := t.settle(ctx); err != nil {
			return nil, err
		}
		admin := kadm.NewClient(t.members[0])
		found := admin.FindGroupCoordinators(ctx, t.name)[t.name]
		topics, err := admin.ListTopics(ctx, groupTopic)
		if err = errors.Join(err, found.Err); err != nil {
			return nil, err
		}
		for _, member := range t.members {
			for _, p := range t.share(member)[:perMember] {
				committers = append(committers, &committer{
					group: t.name, member: member, coordinator: member.Broker(int(found.NodeID)), topicID: topics[groupTopic].ID, partition: p,
				})
			}
		}
	}
	return committers, nil
}

func (c *committer) run(ctx context.Context, from, until time.Time) error {
	request, offset := kmsg.NewPtrOffsetCommitRequest(), kmsg.NewOffsetCommitRequestTopicPartition()
	request.Group, offset.Partition = c.group, c.partition
	request.MemberID, request.Generation = c.member.GroupMetadata()
	request.Topics = []kmsg.OffsetCommitRequestTopic{{Topic: groupTopic, TopicID: c.topicID, Partitions: []kmsg.OffsetCommitRequestTopicPartition{offset}}}
	for sent := time.Now(); sent.Before(until); {
		request.Topics[0].Partitions[0].Offset = c.acknowledged + 1
		response, err := request.RequestWith(ctx, c.coordinator)
		if err == nil {
			err = kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode)
		}
		if err != nil {
			return fmt.Errorf("commit in %s: %w", c.group, err)
		}
		now := time.Now()
		if c.acknowledged++; now.After(from) && now.Before(until) {
			c.latencies = append(c.latencies, now.Sub(sent))
		}
		sent = now
	}
	return nil
}

// verify reads the offset back.
func (c *committer) verify(ctx context.Context) error {
	offsets, err := kadm.NewClient(c.member).FetchOffsets(ctx, c.group)
	if err != nil {
		return err
	}
	if found, _ := offsets.Lookup(groupTopic, c.partition); found.Err != nil || found.At != c.acknowledged {
		return errors.Join(found.Err, fmt.Errorf("%s has offset %d in partition %d, though %d was acknowledged", c.group, found.At, c.partition, c.acknowledged))
	}
	return nil
}
