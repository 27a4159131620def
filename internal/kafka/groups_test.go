package kafka_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/service"
)

func (w *wire) findCoordinator(version int16, kind int8, group string) (node int32, code int16) {
	w.t.Helper()
	r := ask[*kmsg.FindCoordinatorResponse](w, &kmsg.FindCoordinatorRequest{Version: version, CoordinatorType: kind, CoordinatorKey: group, CoordinatorKeys: []string{group}})
	if version >= 4 {
		return r.Coordinators[0].NodeID, r.Coordinators[0].ErrorCode
	}
	return r.NodeID, r.ErrorCode
}

// newGroup returns a group's name, once its coordinator exists.
func (w *wire) newGroup(name string, version int16) string {
	w.t.Helper()
	name = fmt.Sprint(name, version)
	_, code := w.findCoordinator(4, 0, name)
	wantCode(w.t, "FindCoordinator", code, nil)
	return name
}

func (w *wire) joinGroup(version int16, group string) *kmsg.JoinGroupResponse {
	w.t.Helper()
	request := &kmsg.JoinGroupRequest{
		Version: version, Group: group, SessionTimeoutMillis: 60_000, RebalanceTimeoutMillis: 60_000, ProtocolType: "connect",
		Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "default", Metadata: []byte("opaque")}},
	}
	if version >= 4 {
		promised := ask[*kmsg.JoinGroupResponse](w, request)
		wantCode(w.t, "the first JoinGroup", promised.ErrorCode, kerr.MemberIDRequired)
		request.MemberID = promised.MemberID
	}
	joined := ask[*kmsg.JoinGroupResponse](w, request)
	wantCode(w.t, "JoinGroup", joined.ErrorCode, nil)
	return joined
}

func (w *wire) syncGroup(version int16, group, member string) *kmsg.SyncGroupResponse {
	w.t.Helper()
	return ask[*kmsg.SyncGroupResponse](w, &kmsg.SyncGroupRequest{
		Version: version, Group: group, MemberID: member, Generation: 1,
		GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{{MemberID: member, MemberAssignment: []byte("share")}},
	})
}

func offsetCommitRequest(version int16, group string, topic service.TopicRef, offset int64) *kmsg.OffsetCommitRequest {
	return &kmsg.OffsetCommitRequest{Version: version, Group: group, Generation: -1, RetentionTimeMillis: -1, Topics: []kmsg.OffsetCommitRequestTopic{
		{Topic: topic.Name, TopicID: topic.ID, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: offset, LeaderEpoch: 3, Metadata: new("note")}}},
	}}
}

func (w *wire) commitOffset(version int16, group string, topic service.TopicRef, offset int64) int16 {
	w.t.Helper()
	return ask[*kmsg.OffsetCommitResponse](w, offsetCommitRequest(version, group, topic, offset)).Topics[0].Partitions[0].ErrorCode
}

// offsetFetchRequest asks for every offset if it is given no partitions.
func offsetFetchRequest(version int16, group string, topic service.TopicRef, partitions ...int32) *kmsg.OffsetFetchRequest {
	request := &kmsg.OffsetFetchRequest{Version: version, Group: group, Groups: []kmsg.OffsetFetchRequestGroup{{Group: group, MemberEpoch: -1}}}
	if partitions != nil {
		request.Topics = []kmsg.OffsetFetchRequestTopic{{Topic: topic.Name, Partitions: partitions}}
		request.Groups[0].Topics = []kmsg.OffsetFetchRequestGroupTopic{{Topic: topic.Name, TopicID: topic.ID, Partitions: partitions}}
	}
	return request
}

// offsetsIn gives the same words for each version's shape.
func offsetsIn(r *kmsg.OffsetFetchResponse) string {
	var words []string
	add := func(p kmsg.OffsetFetchResponseTopicPartition) {
		if r.ErrorCode = max(r.ErrorCode, p.ErrorCode); r.Version < 5 && p.Offset >= 0 {
			p.LeaderEpoch = 3
		}
		words = append(words, fmt.Sprintf("%d:%d:%d:%s", p.Partition, p.Offset, p.LeaderEpoch, *p.Metadata))
	}
	for _, g := range r.Groups {
		r.ErrorCode = g.ErrorCode
		for _, t := range g.Topics {
			for _, p := range t.Partitions {
				add(kmsg.OffsetFetchResponseTopicPartition(p))
			}
		}
	}
	for _, t := range r.Topics {
		for _, p := range t.Partitions {
			add(p)
		}
	}
	if r.ErrorCode != 0 {
		return kerr.TypedErrorForCode(r.ErrorCode).Message
	}
	return strings.Join(words, " ")
}

func (w *wire) fetchOffsets(version int16, group string, topic service.TopicRef, partitions ...int32) string {
	w.t.Helper()
	return offsetsIn(ask[*kmsg.OffsetFetchResponse](w, offsetFetchRequest(version, group, topic, partitions...)))
}

func TestCoordinatorsAreSpreadAndOthersRefuse(t *testing.T) {
	c := startCluster(t, 3)
	w := c.dial(1)
	topic, leaders := w.createTopic(1), map[int32]bool{}
	for i := range int16(20) {
		node, _ := w.findCoordinator(4, 0, w.newGroup("g", i))
		leaders[node] = true
	}
	wantEqual(t, "the nodes that coordinate", len(leaders), 3)
	coordinator, _ := w.findCoordinator(4, 0, "g0")
	wrong := c.dial(others(coordinator)[0])
	w.eachVersion(kmsg.FindCoordinator, func(version int16) {
		node, _ := wrong.findCoordinator(version, 0, "g0")
		wantEqual(t, "the coordinator", node, coordinator)
		if _, code := w.findCoordinator(version, 2, "share"); version > 0 {
			wantCode(t, "a share group's coordinator", code, kerr.InvalidRequest)
		}
	})
	w.eachVersion(kmsg.OffsetFetch, func(version int16) {
		wantEqual(t, "OffsetFetch", wrong.fetchOffsets(version, "g0", topic, 0), "NOT_COORDINATOR")
	})
	wantCode(t, "OffsetCommit", wrong.commitOffset(8, "g0", topic, 1), kerr.NotCoordinator)
	wantCode(t, "SyncGroup", wrong.syncGroup(0, "g0", "m").ErrorCode, kerr.NotCoordinator)
	wantCode(t, "Heartbeat", ask[*kmsg.HeartbeatResponse](wrong, &kmsg.HeartbeatRequest{Group: "g0"}).ErrorCode, kerr.NotCoordinator)
}

func TestClassicGroupAtEveryVersion(t *testing.T) {
	w := startCluster(t, 1).dial(1)
	var groups, members []string
	w.eachVersion(kmsg.JoinGroup, func(version int16) {
		group := w.newGroup("g", version)
		joined := w.joinGroup(version, group)
		wantEqual(t, "the join", fmt.Sprint(joined.Generation, *joined.Protocol, string(joined.Members[0].ProtocolMetadata)), "1defaultopaque")
		wantEqual(t, "the leader", joined.LeaderID, joined.MemberID)
		wantCode(t, "SyncGroup", w.syncGroup(0, group, joined.MemberID).ErrorCode, nil)
		groups, members = append(groups, group), append(members, joined.MemberID)
	})
	w.eachVersion(kmsg.SyncGroup, func(version int16) {
		wantEqual(t, "the assignment", string(w.syncGroup(version, groups[0], members[0]).MemberAssignment), "share")
	})
	w.eachVersion(kmsg.Heartbeat, func(version int16) {
		for generation, want := range []*kerr.Error{kerr.IllegalGeneration, nil} {
			request := &kmsg.HeartbeatRequest{Version: version, Group: groups[0], MemberID: members[0], Generation: int32(generation)}
			wantCode(t, "Heartbeat", ask[*kmsg.HeartbeatResponse](w, request).ErrorCode, want)
		}
	})
	w.eachVersion(kmsg.DescribeGroups, func(version int16) {
		described := ask[*kmsg.DescribeGroupsResponse](w, &kmsg.DescribeGroupsRequest{Version: version, Groups: []string{groups[0], groups[0], "none"}}).Groups
		g, m := described[0], described[0].Members[0]
		wantEqual(t, "the group", fmt.Sprintf("%s %s %s %s %s %s %s", g.State, g.ProtocolType, g.Protocol, m.ClientID, m.ClientHost, m.ProtocolMetadata, m.MemberAssignment),
			"Stable connect default test /127.0.0.1 opaque share")
		wantEqual(t, "a missing group", fmt.Sprint(described[1].State, described[1].ErrorCode != 0), fmt.Sprint("Dead", version >= 6))
	})
	w.eachVersion(kmsg.LeaveGroup, func(version int16) {
		request := &kmsg.LeaveGroupRequest{Version: version, Group: groups[version], MemberID: members[version], Members: []kmsg.LeaveGroupRequestMember{{MemberID: members[version]}}}
		for _, want := range []*kerr.Error{nil, kerr.UnknownMemberID} {
			left := ask[*kmsg.LeaveGroupResponse](w, request)
			if version >= 3 {
				left.ErrorCode = left.Members[0].ErrorCode
			}
			wantCode(t, "LeaveGroup", left.ErrorCode, want)
		}
	})
	w.eachVersion(kmsg.ListGroups, func(version int16) {
		listed := ask[*kmsg.ListGroupsResponse](w, &kmsg.ListGroupsRequest{Version: version, StatesFilter: []string{"EMPTY"}, TypesFilter: []string{"consumer"}})
		wantEqual(t, "the groups listed", len(listed.Groups), []int{10, 10, 10, 10, 6, 0}[version])
	})
	w.eachVersion(kmsg.DeleteGroups, func(version int16) {
		for _, want := range []*kerr.Error{nil, kerr.GroupIDNotFound} {
			deleted := ask[*kmsg.DeleteGroupsResponse](w, &kmsg.DeleteGroupsRequest{Version: version, Groups: []string{groups[version], groups[9]}}).Groups
			wantCode(t, "deleting an empty group", deleted[0].ErrorCode, want)
			wantCode(t, "deleting another", deleted[1].ErrorCode, kerr.NonEmptyGroup)
		}
	})
}

func TestConsumerGroupAtEveryVersion(t *testing.T) {
	w, topic := startTopic(t, 2)
	w.eachVersion(kmsg.ConsumerGroupHeartbeat, func(version int16) {
		request := &kmsg.ConsumerGroupHeartbeatRequest{
			Version: version, Group: w.newGroup("g", version), MemberID: strings.Repeat("m", int(version)), SubscribedTopicNames: []string{topic.Name},
			Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
		}
		eventually(t, "an assignment", func() bool {
			r := ask[*kmsg.ConsumerGroupHeartbeatResponse](w, request)
			wantCode(t, "ConsumerGroupHeartbeat", r.ErrorCode, nil)
			request.MemberID, request.MemberEpoch = *r.MemberID, r.MemberEpoch
			return r.Assignment != nil && len(r.Assignment.Topics) == 1 && r.Assignment.Topics[0].TopicID == topic.ID
		})
	})
	wantCode(t, "OffsetCommit", w.commitOffset(8, w.newGroup("classic", 0), topic, 1), nil)
	w.eachVersion(kmsg.ConsumerGroupDescribe, func(version int16) {
		described := ask[*kmsg.ConsumerGroupDescribeResponse](w, &kmsg.ConsumerGroupDescribeRequest{Version: version, Groups: []string{"g1", "classic0"}}).Groups
		g, assigned := described[0], described[0].Members[0].Assignment.TopicPartitions[0]
		wantEqual(t, "the group", fmt.Sprintf("%s %s %s %s %v", g.State, g.AssignorName, g.Members[0].MemberID, assigned.Topic, assigned.Partitions), "Stable uniform m events [0 1]")
		wantCode(t, "a classic group", described[1].ErrorCode, kerr.GroupIDNotFound)
	})
}

func TestOffsetsAtEveryVersion(t *testing.T) {
	w, topic := startTopic(t, 2)
	group := w.newGroup("g", 0)
	w.eachVersion(kmsg.OffsetCommit, func(version int16) {
		wantCode(t, "OffsetCommit", w.commitOffset(version, group, topic, int64(version)), nil)
		epoch, unknown := 3, kerr.UnknownTopicOrPartition
		if version < 6 {
			epoch = -1
		} else if version >= 10 {
			unknown = kerr.UnknownTopicID
		}
		wantEqual(t, "the offset", w.fetchOffsets(9, group, topic), fmt.Sprintf("0:%d:%d:note", version, epoch))
		wantCode(t, "a missing topic", w.commitOffset(version, group, service.TopicRef{Name: "none", ID: [16]byte{1}}, 1), unknown)
	})
	w.eachVersion(kmsg.OffsetFetch, func(version int16) {
		wantEqual(t, "the offsets", w.fetchOffsets(version, group, topic, 0, 0, 1), "0:10:3:note 1:-1:-1:")
		if version >= 2 {
			wantEqual(t, "every offset", w.fetchOffsets(version, group, topic), "0:10:3:note")
		}
	})
	w.eachVersion(kmsg.OffsetDelete, func(version int16) {
		deleted := ask[*kmsg.OffsetDeleteResponse](w, &kmsg.OffsetDeleteRequest{Version: version, Group: group, Topics: []kmsg.OffsetDeleteRequestTopic{
			{Topic: topic.Name, Partitions: make([]kmsg.OffsetDeleteRequestTopicPartition, 1)},
		}})
		wantCode(t, "OffsetDelete", deleted.Topics[0].Partitions[0].ErrorCode, nil)
		wantEqual(t, "the offsets left", w.fetchOffsets(9, group, topic), "")
	})
	wantCode(t, "a long group id", w.commitOffset(8, strings.Repeat("g", 2000), topic, 1), kerr.InvalidGroupID)
}

func TestPipelinedCommitsTakeEffectInOrder(t *testing.T) {
	w, topic := startTopic(t, 1)
	group := w.newGroup("g", 0)
	var requests []kmsg.Request
	for offset := range int64(500) {
		requests = append(requests, offsetCommitRequest(8, group, topic, offset))
		if offset%100 == 99 {
			requests = append(requests, offsetFetchRequest(8, group, topic))
		}
	}
	// The first waits while its unknown partition is looked up, and must not be overtaken.
	first := &requests[0].(*kmsg.OffsetCommitRequest).Topics[0]
	first.Partitions = append(first.Partitions, kmsg.OffsetCommitRequestTopicPartition{Partition: 1})
	w.sendInBackground(w.frames(requests...))
	committed := -1
	for _, request := range requests {
		if request.Key() == kmsg.OffsetFetch.Int16() {
			wantEqual(t, "the offset", offsetsIn(receive[*kmsg.OffsetFetchResponse](w, request)), fmt.Sprintf("0:%d:3:note", committed))
		} else {
			wantCode(t, "OffsetCommit", receive[*kmsg.OffsetCommitResponse](w, request).Topics[0].Partitions[0].ErrorCode, nil)
			committed++
		}
	}
}

// Were they charged while they wait, these would take more than the node's budget for requests.
func TestWaitingJoinsKeepNobodyOut(t *testing.T) {
	c := startCluster(t, 1)
	w := c.dial(1)
	group := w.newGroup("g", 0)
	w.joinGroup(3, group)
	request := &kmsg.JoinGroupRequest{
		Version: 3, Group: group, SessionTimeoutMillis: 60_000, RebalanceTimeoutMillis: 60_000, ProtocolType: "connect",
		Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "default", Metadata: make([]byte, 1000<<10)}},
	}
	for waiting := 1; waiting <= 15; waiting++ {
		c.dial(1).send(request)
		eventually(t, "the join to be taken in", func() bool {
			return len(ask[*kmsg.DescribeGroupsResponse](w, &kmsg.DescribeGroupsRequest{Groups: []string{group}}).Groups[0].Members) == 1+waiting
		})
	}
}
