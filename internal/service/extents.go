package service

import (
	"context"
	"maps"
	"time"

	"github.com/quorlog/quorlog/internal/raft"
)

// extentsTimeout is how long a node that seems to be up is waited for.
const extentsTimeout = time.Second

// An Extent is what a partition's leader holds. It is for people to look at: no majority has confirmed it.
type Extent struct {
	Partition int32 `json:"p"`
	Epoch     int32 `json:"t"`
	Start     int64 `json:"s,omitempty"`
	End       int64 `json:"e,omitempty"`
	Bytes     int64 `json:"b,omitempty"`
	// Behind has, for each node that the leader has heard from and that lacks some, how many of the committed entries.
	Behind map[int32]int64 `json:"l,omitempty"`
}

// LedExtents returns those of the partitions that this node leads, by topic.
func (s *Service) LedExtents() (map[string][]Extent, error) {
	led := map[string][]Extent{}
	return led, s.look(func() {
		var members []raft.MemberStatus
		for _, topic := range s.controller.Topics() {
			for i, group := range topic.Groups {
				p := s.partitions[group]
				if p == nil || p.Epoch() < 0 {
					continue
				}
				extent := Extent{Partition: int32(i), Epoch: p.Epoch(), Start: int64(p.Start()), End: int64(p.End()), Bytes: p.Bytes()}
				protocol := p.Replica().Raft()
				members = protocol.AppendMembers(members[:0])
				for _, m := range members {
					if m.Match > 0 && m.Match < protocol.Commit() {
						if extent.Behind == nil {
							extent.Behind = map[int32]int64{}
						}
						extent.Behind[int32(m.Node)] = int64(protocol.Commit() - m.Match)
					}
				}
				led[topic.Name] = append(led[topic.Name], extent)
			}
		}
	})
}

var extentsQuery = NewQuery("extents", func(s *Service, _ context.Context, _ struct{}) (map[string][]Extent, error) {
	return s.LedExtents()
})

// Extents are the whole cluster's, by topic and partition.
type Extents map[string][]*Extent

// Of returns nil if no leader of the partition answered.
func (e Extents) Of(topic string, partition int32) *Extent {
	if partition < 0 || int(partition) >= len(e[topic]) {
		return nil
	}
	return e[topic][partition]
}

// Extents asks every node. Of two that claim a partition, the later leader counts.
func (s *Service) Extents(ctx context.Context) Extents {
	ctx, cancel := context.WithTimeout(ctx, extentsTimeout)
	defer cancel()
	all := Extents{}
	for _, led := range extentsQuery.AskAll(ctx, s, struct{}{}) {
		for topic, extents := range led {
			known := all[topic]
			for i, extent := range extents {
				known = append(known, make([]*Extent, max(0, int(extent.Partition)+1-len(known)))...)
				if rival := known[extent.Partition]; rival == nil || rival.Epoch < extent.Epoch {
					known[extent.Partition] = &extents[i]
				}
			}
			all[topic] = known
		}
	}
	return all
}

// A Placement is where a topic's replicas are, as far as this node knows.
type Placement struct {
	Topic
	// UnderReplicated has an element for each partition.
	UnderReplicated []bool
	// Configs are those that have been set on the topic. They are never nil.
	Configs map[string]string
}

// Placements returns every topic's, by name. Unlike Describe, it waits for no controller and no election.
func (s *Service) Placements() (placements []Placement, err error) {
	err = s.look(func() {
		for _, topic := range s.controller.Topics() {
			p := Placement{Topic: s.describeTopic(topic), UnderReplicated: make([]bool, len(topic.Groups)), Configs: map[string]string{}}
			maps.Copy(p.Configs, topic.Configs)
			for i, group := range topic.Groups {
				known := s.engine.Leadership(group)
				p.UnderReplicated[i] = known.Leader != 0 && underReplicated(s.engine.Directory().Groups[group], known)
			}
			placements = append(placements, p)
		}
	})
	return placements, err
}
