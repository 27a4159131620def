package kafka

// DescribeQuorum, versions 0 to 2.
//
// It describes the controller's group, under the name of Kafka's metadata log.
// An offset counts entries, and a directory id is the node's disk id.

import (
	"encoding/binary"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/controller"
	"github.com/quorlog/quorlog/internal/kafkaerr"
	"github.com/quorlog/quorlog/internal/service"
)

var errNoQuorum = kafkaerr.New(kerr.UnknownTopicOrPartition, "ask about partition 0 of %s, and no other", controller.MetadataTopic)

func (c *connection) describeQuorum(request *kmsg.DescribeQuorumRequest) (kmsg.Response, error) {
	response := kmsg.NewPtrDescribeQuorumResponse()
	status, err := c.backend.Status(c.ctx)
	if err != nil {
		response.ErrorCode, response.ErrorMessage = err.Code, errorMessage(err)
		return response, nil
	}
	for _, topic := range request.Topics {
		response.Topics = append(response.Topics, kmsg.DescribeQuorumResponseTopic{
			Topic: topic.Topic,
			Partitions: each(topic.Partitions, func(p kmsg.DescribeQuorumRequestTopicPartition) kmsg.DescribeQuorumResponseTopicPartition {
				return kmsg.DescribeQuorumResponseTopicPartition{Partition: p.Partition, ErrorCode: errNoQuorum.Code, ErrorMessage: errorMessage(errNoQuorum)}
			}),
		})
	}
	if t := response.Topics; len(t) != 1 || t[0].Topic != controller.MetadataTopic || len(t[0].Partitions) != 1 || t[0].Partitions[0].Partition != 0 {
		return response, nil
	}
	response.Topics[0].Partitions[0] = quorumPartition(status.Quorum, time.Now())
	for _, n := range status.Nodes {
		node := kmsg.DescribeQuorumResponseNode{NodeID: int32(n.Node)}
		if broker, reachable := service.BrokerOf(n.Info).On(c.listener.Name); reachable {
			node.Listeners = []kmsg.DescribeQuorumResponseNodeListener{{Name: strings.ToUpper(broker.Listener), Host: broker.Host, Port: uint16(broker.Port)}}
		}
		response.Nodes = append(response.Nodes, node)
	}
	return response, nil
}

func quorumPartition(quorum controller.Quorum, now time.Time) kmsg.DescribeQuorumResponseTopicPartition {
	partition := kmsg.DescribeQuorumResponseTopicPartition{LeaderID: int32(quorum.Leader), LeaderEpoch: int32(quorum.Term), HighWatermark: int64(quorum.Commit)}
	for _, m := range quorum.Members {
		state := kmsg.DescribeQuorumResponseTopicPartitionReplicaState{
			ReplicaID: int32(m.Node), LogEndOffset: int64(m.Match), LastFetchTimestamp: now.Add(-m.HeardAgo).UnixMilli(), LastCaughtUpTimestamp: -1,
		}
		binary.BigEndian.PutUint64(state.ReplicaDirectoryID[8:], uint64(m.Disk))
		if m.Node == quorum.Leader {
			state.LastFetchTimestamp = now.UnixMilli()
		}
		if m.InSync || m.Match >= quorum.Commit {
			state.LastCaughtUpTimestamp = state.LastFetchTimestamp
		}
		if m.Voter {
			partition.CurrentVoters = append(partition.CurrentVoters, state)
		} else {
			partition.Observers = append(partition.Observers, state)
		}
	}
	return partition
}
