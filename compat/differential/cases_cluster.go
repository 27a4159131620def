package differential

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const metadataTopic = "__cluster_metadata"

// The kinds of key that have coordinators.
const groupKey, transactionKey, shareKey = 0, 1, 2

var clusterCases = []script{
	{kmsg.Metadata, "by name", 0, func(s *session) {
		t := s.topic("orders", 2)
		s.ask("a topic", metadata(t.name))
		s.ask("a topic twice", metadata(t.name, t.name))
		s.ask("all topics", &kmsg.MetadataRequest{})
		s.ask("an empty list", metadata())
		s.ask("bad names", metadata("", ".", "..", s.name("a b"), s.name("é"), s.name(strings.Repeat("x", 250))))
		if s.version >= 4 {
			s.ask("an unknown topic", metadata(s.name("missing"), t.name))
		}
		operations := with(metadata(t.name), func(r *kmsg.MetadataRequest) {
			r.IncludeClusterAuthorizedOperations, r.IncludeTopicAuthorizedOperations = true, true
		})
		s.ask("with operations", operations)
		s.as(stranger).ask("with operations and no ACL", operations)
		s.as(stranger).ask("all topics with no ACL", &kmsg.MetadataRequest{})
	}},
	{kmsg.Metadata, "creating", 0, func(s *session) {
		creating := func(name string) kmsg.Request {
			return with(metadata(s.name(name)), func(r *kmsg.MetadataRequest) { r.AllowAutoTopicCreation = true })
		}
		s.ask("a new topic", creating("new"))
		s.learn(s.name("new"))
		s.ask("once it exists", creating("new"))
		s.ask("a bad name", creating("a b"))
	}},
	{kmsg.Metadata, "by id", 10, func(s *session) {
		t := s.topic("orders", 1)
		byID := func(topics ...kmsg.MetadataRequestTopic) kmsg.Request { return &kmsg.MetadataRequest{Topics: topics} }
		s.ask("a topic", byID(kmsg.MetadataRequestTopic{TopicID: t.id}))
		s.ask("an unknown id", byID(kmsg.MetadataRequestTopic{TopicID: s.missingTopic().id}))
		s.ask("an id and an empty name", byID(kmsg.MetadataRequestTopic{TopicID: t.id, Topic: new("")}))
		s.ask("an id and its name", byID(kmsg.MetadataRequestTopic{TopicID: t.id, Topic: &t.name}))
	}},
	{kmsg.DescribeCluster, "endpoints", 0, func(s *session) {
		s.ask("brokers", describeCluster())
		s.ask("with operations and fenced brokers", &kmsg.DescribeClusterRequest{EndpointType: 1, IncludeClusterAuthorizedOperations: true, IncludeFencedBrokers: true})
		s.as(stranger).ask("with operations and no ACL", &kmsg.DescribeClusterRequest{EndpointType: 1, IncludeClusterAuthorizedOperations: true})
		s.ask("controllers", &kmsg.DescribeClusterRequest{EndpointType: 2})
		s.ask("an unknown type", &kmsg.DescribeClusterRequest{EndpointType: 9})
	}},
	{kmsg.DescribeQuorum, "the controller", 0, func(s *session) {
		s.ask("its partition", describeQuorum(metadataTopic, 0))
		s.ask("another partition", describeQuorum(metadataTopic, 1))
		s.ask("another topic", describeQuorum(s.name("missing"), 0))
		s.ask("nothing", &kmsg.DescribeQuorumRequest{})
	}},
	{kmsg.DescribeLogDirs, "replicas", 0, func(s *session) {
		t := s.topic("orders", 2)
		s.must(produce(t, 0, records(3)))
		s.must(produce(t, 1, records(3)))
		type topics = []kmsg.DescribeLogDirsRequestTopic
		s.ask("a partition", &kmsg.DescribeLogDirsRequest{Topics: topics{{Topic: t.name, Partitions: []int32{0}}}})
		s.ask("unknown ones", &kmsg.DescribeLogDirsRequest{Topics: topics{{Topic: t.name, Partitions: []int32{7}}, {Topic: s.name("missing"), Partitions: []int32{0}}}})
		s.ask("an empty list", &kmsg.DescribeLogDirsRequest{Topics: topics{}})
		s.ask("all topics", &kmsg.DescribeLogDirsRequest{})
	}},
	{kmsg.FindCoordinator, "keys", 0, func(s *session) {
		group, id := s.group("readers"), s.transactionalID("writer")
		s.ask("a group", findCoordinator(groupKey, group))
		s.ask("an empty group id", findCoordinator(groupKey, ""))
		if s.version >= 1 {
			s.ask("a transactional id", findCoordinator(transactionKey, id))
			s.as(stranger).ask("a transactional id with no ACL", findCoordinator(transactionKey, id))
			s.ask("a share partition", findCoordinator(shareKey, group))
			s.ask("an unknown type", findCoordinator(9, group))
		}
		if s.version >= 4 {
			s.ask("many, and one twice", findCoordinator(groupKey, group, s.group("others"), group))
			s.ask("none", &kmsg.FindCoordinatorRequest{})
		}
	}},
	{kmsg.ElectLeaders, "with nothing to do", 0, func(s *session) {
		t := s.topic("orders", 1)
		for step, kind := range sorted(map[string]int8{"preferred": 0, "unclean": 1, "an unknown type": 9}) {
			if kind == 0 || s.version >= 1 {
				s.ask(step, electLeaders(kind, t.name, 0))
				s.ask(step+", an unknown partition", electLeaders(kind, t.name, 7))
				s.ask(step+", an unknown topic", electLeaders(kind, s.name("missing"), 0))
			}
		}
		s.ask("an empty list", &kmsg.ElectLeadersRequest{Topics: []kmsg.ElectLeadersRequestTopic{}, TimeoutMillis: timeoutMillis})
		s.ask("all partitions", &kmsg.ElectLeadersRequest{TimeoutMillis: timeoutMillis})
	}},
	{kmsg.AlterPartitionAssignments, "with nowhere to go", 0, func(s *session) {
		t := s.topic("orders", 1)
		s.ask("to where it is", reassign(t.name, 0, []int32{1}))
		s.ask("to an unknown broker", reassign(t.name, 0, []int32{7}))
		s.ask("to a negative broker", reassign(t.name, 0, []int32{-1}))
		s.ask("to a broker twice", reassign(t.name, 0, []int32{1, 1}))
		s.ask("to no broker", reassign(t.name, 0, []int32{}))
		s.ask("cancelling no move", reassign(t.name, 0, nil))
		s.ask("an unknown partition", reassign(t.name, 7, []int32{1}))
		s.ask("an unknown topic", reassign(s.name("missing"), 0, []int32{1}))
		s.ask("nothing", kmsg.NewPtrAlterPartitionAssignmentsRequest())
	}},
	{kmsg.ListPartitionReassignments, "with no move", 0, func(s *session) {
		s.ask("all", kmsg.NewPtrListPartitionReassignmentsRequest())
		s.ask("some", &kmsg.ListPartitionReassignmentsRequest{TimeoutMillis: timeoutMillis, Topics: []kmsg.ListPartitionReassignmentsRequestTopic{
			{Topic: s.topic("orders", 1).name, Partitions: []int32{0, 7}}, {Topic: s.name("missing"), Partitions: []int32{0}},
		}})
	}},
}

func metadata(names ...string) *kmsg.MetadataRequest {
	r := &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{}}
	for _, name := range names {
		r.Topics = append(r.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	return r
}

func describeCluster() kmsg.Request { return &kmsg.DescribeClusterRequest{EndpointType: 1} }

func describeQuorum(topic string, partition int32) kmsg.Request {
	return &kmsg.DescribeQuorumRequest{Topics: []kmsg.DescribeQuorumRequestTopic{{Topic: topic, Partitions: []kmsg.DescribeQuorumRequestTopicPartition{{Partition: partition}}}}}
}

func findCoordinator(kind int8, keys ...string) kmsg.Request {
	return &kmsg.FindCoordinatorRequest{CoordinatorType: kind, CoordinatorKey: keys[0], CoordinatorKeys: keys}
}

// coordinator returns a key's node, once it has one.
func (s *session) coordinator(kind int8, key string) (node int32) {
	s.await("a coordinator", func() bool {
		found := s.quietly(findCoordinator(kind, key)).(*kmsg.FindCoordinatorResponse).Coordinators[0]
		node = found.NodeID
		return found.ErrorCode == 0
	})
	return node
}

// group returns the id of a group that has a coordinator, and transactionalID likewise.
func (s *session) group(name string) string {
	s.coordinator(groupKey, s.name(name))
	return s.name(name)
}

func (s *session) transactionalID(name string) string {
	s.coordinator(transactionKey, s.name(name))
	return s.name(name)
}

func electLeaders(kind int8, topic string, partition int32) kmsg.Request {
	return &kmsg.ElectLeadersRequest{ElectionType: kind, TimeoutMillis: timeoutMillis, Topics: []kmsg.ElectLeadersRequestTopic{{Topic: topic, Partitions: []int32{partition}}}}
}

func reassign(topic string, partition int32, replicas []int32) *kmsg.AlterPartitionAssignmentsRequest {
	return &kmsg.AlterPartitionAssignmentsRequest{TimeoutMillis: timeoutMillis, AllowReplicationFactorChange: true, Topics: []kmsg.AlterPartitionAssignmentsRequestTopic{
		{Topic: topic, Partitions: []kmsg.AlterPartitionAssignmentsRequestTopicPartition{{Partition: partition, Replicas: replicas}}},
	}}
}
