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
	"github.com/quorlog/quorlog/internal/service"
)

const metadataTopic = "__cluster_metadata"

func (c *connection) describeQuorum(request *kmsg.DescribeQuorumRequest) (kmsg.Response, error) {
	response := kmsg.NewPtrDescribeQuorumResponse()
	status, err := c.backend.Status(c.ctx)
	if err != nil {
		response.ErrorCode, response.ErrorMessage = err.Code, errorMessage(err)
		return response, nil
	}
	// Only the first mention gets the description, so that a response cannot grow with a request.
	described := false
	for _, topic := range request.Topics {
		answer := kmsg.DescribeQuorumResponseTopic{Topic: topic.Topic}
		for _, p := range topic.Partitions {
			partition := kmsg.DescribeQuorumResponseTopicPartition{Partition: p.Partition, ErrorCode: kerr.UnknownTopicOrPartition.Code}
			if topic.Topic == metadataTopic && p.Partition == 0 && !described {
				partition, described = quorumPartition(status.Quorum, time.Now()), true
			}
			answer.Partitions = append(answer.Partitions, partition)
		}
		response.Topics = append(response.Topics, answer)
	}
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
