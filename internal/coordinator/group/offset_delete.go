package group

import (
	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/controller"
	"github.com/quorlog/quorlog/internal/kafkaerr"
	"github.com/quorlog/quorlog/internal/wire"
)

// DeleteOffsets answers OffsetDelete.
func (n *Node) DeleteOffsets(r *kmsg.OffsetDeleteRequest, done func(*kmsg.OffsetDeleteResponse)) {
	response := kmsg.NewPtrOffsetDeleteResponse()
	deletion := &request{
		group: r.Group, needsID: true,
		decide: func(g *live) *kerr.Error { return g.deleteOffsets(r, response) },
		answer: func(err *kerr.Error) {
			if err != nil {
				response.ErrorCode, response.Topics = err.Code, nil
			}
			done(response)
		},
	}
	n.refreshTopics(deletion, true, func() { n.serve(deletion) })
}

func (g *live) deleteOffsets(r *kmsg.OffsetDeleteRequest, response *kmsg.OffsetDeleteResponse) *kerr.Error {
	switch {
	case !g.exists:
		return kerr.GroupIDNotFound
	case g.phase != empty && g.protocolType != consumerType:
		return kerr.NonEmptyGroup
	}
	inUse := g.topicsInUse()
	for _, t := range r.Topics {
		topic, answer := g.coordinator.node.topics.Topic(t.Topic, uuid.Nil), kmsg.OffsetDeleteResponseTopic{Topic: t.Topic}
		var doomed []int32
		for _, p := range t.Partitions {
			var refusal *kerr.Error
			switch {
			case !has(topic, p.Partition):
				refusal = kerr.UnknownTopicOrPartition
			case inUse(topic):
				refusal = kerr.GroupSubscribedToTopic
			default:
				doomed = append(doomed, p.Partition)
			}
			answer.Partitions = append(answer.Partitions, kmsg.OffsetDeleteResponseTopicPartition{Partition: p.Partition, ErrorCode: kafkaerr.Code(refusal)})
		}
		if response.Topics = append(response.Topics, answer); len(doomed) > 0 {
			g.dropOffsets(topic.ID, doomed)
		}
	}
	return nil
}

func (g *live) dropOffsets(topic uuid.UUID, indexes []int32) {
	o := g.overlay
	o.records = appendTopic(o.records, topic, lifetime{})
	for _, index := range indexes {
		o.records = wire.AppendInt(append(o.records, recordNoOffset), index)
	}
}

// topicsInUse tells which topics the members may be reading: every one, if that is not known.
func (g *live) topicsInUse() func(*controller.Topic) bool {
	names, ids, unknown := map[string]bool{}, map[uuid.UUID]bool{}, g.phase == preparing
	if g.kind == consumer {
		for _, s := range subscriptions(g.members, g.coordinator.node.topics) {
			ids[s.topic] = true
		}
	} else {
		for _, m := range g.members {
			topics, known := g.classicTopics(&m.profile)
			unknown = unknown || !known
			for _, name := range topics {
				names[name] = true
			}
		}
	}
	return func(topic *controller.Topic) bool { return unknown || names[topic.Name] || ids[topic.ID] }
}
