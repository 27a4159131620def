package kafka

// CreatePartitions, versions 0 to 3.
//
// Any node takes the request, and answers once the new partitions have leaders.

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/controller"
	"github.com/quorlog/quorlog/internal/kafkaerr"
	"github.com/quorlog/quorlog/internal/service"
)

func (c *connection) createPartitions(request *kmsg.CreatePartitionsRequest) (kmsg.Response, error) {
	var asked []service.Alteration
	for _, topic := range request.Topics {
		growth := &controller.Growth{Partitions: topic.Count}
		for _, assigned := range topic.Assignment {
			growth.Assignment = append(growth.Assignment, assigned.Replicas)
		}
		asked = append(asked, service.Alteration{Resource: service.Resource{Type: kmsg.ConfigResourceTypeTopic, Name: topic.Topic}, Grow: growth})
	}
	outcomes, err := c.alter(asked, request.ValidateOnly, timeout(request.TimeoutMillis))
	response := kmsg.NewPtrCreatePartitionsResponse()
	for _, outcome := range outcomes {
		if kafkaerr.Code(outcome.Err) == kerr.InvalidTopicException.Code { // Here Kafka does not look at a name's form.
			outcome.Err = kafkaerr.New(kerr.UnknownTopicOrPartition, "%s", outcome.Err.Description)
		}
		response.Topics = append(response.Topics, kmsg.CreatePartitionsResponseTopic{
			Topic: outcome.Name, ErrorCode: kafkaerr.Code(outcome.Err), ErrorMessage: errorMessage(outcome.Err),
		})
	}
	return response, err
}
