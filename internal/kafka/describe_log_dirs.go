package kafka

// DescribeLogDirs, versions 1 to 5. The disk's size from 4.
//
// A node has one directory. No replica is a future one, and none is said to lag.

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/service"
)

func (c *connection) describeLogDirs(request *kmsg.DescribeLogDirsRequest) (kmsg.Response, error) {
	dir, err := c.backend.DescribeLogDir(c.ctx)
	if err != nil {
		return nil, err
	}
	asked := make(map[service.PartitionRef]bool)
	for _, topic := range request.Topics {
		for _, partition := range topic.Partitions {
			asked[partitionByName(topic.Topic, partition)] = true
		}
	}
	answer := kmsg.DescribeLogDirsResponseDir{Dir: dir.Path, TotalBytes: dir.TotalBytes, UsableBytes: dir.FreeBytes}
	for _, replica := range dir.Replicas {
		if request.Topics != nil && !asked[partitionByName(replica.Topic, replica.Partition)] {
			continue
		}
		if n := len(answer.Topics); n == 0 || answer.Topics[n-1].Topic != replica.Topic {
			answer.Topics = append(answer.Topics, kmsg.DescribeLogDirsResponseDirTopic{Topic: replica.Topic})
		}
		topic := &answer.Topics[len(answer.Topics)-1]
		topic.Partitions = append(topic.Partitions, kmsg.DescribeLogDirsResponseDirTopicPartition{Partition: replica.Partition, Size: replica.Bytes})
	}
	response := kmsg.NewPtrDescribeLogDirsResponse()
	response.Dirs = append(response.Dirs, answer)
	return response, nil
}
