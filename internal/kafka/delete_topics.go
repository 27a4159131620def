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

// A deletion tells an empty name from none.
type deletion struct {
	service.TopicRef
	named bool
}

func (c *connection) deleteTopics(request *kmsg.DeleteTopicsRequest) (kmsg.Response, error) {
	var asked []deletion
	for _, name := range request.TopicNames {
		asked = append(asked, deletion{service.TopicRef{Name: name}, true})
	}
	for _, topic := range request.Topics {
		asked = append(asked, deletion{service.TopicRef{Name: orEmpty(topic.Topic), ID: topic.TopicID}, topic.Topic != nil})
	}
	asked, mentions := distinct(asked, itself)

	outcomes := make([]service.DeletedTopic, len(asked))
	var refs []service.TopicRef
	var positions []int
	for i, d := range asked {
		switch {
		case d.named == (d.ID != [16]byte{}):
			outcomes[i] = service.DeletedTopic{TopicRef: d.TopicRef, Err: errNameOrID}
		case mentions[d] > 1:
			outcomes[i] = service.DeletedTopic{TopicRef: d.TopicRef, Err: errRepeatedTopic}
		default:
			refs, positions = append(refs, d.TopicRef), append(positions, i)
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
	for i, deleted := range outcomes {
		answer := kmsg.DeleteTopicsResponseTopic{
			Topic: nullable(deleted.Name), TopicID: deleted.ID, ErrorCode: kafkaerr.Code(deleted.Err), ErrorMessage: errorMessage(deleted.Err),
		}
		if asked[i].named {
			answer.Topic = &asked[i].Name
		}
		response.Topics = append(response.Topics, answer)
	}
	return response, nil
}
