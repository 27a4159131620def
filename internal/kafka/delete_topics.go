package kafka

// DeleteTopics, versions 1 to 6. Deletion by id from 6.
//
// Any node takes the request.

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/kafkaerr"
	"github.com/quorlog/quorlog/internal/service"
)

var errNameOrID = kafkaerr.New(kerr.InvalidRequest, "give either a topic's name or its id")

func (c *connection) deleteTopics(request *kmsg.DeleteTopicsRequest) (kmsg.Response, error) {
	var asked []service.TopicRef
	for _, name := range request.TopicNames {
		asked = append(asked, service.TopicRef{Name: name})
	}
	for _, topic := range request.Topics {
		asked = append(asked, service.TopicRef{Name: orEmpty(topic.Topic), ID: topic.TopicID})
	}
	asked, mentions := distinct(asked, func(ref service.TopicRef) service.TopicRef { return ref })

	outcomes := make([]service.DeletedTopic, len(asked))
	var refs []service.TopicRef
	var positions []int
	for i, ref := range asked {
		switch {
		case (ref.Name == "") == (ref.ID == [16]byte{}):
			outcomes[i] = service.DeletedTopic{TopicRef: ref, Err: errNameOrID}
		case mentions[ref] > 1:
			outcomes[i] = service.DeletedTopic{TopicRef: ref, Err: errRepeatedTopic}
		default:
			refs, positions = append(refs, ref), append(positions, i)
		}
	}
	if len(refs) > 0 {
		ctx, cancel := context.WithTimeout(c.ctx, timeout(request.TimeoutMillis))
		defer cancel()
		for i, deleted := range c.backend.DeleteTopics(ctx, refs) {
			outcomes[positions[i]] = deleted
		}
	}

	response := kmsg.NewPtrDeleteTopicsResponse()
	for _, deleted := range outcomes {
		answer := kmsg.DeleteTopicsResponseTopic{
			Topic: nullable(deleted.Name), TopicID: deleted.ID, ErrorCode: kafkaerr.Code(deleted.Err), ErrorMessage: errorMessage(deleted.Err),
		}
		response.Topics = append(response.Topics, answer)
	}
	return response, nil
}
