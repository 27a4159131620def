package kafka

// OffsetFetch, versions 1 to 10. Stable offsets from 7, many groups from 8, member epochs from 9, topic ids from 10.

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/coordinator/group"
)

func (c *connection) offsetFetch(request *kmsg.OffsetFetchRequest) (_ kmsg.Response, err error) {
	response, fetch := kmsg.NewPtrOffsetFetchResponse(), (*group.Node).Fetch
	if request.RequireStable {
		fetch = (*group.Node).FetchStable
	}
	if request.Version >= 8 {
		response.Groups, err = askEach(c, c.backend.WithGroups, request.Groups, func(g kmsg.OffsetFetchRequestGroup) string { return g.Group }, fetch)
		return response, err
	}
	question := kmsg.NewOffsetFetchRequestGroup()
	if question.Group = request.Group; request.Topics != nil || request.Version < 2 { // null asks for all
		question.Topics = []kmsg.OffsetFetchRequestGroupTopic{}
	}
	for _, t := range request.Topics {
		question.Topics = append(question.Topics, kmsg.OffsetFetchRequestGroupTopic{Topic: t.Topic, Partitions: t.Partitions})
	}
	answer, err := askOnce(c, c.backend.WithGroups, question, fetch)
	for _, t := range answer.Topics {
		topic := kmsg.OffsetFetchResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			topic.Partitions = append(topic.Partitions, kmsg.OffsetFetchResponseTopicPartition(p))
		}
		response.Topics = append(response.Topics, topic)
	}
	if response.ErrorCode = answer.ErrorCode; answer.ErrorCode != 0 && request.Version < 2 {
		// Version 1 has no error for the group as a whole.
		for _, t := range request.Topics {
			response.Topics = append(response.Topics, noOffsets(t, answer.ErrorCode))
		}
	}
	return response, err
}

func noOffsets(t kmsg.OffsetFetchRequestTopic, code int16) kmsg.OffsetFetchResponseTopic {
	return kmsg.OffsetFetchResponseTopic{Topic: t.Topic, Partitions: each(t.Partitions, func(index int32) kmsg.OffsetFetchResponseTopicPartition { return noOffset(index, code) })}
}

func noOffset(index int32, code int16) kmsg.OffsetFetchResponseTopicPartition {
	return kmsg.OffsetFetchResponseTopicPartition{Partition: index, Offset: -1, LeaderEpoch: -1, Metadata: new(""), ErrorCode: code}
}
