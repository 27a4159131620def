package service

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/controller"
	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/kafkaerr"
	"github.com/quorlog/quorlog/internal/operator"
	"github.com/quorlog/quorlog/internal/raft"
)

// BrokerIDs returns nodes' ids as Kafka has them.
func BrokerIDs(nodes []raft.NodeID) []int32 {
	ids := make([]int32, len(nodes))
	for i, node := range nodes {
		ids[i] = int32(node)
	}
	return ids
}

// DescribeNodes answers operator.DescribeNodes.
func (s *Service) DescribeNodes(ctx context.Context, _ operator.None) (operator.Nodes, *kerr.Error) {
	status, err := s.Status(ctx)
	nodes := operator.Nodes{Version: status.Version, Moves: []operator.Move{}}
	if err == nil {
		nodes.Controller = int32(status.Quorum.Leader)
	}
	for _, n := range status.Nodes {
		node := operator.Node{
			ID: int32(n.Node), State: stateOf(n.NodeState, n.Up), Draining: n.Draining, PeerAddress: n.Address, Rack: n.Rack, Version: n.Version,
			Replicas: n.Replicas, Joining: n.Joining, Leaving: n.Leaving, Stranded: n.Stranded, Leaders: n.Leaders, RoomBytes: n.Room,
			Voter: slices.ContainsFunc(status.Quorum.Members, func(m controller.QuorumMember) bool { return m.Member == n.Member && m.Voter }),
		}
		node.Listeners = listenersOf(n.Info)
		nodes.Nodes = append(nodes.Nodes, node)
	}
	for _, m := range status.Moves {
		nodes.Moves = append(nodes.Moves, operator.Move{
			Group: m.Group, Adding: BrokerIDs(m.Adding), Removing: BrokerIDs(m.Removing), Bytes: m.Bytes, Percent: m.Percent,
		})
	}
	return nodes, err
}

func listenersOf(info []byte) map[string]string {
	listeners := map[string]string{}
	for _, endpoint := range BrokerOf(info).Endpoints {
		listeners[endpoint.Listener] = endpoint.Address()
	}
	return listeners
}

func stateOf(n engine.NodeState, up bool) string {
	switch {
	case n.Lost:
		return operator.Lost
	case n.Fenced:
		return operator.Fenced
	case up:
		return operator.Up
	default:
		return operator.Down
	}
}

// AlterNode answers operator.AlterNode.
func (s *Service) AlterNode(ctx context.Context, change operator.NodeChange) (none operator.None, _ *kerr.Error) {
	switch {
	case change.Node < 1:
		return none, kafkaerr.New(kerr.BrokerIDNotRegistered, "node %d is not in the cluster", change.Node)
	case change.Action == operator.Drain:
		return none, s.Drain(ctx, change.Node)
	case change.Action == operator.Resume:
		return none, s.Resume(ctx, change.Node)
	case change.Action == operator.Remove:
		return none, s.RemoveNode(ctx, change.Node)
	default:
		return none, kafkaerr.New(kerr.InvalidRequest, "%q is no action on a node", change.Action)
	}
}

// UnpinTopic answers operator.UnpinTopic.
func (s *Service) UnpinTopic(ctx context.Context, name operator.TopicName) (none operator.None, err *kerr.Error) {
	var unpinned []Reassignment
	if err := s.synced(ctx, func(finish func(*kerr.Error)) {
		topic := s.controller.Topic(name.Topic, [16]byte{})
		if topic == nil {
			finish(kerr.UnknownTopicOrPartition)
			return
		}
		for i := range topic.Groups {
			unpinned = append(unpinned, Reassignment{PartitionRef: PartitionRef{Topic: TopicRef{ID: topic.ID}, Partition: int32(i)}, Unpin: true})
		}
		finish(nil)
	}); err != nil {
		return none, err
	}
	return none, s.Reassign(ctx, unpinned) // one fails by itself only if the topic has been deleted
}
