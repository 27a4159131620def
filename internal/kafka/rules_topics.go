package kafka

// The rules of the APIs for records, topics and configs.

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/access"
	"github.com/quorlog/quorlog/internal/batch"
	"github.com/quorlog/quorlog/internal/kafkaerr"
	"github.com/quorlog/quorlog/internal/service"
)

// produceRule runs before any batch is decompressed.
var produceRule = checked(func(who *caller, p *produce) verdict {
	var whole, err *kerr.Error
	if id := p.Transactor.ID; id != "" {
		whole = who.need(opWrite, onTransaction, id)
	} else if slices.ContainsFunc(p.all, func(w service.Write) bool {
		return len(w.Batch) >= batch.HeaderBytes && batch.Batch(w.Batch).Transactional()
	}) {
		whole = kerr.TransactionalIDAuthorizationFailed
	}
	for i := range p.all {
		if i == 0 || p.all[i].Topic != p.all[i-1].Topic {
			err = who.needOnTopic(opWrite, p.all[i].Topic)
		}
		p.all[i].Err = cmp.Or(whole, err)
	}
	return verdict{}
})

// fetchRule has each read checked as it is made, since a session reads what no request names.
var fetchRule = checked(func(who *caller, fetch *service.Fetch) verdict {
	fetch.Session.Owner, fetch.MayRead = who.User, func(topic string) bool { return who.guard.Grants(who.Client, opRead, onTopic, topic) }
	return verdict{}
})

var listOffsetsRule = checked(func(who *caller, q *kmsg.ListOffsetsRequest) verdict {
	denied := sift(&q.Topics, func(t kmsg.ListOffsetsRequestTopic) *kerr.Error { return who.need(opDescribe, onTopic, t.Topic) },
		func(t kmsg.ListOffsetsRequestTopic, err *kerr.Error) kmsg.ListOffsetsResponseTopic {
			return kmsg.ListOffsetsResponseTopic{Topic: t.Topic, Partitions: each(t.Partitions, func(p kmsg.ListOffsetsRequestTopicPartition) kmsg.ListOffsetsResponseTopicPartition {
				return kmsg.ListOffsetsResponseTopicPartition{Partition: p.Partition, ErrorCode: err.Code, Timestamp: -1, Offset: -1, LeaderEpoch: -1}
			})}
		})
	return amend(func(r *kmsg.ListOffsetsResponse) { r.Topics = append(r.Topics, denied...) })
})

var leaderEpochRule = checked(func(who *caller, q *kmsg.OffsetForLeaderEpochRequest) verdict {
	type partition = kmsg.OffsetForLeaderEpochResponseTopicPartition
	denied := sift(&q.Topics, func(t kmsg.OffsetForLeaderEpochRequestTopic) *kerr.Error {
		return who.need(opDescribe, onTopic, t.Topic)
	},
		func(t kmsg.OffsetForLeaderEpochRequestTopic, err *kerr.Error) kmsg.OffsetForLeaderEpochResponseTopic {
			return kmsg.OffsetForLeaderEpochResponseTopic{Topic: t.Topic, Partitions: each(t.Partitions, func(p kmsg.OffsetForLeaderEpochRequestTopicPartition) partition {
				return partition{Partition: p.Partition, ErrorCode: err.Code, LeaderEpoch: -1, EndOffset: -1}
			})}
		})
	return amend(func(r *kmsg.OffsetForLeaderEpochResponse) { r.Topics = append(r.Topics, denied...) })
})

var deleteRecordsRule = checked(func(who *caller, q *kmsg.DeleteRecordsRequest) verdict {
	denied := sift(&q.Topics, func(t kmsg.DeleteRecordsRequestTopic) *kerr.Error { return who.need(opDelete, onTopic, t.Topic) },
		func(t kmsg.DeleteRecordsRequestTopic, err *kerr.Error) kmsg.DeleteRecordsResponseTopic {
			return kmsg.DeleteRecordsResponseTopic{Topic: t.Topic, Partitions: each(t.Partitions, func(p kmsg.DeleteRecordsRequestTopicPartition) kmsg.DeleteRecordsResponseTopicPartition {
				return kmsg.DeleteRecordsResponseTopicPartition{Partition: p.Partition, ErrorCode: err.Code, LowWatermark: -1}
			})}
		})
	return amend(func(r *kmsg.DeleteRecordsResponse) { r.Topics = append(r.Topics, denied...) })
})

var describeProducersRule = checked(func(who *caller, q *kmsg.DescribeProducersRequest) verdict {
	denied := sift(&q.Topics, func(t kmsg.DescribeProducersRequestTopic) *kerr.Error { return who.need(opRead, onTopic, t.Topic) },
		func(t kmsg.DescribeProducersRequestTopic, err *kerr.Error) kmsg.DescribeProducersResponseTopic {
			return kmsg.DescribeProducersResponseTopic{Topic: t.Topic, Partitions: each(t.Partitions, func(index int32) kmsg.DescribeProducersResponseTopicPartition {
				return kmsg.DescribeProducersResponseTopicPartition{Partition: index, ErrorCode: err.Code, ErrorMessage: errorMessage(err)}
			})}
		})
	return amend(func(r *kmsg.DescribeProducersResponse) { r.Topics = append(r.Topics, denied...) })
})

var metadataRule = checked(func(who *caller, q *kmsg.MetadataRequest) verdict {
	if refusal := refuseEarlyIDs(q); refusal != nil {
		return refuse(refusal)
	}
	refusal := func(name *string, id [16]byte) kmsg.MetadataResponseTopic {
		return noMetadata(name, id, kerr.TopicAuthorizationFailed)
	}
	listsAll := clusterQuery(q).AllTopics
	denied := sift(&q.Topics, func(t kmsg.MetadataRequestTopic) *kerr.Error {
		if ref := metadataRef(t); ref.ID == [16]byte{} {
			return who.need(opDescribe, onTopic, ref.Name)
		}
		return nil
	}, func(t kmsg.MetadataRequestTopic, _ *kerr.Error) kmsg.MetadataResponseTopic {
		return refusal(new(orEmpty(t.Topic)), [16]byte{})
	})
	if !listsAll && len(q.Topics) == 0 {
		q.Version = max(q.Version, 1) // Version 0 would now mean all topics. The call keeps its own.
	}
	return amend(func(r *kmsg.MetadataResponse) {
		all := r.Topics
		r.Topics = denied
		for _, t := range all {
			switch {
			case t.Topic == nil: // an id that no topic has
			case !who.hidden(*t.Topic):
				who.narrow(&t.AuthorizedOperations, onTopic, *t.Topic)
			case listsAll:
				continue
			case q.Version >= 12 && t.TopicID != [16]byte{}:
				t = refusal(nil, t.TopicID)
			default: // The ACLs have just changed.
				t = refusal(t.Topic, [16]byte{})
			}
			r.Topics = append(r.Topics, t)
		}
		who.narrowOnCluster(&r.AuthorizedOperations)
	})
})

func (who *caller) narrowOnCluster(operations *int32) {
	if who.narrow(operations, onCluster, access.ClusterName); *operations > 0 && !who.mayOnCluster(opDescribe) {
		*operations = 0
	}
}

func (who *caller) mayCreate(topic string) bool {
	return who.mayOnCluster(opCreate) || who.may(opCreate, onTopic, topic)
}

var createTopicsRule = checked(func(who *caller, q *kmsg.CreateTopicsRequest) verdict {
	denied := sift(&q.Topics, func(t kmsg.CreateTopicsRequestTopic) *kerr.Error {
		if who.mayCreate(t.Topic) {
			return nil
		}
		return who.need(opCreate, onTopic, t.Topic)
	}, func(t kmsg.CreateTopicsRequestTopic, err *kerr.Error) kmsg.CreateTopicsResponseTopic {
		return creationAnswer(service.NewTopic{Name: t.Topic}, service.CreatedTopic{Err: err})
	})
	return amend(func(r *kmsg.CreateTopicsResponse) {
		for i := range r.Topics {
			t := &r.Topics[i]
			if t.ErrorCode == 0 && !who.may(opDescribeConfigs, onTopic, t.Topic) {
				t.ConfigErrorCode, t.Configs = kerr.TopicAuthorizationFailed.Code, nil
			}
			if t.ErrorCode == kerr.InvalidTopicException.Code && strings.Contains(orEmpty(t.ErrorMessage), "collides") {
				t.ErrorMessage = new("the name collides with another topic's: '.' and '_' count as one character")
			}
		}
		r.Topics = append(r.Topics, denied...)
	})
})

var deleteTopicsRule = checked(func(who *caller, q *kmsg.DeleteTopicsRequest) verdict {
	for _, name := range q.TopicNames {
		q.Topics = append(q.Topics, kmsg.DeleteTopicsRequestTopic{Topic: &name})
	}
	q.TopicNames = nil
	if slices.ContainsFunc(q.Topics, func(t kmsg.DeleteTopicsRequestTopic) bool { return t.TopicID != [16]byte{} }) {
		_ = who.guard.Refresh(context.Background()) // An id may be new. If this fails, it stays unknown.
	}
	denied := sift(&q.Topics, func(t kmsg.DeleteTopicsRequestTopic) *kerr.Error {
		if who.mayOnCluster(opDelete) {
			return nil
		}
		ref := service.TopicRef{Name: orEmpty(t.Topic), ID: t.TopicID}
		return cmp.Or(who.needOnTopic(opDelete, ref), who.needOnTopic(opDescribe, ref))
	}, func(t kmsg.DeleteTopicsRequestTopic, err *kerr.Error) kmsg.DeleteTopicsResponseTopic {
		return kmsg.DeleteTopicsResponseTopic{Topic: t.Topic, TopicID: t.TopicID, ErrorCode: err.Code, ErrorMessage: errorMessage(err)}
	})
	who.revealMissing(denied)
	return amend(func(r *kmsg.DeleteTopicsResponse) { r.Topics = append(r.Topics, denied...) })
})

// revealMissing tells a user who may describe a topic, but not delete it, that there is none to delete.
func (who *caller) revealMissing(denied []kmsg.DeleteTopicsResponseTopic) {
	var query service.ClusterQuery
	var answers []*kmsg.DeleteTopicsResponseTopic
	for i, t := range denied {
		if t.Topic != nil && t.TopicID == [16]byte{} && !who.hidden(*t.Topic) {
			query.Topics, answers = append(query.Topics, service.TopicRef{Name: *t.Topic}), append(answers, &denied[i])
		}
	}
	if len(answers) == 0 {
		return
	}
	cluster, _ := who.backend.Describe(context.Background(), query) // If this fails, the refusals stand.
	for i, topic := range cluster.Topics {
		if kafkaerr.Code(topic.Err) == kerr.UnknownTopicOrPartition.Code {
			answers[i].ErrorCode, answers[i].ErrorMessage = topic.Err.Code, errorMessage(topic.Err)
		}
	}
}

var createPartitionsRule = checked(func(who *caller, q *kmsg.CreatePartitionsRequest) verdict {
	denied := sift(&q.Topics, func(t kmsg.CreatePartitionsRequestTopic) *kerr.Error { return who.need(opAlter, onTopic, t.Topic) },
		func(t kmsg.CreatePartitionsRequestTopic, err *kerr.Error) kmsg.CreatePartitionsResponseTopic {
			return kmsg.CreatePartitionsResponseTopic{Topic: t.Topic, ErrorCode: err.Code, ErrorMessage: errorMessage(err)}
		})
	return amend(func(r *kmsg.CreatePartitionsResponse) { r.Topics = append(r.Topics, denied...) })
})

func (who *caller) needOnConfigs(operation kmsg.ACLOperation, kind kmsg.ConfigResourceType, name string) *kerr.Error {
	switch kind {
	case kmsg.ConfigResourceTypeTopic:
		return who.need(operation, onTopic, name)
	case kmsg.ConfigResourceTypeGroupConfig:
		return who.need(operation, onGroup, name)
	default:
		return who.needOnCluster(operation)
	}
}

var describeConfigsRule = checked(func(who *caller, q *kmsg.DescribeConfigsRequest) verdict {
	denied := sift(&q.Resources, func(r kmsg.DescribeConfigsRequestResource) *kerr.Error {
		return who.needOnConfigs(opDescribeConfigs, r.ResourceType, r.ResourceName)
	}, func(r kmsg.DescribeConfigsRequestResource, err *kerr.Error) kmsg.DescribeConfigsResponseResource {
		return kmsg.DescribeConfigsResponseResource{ResourceType: r.ResourceType, ResourceName: r.ResourceName, ErrorCode: err.Code, ErrorMessage: errorMessage(err)}
	})
	return amend(func(r *kmsg.DescribeConfigsResponse) { r.Resources = append(r.Resources, denied...) })
})

var alterConfigsRule = checked(func(who *caller, q *kmsg.AlterConfigsRequest) verdict {
	denied := sift(&q.Resources, func(r kmsg.AlterConfigsRequestResource) *kerr.Error {
		return who.needOnConfigs(opAlterConfigs, r.ResourceType, r.ResourceName)
	}, func(r kmsg.AlterConfigsRequestResource, err *kerr.Error) kmsg.AlterConfigsResponseResource {
		return kmsg.AlterConfigsResponseResource{ResourceType: r.ResourceType, ResourceName: r.ResourceName, ErrorCode: err.Code, ErrorMessage: errorMessage(err)}
	})
	return amend(func(r *kmsg.AlterConfigsResponse) { r.Resources = append(r.Resources, denied...) })
})

var incrementalAlterConfigsRule = checked(func(who *caller, q *kmsg.IncrementalAlterConfigsRequest) verdict {
	type answer = kmsg.IncrementalAlterConfigsResponseResource
	denied := sift(&q.Resources, func(r kmsg.IncrementalAlterConfigsRequestResource) *kerr.Error {
		return who.needOnConfigs(opAlterConfigs, r.ResourceType, r.ResourceName)
	}, func(r kmsg.IncrementalAlterConfigsRequestResource, err *kerr.Error) answer {
		return answer{ResourceType: r.ResourceType, ResourceName: r.ResourceName, ErrorCode: err.Code, ErrorMessage: errorMessage(err)}
	})
	return amend(func(r *kmsg.IncrementalAlterConfigsResponse) { r.Resources = append(r.Resources, denied...) })
})
