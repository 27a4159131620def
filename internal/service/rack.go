package service

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/partition"
	"github.com/quorlog/quorlog/internal/raft"
)

// source finds the replica that serves a read: the leader, or else a follower in the client's rack.
func (f *fetching) source(r *Read) (*partition.Partition, *kerr.Error) {
	if err := f.refuseUnreadable(r.Topic); err != nil {
		return nil, err
	}
	s := f.service
	p, err := s.lead(r.PartitionRef, r.LeaderEpoch)
	if err != kerr.NotLeaderForPartition || f.Rack == "" || f.Rack != s.rack {
		return p, err
	}
	found, _ := s.locate(r.PartitionRef)
	known := s.engine.Leadership(found.group)
	if found.replica == nil || known.Leader == s.engine.Self().Node {
		return nil, err
	}
	if known.Leader != 0 {
		s.followed[found.group] = known
	} else if last, ever := s.followed[found.group]; !ever || last.Term != known.Term {
		return nil, err
	}
	return found.replica, checkEpoch(r.LeaderEpoch, int32(known.Term))
}

// wayBack returns the leader if p is a follower that must not serve, or else zero.
//
// One that is cut off or left behind would show an end that never moves. It
// names its last leader rather than fail, since librdkafka answers a failure by
// asking the same node for metadata, and so would never leave.
func (s *Service) wayBack(p *partition.Partition) int32 {
	group := p.Replica().ID()
	if p.Epoch() >= 0 || slices.Contains(s.engine.Leadership(group).InSync, s.engine.Self().Node) {
		return 0
	}
	return int32(s.followed[group].Leader)
}

// nearerReplica returns the follower that a leader should send the client to, or zero.
func (f *fetching) nearerReplica(p *partition.Partition) int32 {
	s := f.service
	if f.Rack == "" || f.Rack == s.rack {
		return 0
	}
	if f.nearby == nil {
		f.nearby = []raft.NodeID{}
		for _, broker := range s.liveBrokers() {
			if _, reachable := broker.On(f.Listener); reachable && broker.Rack == f.Rack {
				f.nearby = append(f.nearby, raft.NodeID(broker.ID))
			}
		}
	}
	// Each partition tries another node first, which spreads the reads over the rack.
	group := p.Replica().ID()
	for i := range f.nearby {
		if node := f.nearby[(int(group)+i)%len(f.nearby)]; slices.Contains(s.engine.Leadership(group).InSync, node) {
			return int32(node)
		}
	}
	return 0
}
