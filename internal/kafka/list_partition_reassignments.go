package kafka

// ListPartitionReassignments, version 0.
//
// It lists the moves that the controller began by itself too.

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/service"
)

func (c *connection) listPartitionReassignments(request *kmsg.ListPartitionReassignmentsRequest) (kmsg.Response, error) {
	ctx, cancel := context.WithTimeout(c.ctx, timeout(request.TimeoutMillis))
	defer cancel()
	response := kmsg.NewPtrListPartitionReassignmentsResponse()
	status, err := c.backend.Status(ctx)
	if err != nil {
		response.ErrorCode, response.ErrorMessage = err.Code, errorMessage(err)
		return response, nil
	}
	wanted := map[service.PartitionRef]bool{}
	for _, topic := range request.Topics {
		for _, partition := range topic.Partitions {
			wanted[partitionByName(topic.Topic, partition)] = true
		}
	}
	for _, move := range status.Moves { // in order of topic
		if move.Topic == "" || (request.Topics != nil && !wanted[partitionByName(move.Topic, move.Partition)]) {
			continue
		}
		if n := len(response.Topics); n == 0 || response.Topics[n-1].Topic != move.Topic {
			response.Topics = append(response.Topics, kmsg.ListPartitionReassignmentsResponseTopic{Topic: move.Topic})
		}
		topic := &response.Topics[len(response.Topics)-1]
		topic.Partitions = append(topic.Partitions, kmsg.ListPartitionReassignmentsResponseTopicPartition{
			Partition: move.Partition, Replicas: service.BrokerIDs(move.Replicas),
			AddingReplicas: service.BrokerIDs(move.Adding), RemovingReplicas: service.BrokerIDs(move.Removing),
		})
	}
	return response, nil
}
