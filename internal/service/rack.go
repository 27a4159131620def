package service

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/partition"
	"github.com/quorlog/quorlog/internal/raft"
)

// source finds the replica that serves a read: the leader, or else a follower in the client's rack.
func (f *fetching) source(r *Read) (*partition.Partition, *kerr.Error) {
	s := f.service
	p, err := s.lead(r.PartitionRef, r.LeaderEpoch)
	if err != kerr.NotLeaderForPartition || f.Rack == "" || f.Rack != s.rack { //nolint:errorlint // lead returns this very value
		return p, err
	}
	found, _ := s.locate(r.PartitionRef)
	// A follower that is cut off or left behind would show an end that never
	// moves. So it serves only while a leader that it hears counts it in sync.
	known, self := s.engine.Leadership(found.group), s.engine.Self().Node
	if found.replica == nil || known.Leader == self || !slices.Contains(known.InSync, self) {
		return nil, err
	}
	return found.replica, checkEpoch(r.LeaderEpoch, int32(known.Term))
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
			if broker.Rack == f.Rack {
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
