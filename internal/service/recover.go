package service

import (
	"context"
	"errors"
	"time"

	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/host"
	"github.com/quorlog/quorlog/internal/partition"
	"github.com/quorlog/quorlog/internal/raft"
)

// A Casualty is a group that has lost its majority.
type Casualty struct {
	engine.Casualty
	// Topic is empty unless the group is a partition.
	Topic     string
	Partition int32
	// End is the offset after this node's last record, and CommittedEnd after
	// the last that it knows to be committed. Both are -1 if it has no replica.
	End, CommittedEnd int64
}

// Recover opens a node that has no listener, and does what engine.Recover says.
func Recover(ctx context.Context, config host.Config, survivors []raft.NodeID, dryRun bool) (casualties []Casualty, err error) {
	config.Engine.Offline = true
	s, err := start(config, Broker{}, 0)
	if err != nil {
		return nil, err
	}
	defer func() {
		s.host.Abandon()
		err = errors.Join(err, s.host.Close())
	}()
	if err := s.host.Call(ctx, s.whenReplayed); err != nil {
		return nil, err
	}
	// The report is made first, so that nothing is changed unless it can be given.
	err = s.host.Call(context.Background(), func(done func(error)) {
		s.engine.Recover(survivors, true, func(found []engine.Casualty, failure error) {
			casualties = make([]Casualty, len(found))
			refs := s.partitionsByGroup()
			forEach(len(found), func(i int, done func()) {
				record, _ := s.engine.Directory().Group(found[i].Name)
				ref := refs[record.ID]
				casualties[i] = Casualty{Casualty: found[i], Topic: ref.Topic.Name, Partition: ref.Partition, End: -1, CommittedEnd: -1}
				casualties[i].measure(s.partitions[record.ID], done)
			}, func() {
				if failure != nil || dryRun {
					done(failure)
				} else {
					s.engine.Recover(survivors, false, func(_ []engine.Casualty, err error) { done(err) })
				}
			})
		})
	})
	return casualties, err
}

// measure understates the end of a damaged log, which errs on the side of a greater loss.
func (c *Casualty) measure(p *partition.Partition, done func()) {
	if p == nil || c.Last == 0 {
		done()
		return
	}
	c.CommittedEnd = int64(p.End())
	p.LogEnd(func(end partition.Offset, _ error) {
		c.End = int64(end)
		done()
	})
}

func (s *Service) partitionsByGroup() map[raft.GroupID]PartitionRef {
	refs := map[raft.GroupID]PartitionRef{}
	for _, topic := range s.controller.Topics() {
		for i, group := range topic.Groups {
			refs[group] = PartitionRef{Topic: TopicRef{Name: topic.Name}, Partition: int32(i)}
		}
	}
	return refs
}

// whenReplayed waits until the node has applied all that it can without its peers.
func (s *Service) whenReplayed(done func(error)) {
	const poll = 10 * time.Millisecond
	stuck := func(r *engine.Replica) bool { return r.Damage().Snapshot || len(r.Damage().Entries) > 0 }
	replayed := s.engine.Replayed()
	if !replayed && stuck(s.engine.Replica(engine.DirectoryGroup)) {
		done(errors.New("this node's copy of the metadata is damaged: leave it out of the survivors"))
		return
	}
	for _, p := range s.partitions {
		r := p.Replica()
		replayed = replayed && (stuck(r) || r.Applied() >= max(r.Raft().Commit(), r.LatestSnapshot().Index))
	}
	if replayed || s.engine.Err() != nil {
		done(s.engine.Err())
	} else {
		s.engine.After(poll, func() { s.whenReplayed(done) })
	}
}
