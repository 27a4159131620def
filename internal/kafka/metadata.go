package kafka

// Metadata, versions 0 to 13. Topic ids from 10, and lookup by id from 12.

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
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
	if refusal := refuseEarlyIDs(request); refusal != nil {
		return refusal, nil
	}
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

// refuseEarlyIDs returns nil unless a request goes by id in a version that has the field but not the lookup.
func refuseEarlyIDs(request *kmsg.MetadataRequest) kmsg.Response {
	if request.Version >= 12 || !slices.ContainsFunc(request.Topics, func(t kmsg.MetadataRequestTopic) bool { return t.TopicID != [16]byte{} }) {
		return nil
	}
	response := kmsg.NewPtrMetadataResponse()
	response.Topics = each(request.Topics, func(t kmsg.MetadataRequestTopic) kmsg.MetadataResponseTopic {
		return noMetadata(new(orEmpty(t.Topic)), t.TopicID, kerr.InvalidRequest)
	})
	return response
}

func noMetadata(name *string, id [16]byte, err *kerr.Error) kmsg.MetadataResponseTopic {
	t := kmsg.NewMetadataResponseTopic()
	t.ErrorCode, t.Topic, t.TopicID = err.Code, name, id
	return t
}

func clusterQuery(request *kmsg.MetadataRequest) service.ClusterQuery {
	// Version 0 has no null list, and uses the empty one for all topics.
	if request.Topics == nil || request.Version == 0 && len(request.Topics) == 0 {
		return service.ClusterQuery{AllTopics: true}
	}
	refs := each(request.Topics, metadataRef)
	refs, _ = distinct(refs, itself)
	return service.ClusterQuery{Topics: refs, AutoCreate: request.AllowAutoTopicCreation || request.Version < 4}
}

func metadataRef(topic kmsg.MetadataRequestTopic) service.TopicRef {
	if topic.TopicID != [16]byte{} {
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
