package kafka

// AlterPartitionReassignments, versions 0 and 1.
//
// Any node takes the request. A partition that is moved so is pinned: the balancer leaves it alone.

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/kafkaerr"
	"github.com/quorlog/quorlog/internal/service"
)

func (c *connection) alterPartitionReassignments(request *kmsg.AlterPartitionAssignmentsRequest) (kmsg.Response, error) {
	var asked []service.Reassignment
	for _, topic := range request.Topics {
		for _, p := range topic.Partitions {
			asked = append(asked, service.Reassignment{
				PartitionRef: partitionByName(topic.Topic, p.Partition), Replicas: p.Replicas, KeepCount: !request.AllowReplicationFactorChange,
			})
		}
	}
	ctx, cancel := context.WithTimeout(c.ctx, timeout(request.TimeoutMillis))
	defer cancel()
	response := kmsg.NewPtrAlterPartitionAssignmentsResponse()
	response.AllowReplicationFactorChange = request.AllowReplicationFactorChange
	if err := c.backend.Reassign(ctx, asked); err != nil {
		response.ErrorCode, response.ErrorMessage = err.Code, errorMessage(err)
		return response, nil
	}
	for _, topic := range request.Topics {
		answer := kmsg.AlterPartitionAssignmentsResponseTopic{Topic: topic.Topic}
		for _, outcome := range asked[:len(topic.Partitions)] {
			answer.Partitions = append(answer.Partitions, kmsg.AlterPartitionAssignmentsResponseTopicPartition{
				Partition: outcome.Partition, ErrorCode: kafkaerr.Code(outcome.Err), ErrorMessage: errorMessage(outcome.Err),
			})
		}
		asked, response.Topics = asked[len(topic.Partitions):], append(response.Topics, answer)
	}
	return response, nil
}
