package kafka

// The rules of the APIs for consumer groups.

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/coordinator"
	"github.com/quorlog/quorlog/internal/service"
)

var (
	joinRule = wholly(opRead, onGroup, func(q *kmsg.JoinGroupRequest) string { return q.Group },
		func(_ *kmsg.JoinGroupRequest, r *kmsg.JoinGroupResponse, err *kerr.Error) {
			r.ErrorCode, r.Generation = err.Code, -1
		})
	syncRule = wholly(opRead, onGroup, func(q *kmsg.SyncGroupRequest) string { return q.Group },
		func(_ *kmsg.SyncGroupRequest, r *kmsg.SyncGroupResponse, err *kerr.Error) { r.ErrorCode = err.Code })
	heartbeatRule = wholly(opRead, onGroup, func(q *kmsg.HeartbeatRequest) string { return q.Group },
		func(_ *kmsg.HeartbeatRequest, r *kmsg.HeartbeatResponse, err *kerr.Error) { r.ErrorCode = err.Code })
	leaveRule = wholly(opRead, onGroup, func(q *kmsg.LeaveGroupRequest) string { return q.Group },
		func(_ *kmsg.LeaveGroupRequest, r *kmsg.LeaveGroupResponse, err *kerr.Error) { r.ErrorCode = err.Code })
)

var findCoordinatorRule = checked(func(who *caller, q *kmsg.FindCoordinatorRequest) verdict {
	check := func(key string) *kerr.Error {
		if coordinatorTypes[q.CoordinatorType] == coordinator.Transactions {
			return who.need(opDescribe, onTransaction, key)
		}
		return who.need(opDescribe, onGroup, key)
	}
	if q.Version < 4 {
		if err := check(q.CoordinatorKey); err != nil {
			return refuse(&kmsg.FindCoordinatorResponse{NodeID: -1, Port: -1, ErrorCode: err.Code, ErrorMessage: errorMessage(err)})
		}
	}
	denied := sift(&q.CoordinatorKeys, check, func(key string, err *kerr.Error) kmsg.FindCoordinatorResponseCoordinator {
		return kmsg.FindCoordinatorResponseCoordinator{Key: key, NodeID: -1, Port: -1, ErrorCode: err.Code, ErrorMessage: errorMessage(err)}
	})
	return amend(func(r *kmsg.FindCoordinatorResponse) { r.Coordinators = append(r.Coordinators, denied...) })
})

// consumerHeartbeatRule leaves a regular expression to the coordinator, which matches it only against what the member may describe.
var consumerHeartbeatRule = checked(func(who *caller, q *kmsg.ConsumerGroupHeartbeatRequest) verdict {
	err := who.need(opRead, onGroup, q.Group)
	for i := 0; err == nil && i < len(q.SubscribedTopicNames); i++ {
		err = who.need(opDescribe, onTopic, q.SubscribedTopicNames[i])
	}
	if err == nil {
		return verdict{}
	}
	return refuseWith(q, func(r *kmsg.ConsumerGroupHeartbeatResponse) {
		r.ErrorCode, r.ErrorMessage = err.Code, errorMessage(err)
	})
})

var offsetCommitRule = checked(func(who *caller, q *kmsg.OffsetCommitRequest) verdict {
	whole := who.need(opRead, onGroup, q.Group)
	denied := sift(&q.Topics, func(t kmsg.OffsetCommitRequestTopic) *kerr.Error {
		return cmp.Or(whole, who.needOnTopic(opRead, service.TopicRef{Name: t.Topic, ID: t.TopicID}))
	}, func(t kmsg.OffsetCommitRequestTopic, err *kerr.Error) kmsg.OffsetCommitResponseTopic {
		return kmsg.OffsetCommitResponseTopic{Topic: t.Topic, TopicID: t.TopicID, Partitions: each(t.Partitions, func(p kmsg.OffsetCommitRequestTopicPartition) kmsg.OffsetCommitResponseTopicPartition {
			return kmsg.OffsetCommitResponseTopicPartition{Partition: p.Partition, ErrorCode: err.Code}
		})}
	})
	if len(q.Topics) == 0 {
		return refuse(&kmsg.OffsetCommitResponse{Topics: denied})
	}
	return amend(func(r *kmsg.OffsetCommitResponse) { r.Topics = append(r.Topics, denied...) })
})

var offsetDeleteRule = checked(func(who *caller, q *kmsg.OffsetDeleteRequest) verdict {
	if err := who.need(opDelete, onGroup, q.Group); err != nil {
		return refuse(&kmsg.OffsetDeleteResponse{ErrorCode: err.Code})
	}
	denied := sift(&q.Topics, func(t kmsg.OffsetDeleteRequestTopic) *kerr.Error { return who.need(opRead, onTopic, t.Topic) },
		func(t kmsg.OffsetDeleteRequestTopic, err *kerr.Error) kmsg.OffsetDeleteResponseTopic {
			return kmsg.OffsetDeleteResponseTopic{Topic: t.Topic, Partitions: each(t.Partitions, func(p kmsg.OffsetDeleteRequestTopicPartition) kmsg.OffsetDeleteResponseTopicPartition {
				return kmsg.OffsetDeleteResponseTopicPartition{Partition: p.Partition, ErrorCode: err.Code}
			})}
		})
	return amend(func(r *kmsg.OffsetDeleteResponse) { r.Topics = append(r.Topics, denied...) })
})

var offsetFetchRule = checked(func(who *caller, q *kmsg.OffsetFetchRequest) verdict {
	if q.Version < 8 {
		return who.checkOneOffsetFetch(q)
	}
	q.Groups, _ = distinct(q.Groups, func(g kmsg.OffsetFetchRequestGroup) string { return g.Group })
	denied := sift(&q.Groups, func(g kmsg.OffsetFetchRequestGroup) *kerr.Error { return who.need(opDescribe, onGroup, g.Group) },
		func(g kmsg.OffsetFetchRequestGroup, err *kerr.Error) kmsg.OffsetFetchResponseGroup {
			return kmsg.OffsetFetchResponseGroup{Group: g.Group, ErrorCode: err.Code}
		})
	deniedTopics := map[string][]kmsg.OffsetFetchResponseGroupTopic{}
	for i, g := range q.Groups {
		deniedTopics[g.Group] = sift(&q.Groups[i].Topics, func(t kmsg.OffsetFetchRequestGroupTopic) *kerr.Error {
			return who.needOnTopic(opDescribe, service.TopicRef{Name: t.Topic, ID: t.TopicID})
		}, func(t kmsg.OffsetFetchRequestGroupTopic, err *kerr.Error) kmsg.OffsetFetchResponseGroupTopic {
			return kmsg.OffsetFetchResponseGroupTopic{Topic: t.Topic, TopicID: t.TopicID, Partitions: each(t.Partitions, func(index int32) kmsg.OffsetFetchResponseGroupTopicPartition {
				return kmsg.OffsetFetchResponseGroupTopicPartition(noOffset(index, err.Code))
			})}
		})
	}
	return amend(func(r *kmsg.OffsetFetchResponse) {
		for i, g := range r.Groups {
			// A topic that was asked for by id has no name here, and has been checked.
			visible := slices.DeleteFunc(g.Topics, func(t kmsg.OffsetFetchResponseGroupTopic) bool { return t.Topic != "" && who.hidden(t.Topic) })
			r.Groups[i].Topics = append(visible, deniedTopics[g.Group]...)
		}
		r.Groups = append(r.Groups, denied...)
	})
})

func (who *caller) checkOneOffsetFetch(q *kmsg.OffsetFetchRequest) verdict {
	whole := who.need(opDescribe, onGroup, q.Group)
	denied := sift(&q.Topics, func(t kmsg.OffsetFetchRequestTopic) *kerr.Error {
		return cmp.Or(whole, who.need(opDescribe, onTopic, t.Topic))
	},
		func(t kmsg.OffsetFetchRequestTopic, err *kerr.Error) kmsg.OffsetFetchResponseTopic {
			return noOffsets(t, err.Code)
		})
	switch {
	case whole != nil && q.Version < 2: // It has no error for the group as a whole.
		return refuse(&kmsg.OffsetFetchResponse{Topics: denied})
	case whole != nil:
		return refuse(&kmsg.OffsetFetchResponse{ErrorCode: whole.Code})
	}
	return amend(func(r *kmsg.OffsetFetchResponse) {
		r.Topics = append(slices.DeleteFunc(r.Topics, func(t kmsg.OffsetFetchResponseTopic) bool { return who.hidden(t.Topic) }), denied...)
	})
}

// listGroupsRule is stricter than Kafka's, where whoever may describe the cluster sees every group.
var listGroupsRule = checked(func(who *caller, _ *kmsg.ListGroupsRequest) verdict {
	return amend(func(r *kmsg.ListGroupsResponse) {
		r.Groups = slices.DeleteFunc(r.Groups, func(g kmsg.ListGroupsResponseGroup) bool { return !who.may(opDescribe, onGroup, g.Group) })
	})
})

func (who *caller) needOnGroup(operation kmsg.ACLOperation) func(string) *kerr.Error {
	return func(id string) *kerr.Error { return who.need(operation, onGroup, id) }
}

var deleteGroupsRule = checked(func(who *caller, q *kmsg.DeleteGroupsRequest) verdict {
	denied := sift(&q.Groups, who.needOnGroup(opDelete), func(id string, err *kerr.Error) kmsg.DeleteGroupsResponseGroup {
		return kmsg.DeleteGroupsResponseGroup{Group: id, ErrorCode: err.Code, ErrorMessage: errorMessage(err)}
	})
	return amend(func(r *kmsg.DeleteGroupsResponse) { r.Groups = append(r.Groups, denied...) })
})

var describeGroupsRule = checked(func(who *caller, q *kmsg.DescribeGroupsRequest) verdict {
	denied := sift(&q.Groups, who.needOnGroup(opDescribe), func(id string, err *kerr.Error) kmsg.DescribeGroupsResponseGroup {
		g := kmsg.NewDescribeGroupsResponseGroup()
		g.Group, g.ErrorCode, g.ErrorMessage = id, err.Code, errorMessage(err)
		return g
	})
	return amend(func(r *kmsg.DescribeGroupsResponse) {
		for i := range r.Groups {
			g := &r.Groups[i]
			if who.narrow(&g.AuthorizedOperations, onGroup, g.Group); g.ProtocolType == "consumer" {
				who.hideTopics(g.Members)
			}
		}
		r.Groups = append(r.Groups, denied...)
	})
})

// hideTopics takes the hidden ones out of consumers' subscriptions and assignments. If there
// are any it drops the assignors' own data too, which may name them. Kafka shows it all.
func (who *caller) hideTopics(members []kmsg.DescribeGroupsResponseGroupMember) {
	wants, has, hides := make([]kmsg.ConsumerMemberMetadata, len(members)), make([]kmsg.ConsumerMemberAssignment, len(members)), false
	hide := func(topic string) bool {
		hidden := who.hidden(topic)
		hides = hides || hidden
		return hidden
	}
	for i, m := range members {
		// What comes before a part that cannot be read still counts.
		_, _ = wants[i].ReadFrom(m.ProtocolMetadata), has[i].ReadFrom(m.MemberAssignment)
		wants[i].Topics = slices.DeleteFunc(wants[i].Topics, hide)
		wants[i].OwnedPartitions = slices.DeleteFunc(wants[i].OwnedPartitions, func(t kmsg.ConsumerMemberMetadataOwnedPartition) bool { return hide(t.Topic) })
		has[i].Topics = slices.DeleteFunc(has[i].Topics, func(t kmsg.ConsumerMemberAssignmentTopic) bool { return hide(t.Topic) })
	}
	for i := 0; hides && i < len(members); i++ {
		wants[i].UserData, has[i].UserData = nil, nil
		members[i].ProtocolMetadata, members[i].MemberAssignment = wants[i].AppendTo(nil), has[i].AppendTo(nil)
	}
}

var consumerGroupDescribeRule = checked(func(who *caller, q *kmsg.ConsumerGroupDescribeRequest) verdict {
	denied := sift(&q.Groups, who.needOnGroup(opDescribe), func(id string, err *kerr.Error) kmsg.ConsumerGroupDescribeResponseGroup {
		g := kmsg.NewConsumerGroupDescribeResponseGroup()
		g.Group, g.ErrorCode, g.ErrorMessage = id, err.Code, errorMessage(err)
		return g
	})
	hidden := func(t kmsg.AssignmentTopicPartition) bool { return who.hidden(t.Topic) }
	return amend(func(r *kmsg.ConsumerGroupDescribeResponse) {
		for i, g := range r.Groups {
			who.narrow(&r.Groups[i].AuthorizedOperations, onGroup, g.Group)
			for j := range g.Members {
				m := &g.Members[j]
				m.SubscribedTopics = slices.DeleteFunc(slices.Clone(m.SubscribedTopics), who.hidden) // The coordinator shares it.
				m.Assignment.TopicPartitions = slices.DeleteFunc(m.Assignment.TopicPartitions, hidden)
				m.TargetAssignment.TopicPartitions = slices.DeleteFunc(m.TargetAssignment.TopicPartitions, hidden)
			}
		}
		r.Groups = append(r.Groups, denied...)
	})
})
