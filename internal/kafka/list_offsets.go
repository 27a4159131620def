package kafka

// ListOffsets, versions 1 to 11. Later versions add places, of which those in tiered storage hold no record.

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/service"
)

// placesSince has the first version of each of the later places.
var placesSince = map[int64]int16{service.MaxTimestamp: 7, service.EarliestLocal: 8, service.LatestTiered: 9, service.EarliestToUpload: 11}

func (c *connection) listOffsets(request *kmsg.ListOffsetsRequest) (kmsg.Response, error) {
	mentions := make(map[service.PartitionRef]int)
	for _, topic := range request.Topics {
		for _, partition := range topic.Partitions {
			mentions[partitionByName(topic.Topic, partition.Partition)]++
		}
	}

	response := kmsg.NewPtrListOffsetsResponse()
	var queries []service.OffsetQuery
	var answers []*kmsg.ListOffsetsResponseTopicPartition
	for _, topic := range request.Topics {
		partitions := make([]kmsg.ListOffsetsResponseTopicPartition, len(topic.Partitions))
		for i, partition := range topic.Partitions {
			answer, ref := &partitions[i], partitionByName(topic.Topic, partition.Partition)
			answer.Default()
			answer.Partition = partition.Partition
			switch {
			case mentions[ref] > 1:
				answer.ErrorCode = kerr.InvalidRequest.Code
			case partition.Timestamp < service.EarliestToUpload || request.Version < placesSince[partition.Timestamp]:
				answer.ErrorCode = kerr.UnsupportedVersion.Code
			default:
				answers = append(answers, answer)
				queries = append(queries, service.OffsetQuery{
					PartitionRef: ref, LeaderEpoch: partition.CurrentLeaderEpoch, Timestamp: partition.Timestamp,
					Committed: request.IsolationLevel == readCommitted,
				})
			}
		}
		response.Topics = append(response.Topics, kmsg.ListOffsetsResponseTopic{Topic: topic.Topic, Partitions: partitions})
	}

	if err := c.backend.ListOffsets(c.ctx, queries); err != nil {
		return nil, err
	}
	for i, query := range queries {
		switch answer := answers[i]; {
		case query.Err == nil:
			answer.Offset, answer.Timestamp, answer.LeaderEpoch = query.Offset, query.FoundTimestamp, query.FoundEpoch
		case query.Err.Code == kerr.OffsetNotAvailable.Code && request.Version < 5:
			answer.ErrorCode = kerr.LeaderNotAvailable.Code // The client predates that code.
		default:
			answer.ErrorCode = query.Err.Code
		}
	}
	return response, nil
}
