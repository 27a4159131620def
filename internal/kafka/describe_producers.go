package kafka

// DescribeProducers, version 0. A partition that is named twice is described once.
//
// The coordinator epoch is always 0: a marker's serial does its work.

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/kafkaerr"
	"github.com/quorlog/quorlog/internal/service"
)

func (c *connection) describeProducers(request *kmsg.DescribeProducersRequest) (kmsg.Response, error) {
	var queries []service.ProducersQuery
	asked := map[service.PartitionRef]bool{}
	for _, topic := range request.Topics {
		for _, partition := range topic.Partitions {
			if ref := partitionByName(topic.Topic, partition); !asked[ref] {
				asked[ref], queries = true, append(queries, service.ProducersQuery{PartitionRef: ref})
			}
		}
	}
	if err := c.backend.DescribeProducers(c.ctx, queries); err != nil {
		return nil, err
	}

	response := kmsg.NewPtrDescribeProducersResponse()
	for i, query := range queries {
		if i == 0 || query.Topic != queries[i-1].Topic {
			response.Topics = append(response.Topics, kmsg.DescribeProducersResponseTopic{Topic: query.Topic.Name})
		}
		answer := kmsg.DescribeProducersResponseTopicPartition{Partition: query.Partition, ErrorCode: kafkaerr.Code(query.Err), ErrorMessage: errorMessage(query.Err)}
		for _, p := range query.Producers {
			answer.ActiveProducers = append(answer.ActiveProducers, kmsg.DescribeProducersResponseTopicPartitionActiveProducer{
				ProducerID: p.ID, ProducerEpoch: int32(p.Epoch), LastSequence: p.LastSequence, LastTimestamp: p.LastWritten,
				CurrentTxnStartOffset: int64(p.OpenSince),
			})
		}
		topic := &response.Topics[len(response.Topics)-1]
		topic.Partitions = append(topic.Partitions, answer)
	}
	return response, nil
}
