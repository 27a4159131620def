package kafka

// DeleteRecords, versions 0 to 2.
//
// A partition's leader answers once a majority has the order on disk.

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/kafkaerr"
	"github.com/quorlog/quorlog/internal/service"
)

func (c *connection) deleteRecords(request *kmsg.DeleteRecordsRequest) (kmsg.Response, error) {
	var trims []service.Trim
	for _, topic := range request.Topics {
		for _, partition := range topic.Partitions {
			trims = append(trims, service.Trim{PartitionRef: partitionByName(topic.Topic, partition.Partition), Offset: partition.Offset})
		}
	}
	ctx, cancel := context.WithTimeout(c.ctx, timeout(request.TimeoutMillis))
	defer cancel()
	if err := c.backend.DeleteRecords(ctx, trims); err != nil {
		return nil, err
	}

	response := kmsg.NewPtrDeleteRecordsResponse()
	for _, topic := range request.Topics {
		answer := kmsg.DeleteRecordsResponseTopic{Topic: topic.Topic}
		for _, trim := range trims[:len(topic.Partitions)] {
			if trim.Err != nil {
				trim.StartOffset = -1
			}
			answer.Partitions = append(answer.Partitions, kmsg.DeleteRecordsResponseTopicPartition{
				Partition: trim.Partition, LowWatermark: trim.StartOffset, ErrorCode: kafkaerr.Code(trim.Err),
			})
		}
		trims = trims[len(topic.Partitions):]
		response.Topics = append(response.Topics, answer)
	}
	return response, nil
}
