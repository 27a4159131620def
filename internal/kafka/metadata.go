package kafka

// Metadata, versions 0 to 13. Topic ids from 10, and lookup by id from 12.

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/access"
	"github.com/quorlog/quorlog/internal/kafkaerr"
	"github.com/quorlog/quorlog/internal/service"
)

// Handlers give all that Kafka defines for a resource, and their rules narrow that.
var (
	topicOperations   = int32(access.OperationsOn(onTopic))
	groupOperations   = int32(access.OperationsOn(onGroup))
	clusterOperations = int32(access.OperationsOn(onCluster))
)

func (c *connection) metadata(request *kmsg.MetadataRequest) (kmsg.Response, error) {
	query := clusterQuery(request)
	if c.server.secured {
		query.MayCreate = c.caller.Load().mayCreate
	}
	cluster, err := c.backend.Describe(c.ctx, query)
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
	refs := each(request.Topics, func(topic kmsg.MetadataRequestTopic) service.TopicRef { return metadataRef(request, topic) })
	refs, _ = distinct(refs, func(ref service.TopicRef) service.TopicRef { return ref })
	return service.ClusterQuery{Topics: refs, AutoCreate: request.AllowAutoTopicCreation || request.Version < 4}
}

func metadataRef(request *kmsg.MetadataRequest, topic kmsg.MetadataRequestTopic) service.TopicRef {
	if request.Version >= 12 && topic.TopicID != [16]byte{} {
		return service.TopicRef{ID: topic.TopicID}
	}
	return service.TopicRef{Name: orEmpty(topic.Topic)}
}

func topicMetadata(request *kmsg.MetadataRequest, topic service.Topic) kmsg.MetadataResponseTopic {
	answer := kmsg.NewMetadataResponseTopic()
	answer.ErrorCode, answer.TopicID = kafkaerr.Code(topic.Err), topic.ID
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
			ErrorCode:       kafkaerr.Code(partition.Err),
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
