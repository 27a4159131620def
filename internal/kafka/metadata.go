package kafka

// Metadata, versions 0 to 13. Topic ids from 10, and lookup by id from 12.

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/service"
)

// There are no ACLs, so every client may do all that Kafka defines for a resource.
const (
	sharedOperations = 1<<kmsg.ACLOperationCreate | 1<<kmsg.ACLOperationAlter | 1<<kmsg.ACLOperationDescribe |
		1<<kmsg.ACLOperationDescribeConfigs | 1<<kmsg.ACLOperationAlterConfigs
	topicOperations   = sharedOperations | 1<<kmsg.ACLOperationRead | 1<<kmsg.ACLOperationWrite | 1<<kmsg.ACLOperationDelete
	clusterOperations = sharedOperations | 1<<kmsg.ACLOperationClusterAction | 1<<kmsg.ACLOperationIdempotentWrite
)

func (c *connection) metadata(request *kmsg.MetadataRequest) (kmsg.Response, error) {
	cluster, err := c.backend.Describe(c.ctx, clusterQuery(request))
	if err != nil {
		return nil, err
	}
	response := kmsg.NewPtrMetadataResponse()
	response.ClusterID, response.ControllerID = &cluster.ID, cluster.Controller
	if request.IncludeClusterAuthorizedOperations {
		response.AuthorizedOperations = clusterOperations
	}
	c.hideUnreachableLeaders(cluster, request.Version)
	for _, broker := range c.advertised(cluster.Brokers) {
		response.Brokers = append(response.Brokers, kmsg.MetadataResponseBroker{
			NodeID: broker.ID, Host: broker.Host, Port: broker.Port, Rack: nullable(broker.Rack),
		})
	}
	for _, topic := range cluster.Topics {
		response.Topics = append(response.Topics, topicMetadata(request, topic))
	}
	return response, nil
}

func clusterQuery(request *kmsg.MetadataRequest) service.ClusterQuery {
	// Version 0 has no null list, and uses the empty one for all topics.
	if request.Topics == nil || request.Version == 0 && len(request.Topics) == 0 {
		return service.ClusterQuery{AllTopics: true}
	}
	refs := make([]service.TopicRef, len(request.Topics))
	for i, topic := range request.Topics {
		if request.Version >= 12 && topic.TopicID != [16]byte{} {
			refs[i].ID = topic.TopicID
		} else {
			refs[i].Name = orEmpty(topic.Topic)
		}
	}
	refs, _ = distinct(refs, func(ref service.TopicRef) service.TopicRef { return ref })
	return service.ClusterQuery{Topics: refs, AutoCreate: request.AllowAutoTopicCreation || request.Version < 4}
}

func topicMetadata(request *kmsg.MetadataRequest, topic service.Topic) kmsg.MetadataResponseTopic {
	answer := kmsg.NewMetadataResponseTopic()
	answer.ErrorCode, answer.TopicID = errorCode(topic.Err), topic.ID
	// Only an id that is unknown has no name.
	if topic.Name != "" || topic.ID == [16]byte{} {
		answer.Topic = new(topic.Name)
	}
	if request.IncludeTopicAuthorizedOperations {
		answer.AuthorizedOperations = topicOperations
	}
	answer.Partitions = make([]kmsg.MetadataResponseTopicPartition, len(topic.Partitions))
	for i, partition := range topic.Partitions {
		answer.Partitions[i] = kmsg.MetadataResponseTopicPartition{
			ErrorCode:       errorCode(partition.Err),
			Partition:       int32(i),
			Leader:          partition.Leader,
			LeaderEpoch:     partition.LeaderEpoch,
			Replicas:        partition.Replicas,
			ISR:             partition.InSync,
			OfflineReplicas: partition.Offline,
		}
	}
	return answer
}
