package kafka

// CreateTopics, versions 2 to 7. Topic ids from 7.
//
// Any node takes the request, and answers once the partitions have leaders.

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/kafkaerr"
	"github.com/quorlog/quorlog/internal/service"
)

var errRepeatedTopic = kafkaerr.New(kerr.InvalidRequest, "the request names this topic more than once")

func (c *connection) createTopics(request *kmsg.CreateTopicsRequest) (kmsg.Response, error) {
	asked, mentions := distinct(request.Topics, func(topic kmsg.CreateTopicsRequestTopic) string { return topic.Topic })
	response := kmsg.NewPtrCreateTopicsResponse()
	response.Topics = make([]kmsg.CreateTopicsResponseTopic, len(asked))
	var topics []service.NewTopic
	var positions []int
	for i := range asked {
		topic, err := newTopic(&asked[i])
		if mentions[topic.Name] > 1 {
			err = errRepeatedTopic
		}
		if err != nil {
			response.Topics[i] = creationAnswer(topic, service.CreatedTopic{Err: err})
			continue
		}
		topics, positions = append(topics, topic), append(positions, i)
	}
	if len(topics) == 0 {
		return response, nil
	}
	ctx, cancel := context.WithTimeout(c.ctx, timeout(request.TimeoutMillis))
	defer cancel()
	for i, created := range c.backend.CreateTopics(ctx, topics, request.ValidateOnly) {
		response.Topics[positions[i]] = creationAnswer(topics[i], created)
	}
	return response, nil
}

// newTopic refuses only what a NewTopic cannot express. The backend checks the rest.
func newTopic(asked *kmsg.CreateTopicsRequestTopic) (service.NewTopic, *kerr.Error) {
	topic := service.NewTopic{Name: asked.Topic, Partitions: asked.NumPartitions, Replicas: asked.ReplicationFactor}
	if count := len(asked.ReplicaAssignment); count > 0 {
		topic.Assignment = make([][]int32, count)
	}
	for _, assigned := range asked.ReplicaAssignment {
		i := int(assigned.Partition)
		if i < 0 || i >= len(topic.Assignment) || topic.Assignment[i] != nil || len(assigned.Replicas) == 0 {
			return topic, kafkaerr.New(kerr.InvalidReplicaAssignment, "an assignment must give brokers to each partition once, from 0 and without gaps")
		}
		topic.Assignment[i] = assigned.Replicas
	}
	if len(asked.Configs) > 0 {
		topic.Configs = make(map[string]string)
	}
	for _, config := range asked.Configs {
		if config.Value == nil {
			return topic, kafkaerr.New(kerr.InvalidConfig, "this config has no value: %s", config.Name)
		}
		topic.Configs[config.Name] = *config.Value
	}
	return topic, nil
}

func creationAnswer(topic service.NewTopic, created service.CreatedTopic) kmsg.CreateTopicsResponseTopic {
	answer := kmsg.NewCreateTopicsResponseTopic()
	answer.Topic, answer.ErrorCode, answer.ErrorMessage = topic.Name, kafkaerr.Code(created.Err), errorMessage(created.Err)
	if created.Err != nil {
		return answer
	}
	answer.TopicID, answer.NumPartitions, answer.ReplicationFactor = created.ID, created.Partitions, created.Replicas
	for _, config := range created.Description.Configs() {
		answer.Configs = append(answer.Configs, kmsg.CreateTopicsResponseTopicConfig{Name: config.Name, Value: config.Value, Source: int8(config.Source)})
	}
	return answer
}
