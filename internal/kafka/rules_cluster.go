package kafka

// The rules of the APIs that run the cluster, Kafka's and Quorlog's own.
//
// Leave to run the cluster is no leave to see its topics, so these leave out the hidden ones, as Kafka does not.

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/kafkaerr"
	"github.com/quorlog/quorlog/internal/operator"
	"github.com/quorlog/quorlog/internal/service"
)

// describeClusterRule lets anyone who has authenticated list the brokers, as Metadata does.
var describeClusterRule = checked(func(who *caller, _ *kmsg.DescribeClusterRequest) verdict {
	return amend(func(r *kmsg.DescribeClusterResponse) { who.narrowOnCluster(&r.ClusterAuthorizedOperations) })
})

var describeQuorumRule = clusterWide(opDescribe, func(_ *kmsg.DescribeQuorumRequest, r *kmsg.DescribeQuorumResponse, err *kerr.Error) {
	r.ErrorCode, r.ErrorMessage = err.Code, errorMessage(err)
})

var describeLogDirsRule = checked(func(who *caller, _ *kmsg.DescribeLogDirsRequest) verdict {
	if err := who.needOnCluster(opDescribe); err != nil {
		return refuse(&kmsg.DescribeLogDirsResponse{ErrorCode: err.Code})
	}
	return amend(func(r *kmsg.DescribeLogDirsResponse) {
		for i, dir := range r.Dirs {
			r.Dirs[i].Topics = slices.DeleteFunc(dir.Topics, func(t kmsg.DescribeLogDirsResponseDirTopic) bool { return who.hidden(t.Topic) })
		}
	})
})

var listConfigResourcesRule = checked(func(who *caller, _ *kmsg.ListConfigResourcesRequest) verdict {
	if err := who.needOnCluster(opDescribeConfigs); err != nil {
		return refuse(&kmsg.ListConfigResourcesResponse{ErrorCode: err.Code})
	}
	return amend(func(r *kmsg.ListConfigResourcesResponse) {
		r.ConfigResources = slices.DeleteFunc(r.ConfigResources, func(resource kmsg.ListConfigResourcesResponseConfigResource) bool {
			return kmsg.ConfigResourceType(resource.Type) == kmsg.ConfigResourceTypeTopic && who.hidden(resource.Name)
		})
	})
})

var listReassignmentsRule = checked(func(who *caller, _ *kmsg.ListPartitionReassignmentsRequest) verdict {
	if err := who.needOnCluster(opDescribe); err != nil {
		return refuse(&kmsg.ListPartitionReassignmentsResponse{ErrorCode: err.Code, ErrorMessage: errorMessage(err)})
	}
	return amend(func(r *kmsg.ListPartitionReassignmentsResponse) {
		r.Topics = slices.DeleteFunc(r.Topics, func(t kmsg.ListPartitionReassignmentsResponseTopic) bool { return who.hidden(t.Topic) })
	})
})

var alterReassignmentsRule = checked(func(who *caller, q *kmsg.AlterPartitionAssignmentsRequest) verdict {
	whole := who.needOnCluster(opAlter)
	type partition = kmsg.AlterPartitionAssignmentsResponseTopicPartition
	denied := sift(&q.Topics, func(t kmsg.AlterPartitionAssignmentsRequestTopic) *kerr.Error {
		return cmp.Or(whole, who.need(opDescribe, onTopic, t.Topic))
	},
		func(t kmsg.AlterPartitionAssignmentsRequestTopic, err *kerr.Error) kmsg.AlterPartitionAssignmentsResponseTopic {
			return kmsg.AlterPartitionAssignmentsResponseTopic{Topic: t.Topic, Partitions: each(t.Partitions, func(p kmsg.AlterPartitionAssignmentsRequestTopicPartition) partition {
				return partition{Partition: p.Partition, ErrorCode: err.Code, ErrorMessage: errorMessage(err)}
			})}
		})
	if whole != nil {
		return refuseWith(q, func(r *kmsg.AlterPartitionAssignmentsResponse) {
			r.ErrorCode, r.ErrorMessage, r.Topics = whole.Code, errorMessage(whole), denied
		})
	}
	return amend(func(r *kmsg.AlterPartitionAssignmentsResponse) { r.Topics = append(r.Topics, denied...) })
})

var electLeadersRule = checked(func(who *caller, q *kmsg.ElectLeadersRequest) verdict {
	whole := who.needOnCluster(opAlter)
	denied := sift(&q.Topics, func(t kmsg.ElectLeadersRequestTopic) *kerr.Error {
		return cmp.Or(whole, who.need(opDescribe, onTopic, t.Topic))
	},
		func(t kmsg.ElectLeadersRequestTopic, err *kerr.Error) kmsg.ElectLeadersResponseTopic {
			return kmsg.ElectLeadersResponseTopic{Topic: t.Topic, Partitions: each(t.Partitions, func(index int32) kmsg.ElectLeadersResponseTopicPartition {
				return kmsg.ElectLeadersResponseTopicPartition{Partition: index, ErrorCode: err.Code, ErrorMessage: errorMessage(err)}
			})}
		})
	if whole != nil {
		return refuse(&kmsg.ElectLeadersResponse{ErrorCode: whole.Code, Topics: denied})
	}
	return amend(func(r *kmsg.ElectLeadersResponse) {
		r.Topics = append(slices.DeleteFunc(r.Topics, func(t kmsg.ElectLeadersResponseTopic) bool { return who.hidden(t.Topic) }), denied...)
	})
})

var (
	describeACLsRule = clusterWide(opDescribe, func(_ *kmsg.DescribeACLsRequest, r *kmsg.DescribeACLsResponse, err *kerr.Error) {
		r.ErrorCode, r.ErrorMessage = err.Code, errorMessage(err)
	})
	createACLsRule = clusterWide(opAlter, func(q *kmsg.CreateACLsRequest, r *kmsg.CreateACLsResponse, err *kerr.Error) {
		r.Results = slices.Repeat([]kmsg.CreateACLsResponseResult{{ErrorCode: err.Code, ErrorMessage: errorMessage(err)}}, len(q.Creations))
	})
	deleteACLsRule = clusterWide(opAlter, func(q *kmsg.DeleteACLsRequest, r *kmsg.DeleteACLsResponse, err *kerr.Error) {
		r.Results = slices.Repeat([]kmsg.DeleteACLsResponseResult{{ErrorCode: err.Code, ErrorMessage: errorMessage(err)}}, len(q.Filters))
	})
	describeUsersRule = clusterWide(opDescribe, func(q *kmsg.DescribeUserSCRAMCredentialsRequest, r *kmsg.DescribeUserSCRAMCredentialsResponse, err *kerr.Error) {
		r.ErrorCode, r.ErrorMessage = err.Code, errorMessage(err)
		r.Results = slices.Repeat([]kmsg.DescribeUserSCRAMCredentialsResponseResult{{ErrorCode: r.ErrorCode, ErrorMessage: r.ErrorMessage}}, len(q.Users))
	})
	alterUsersRule = clusterWide(opAlter, func(q *kmsg.AlterUserSCRAMCredentialsRequest, r *kmsg.AlterUserSCRAMCredentialsResponse, err *kerr.Error) {
		r.Results = userResults(q, func(string) *kerr.Error { return err })
	})
	describeQuotasRule = clusterWide(opDescribeConfigs, func(_ *kmsg.DescribeClientQuotasRequest, r *kmsg.DescribeClientQuotasResponse, err *kerr.Error) {
		r.ErrorCode, r.ErrorMessage = err.Code, errorMessage(err)
	})
	alterQuotasRule = clusterWide(opAlterConfigs, func(q *kmsg.AlterClientQuotasRequest, r *kmsg.AlterClientQuotasResponse, err *kerr.Error) {
		r.Entries = each(q.Entries, func(entry kmsg.AlterClientQuotasRequestEntry) kmsg.AlterClientQuotasResponseEntry {
			return quotaResult(entry, err)
		})
	})
)

// An ownRule is that of one of Quorlog's own APIs.
type ownRule[Q, A any] struct {
	// cluster is the operation that it needs on the cluster.
	cluster kmsg.ACLOperation
	// question, if set, says what else it needs.
	question func(*caller, Q) *kerr.Error
	// answer, if set, takes out what is hidden, or refuses the answer as a whole.
	answer func(*caller, *A) *kerr.Error
}

// An ownResponse is one whose answer has yet to be encoded.
type ownResponse[A any] struct {
	operator.Response
	answer  A
	refusal *kerr.Error
}

func (r *ownResponse[A]) AppendTo(b []byte) []byte {
	var err error
	if r.Answer, err = json.Marshal(r.answer); err != nil {
		return nil
	}
	r.ErrorCode, r.ErrorMessage = kafkaerr.Code(r.refusal), errorMessage(r.refusal)
	return r.Response.AppendTo(b)
}

func (o ownRule[Q, A]) rule() rule {
	return checked(func(who *caller, question Q) verdict {
		err := who.needOnCluster(o.cluster)
		if err == nil && o.question != nil {
			err = o.question(who, question)
		}
		if err != nil {
			return refuse(&ownResponse[A]{refusal: err})
		}
		return amend(func(r *ownResponse[A]) {
			if o.answer == nil {
				return
			}
			if err := o.answer(who, &r.answer); err != nil {
				*r = ownResponse[A]{refusal: err}
			}
		})
	})
}

var (
	describeNodesRule = ownRule[operator.None, operator.Nodes]{cluster: opDescribe, answer: func(who *caller, nodes *operator.Nodes) *kerr.Error {
		for i, move := range nodes.Moves {
			if topic, _, isPartition := strings.Cut(move.Group, "/"); isPartition && who.hidden(topic) {
				nodes.Moves[i].Group = operator.HiddenName
			}
		}
		return nil
	}}
	alterNodeRule  = ownRule[operator.NodeChange, operator.None]{cluster: opAlter}
	unpinTopicRule = ownRule[operator.TopicName, operator.None]{cluster: opAlter, question: func(who *caller, q operator.TopicName) *kerr.Error {
		return who.need(opDescribe, onTopic, q.Topic)
	}}

	// A backup that left out what its user cannot see would pass for a whole one.
	exportCatalogRule = ownRule[operator.None, operator.Catalog]{cluster: opDescribeConfigs, answer: func(who *caller, catalog *operator.Catalog) *kerr.Error {
		if slices.ContainsFunc(catalog.Topics, func(t operator.Topic) bool { return who.hidden(t.Name) || !who.may(opDescribeConfigs, onTopic, t.Name) }) {
			return kafkaerr.New(kerr.TopicAuthorizationFailed, "a backup needs READ and DESCRIBE_CONFIGS on every topic")
		}
		return nil
	}}
	exportGroupsRule = ownRule[operator.Coordinator, operator.Groups]{cluster: opDescribe, answer: func(who *caller, groups *operator.Groups) *kerr.Error {
		if slices.ContainsFunc(groups.IDs, func(id []byte) bool { return !who.may(opDescribe, onGroup, string(id)) }) {
			return kafkaerr.New(kerr.GroupAuthorizationFailed, "a backup needs DESCRIBE on every group")
		}
		return nil
	}}
	exportPartitionRule = ownRule[operator.Partition, operator.Extent]{cluster: opDescribe, question: func(who *caller, q operator.Partition) *kerr.Error {
		return who.needOnTopic(opRead, service.TopicRef{ID: q.TopicID})
	}}
	// A pause holds up every transactional producer, which leave to read is not enough for.
	countCommitsRule = ownRule[operator.Counting, operator.Commits]{cluster: opDescribe, question: func(who *caller, q operator.Counting) *kerr.Error {
		if q == (operator.Counting{}) || who.mayEndTransactions() {
			return nil
		}
		return kafkaerr.New(kerr.ClusterAuthorizationFailed, "a backup needs CLUSTER_ACTION on the cluster, to pause the transactions that commit meanwhile")
	}}
	// Checksums of records say something of them, and cost the node a read of its disk.
	testifyRule = ownRule[operator.Inquiry, operator.Testimony]{cluster: opDescribe, question: func(who *caller, q operator.Inquiry) *kerr.Error {
		if len(q.Spans) == 0 {
			return nil
		}
		return who.needOnCluster(opAlter)
	}, answer: func(who *caller, testimony *operator.Testimony) *kerr.Error {
		testimony.Hide(who.hidden)
		return nil
	}}
	acknowledgeLossesRule = ownRule[operator.Losses, operator.None]{cluster: opAlter}

	beginRestoreRule  = ownRule[operator.ProducerIDs, operator.None]{cluster: opAlter}
	importBatchesRule = ownRule[operator.Import, operator.None]{cluster: opAlter, question: func(who *caller, q operator.Import) *kerr.Error {
		return who.needOnTopic(opWrite, service.TopicRef{ID: q.TopicID})
	}}
)
