package kafka

// OffsetForLeaderEpoch, versions 2 to 4.

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/kafkaerr"
	"github.com/quorlog/quorlog/internal/service"
)

func (c *connection) offsetForLeaderEpoch(request *kmsg.OffsetForLeaderEpochRequest) (kmsg.Response, error) {
	var queries []service.EpochQuery
	for _, topic := range request.Topics {
		for _, partition := range topic.Partitions {
			queries = append(queries, service.EpochQuery{
				PartitionRef: partitionByName(topic.Topic, partition.Partition),
				LeaderEpoch:  partition.CurrentLeaderEpoch,
				Epoch:        partition.LeaderEpoch,
			})
		}
	}
	if err := c.backend.EpochEnds(c.ctx, queries); err != nil {
		return nil, err
	}

	response := kmsg.NewPtrOffsetForLeaderEpochResponse()
	for _, topic := range request.Topics {
		answer := kmsg.OffsetForLeaderEpochResponseTopic{Topic: topic.Topic}
		for _, query := range queries[:len(topic.Partitions)] {
			if query.Err != nil {
				query.FoundEpoch, query.EndOffset = -1, -1
			}
			answer.Partitions = append(answer.Partitions, kmsg.OffsetForLeaderEpochResponseTopicPartition{
				ErrorCode: kafkaerr.Code(query.Err), Partition: query.Partition, LeaderEpoch: query.FoundEpoch, EndOffset: query.EndOffset,
			})
		}
		queries = queries[len(topic.Partitions):]
		response.Topics = append(response.Topics, answer)
	}
	return response, nil
}
