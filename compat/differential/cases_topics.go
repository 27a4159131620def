package differential

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const timeoutMillis = 20_000

var topicCases = []script{
	{kmsg.CreateTopics, "valid", 0, func(s *session) {
		s.ask("a topic", createTopics(newTopic(s.name("orders"), 2, 1, "retention.ms=60000")))
		s.ask("the defaults", createTopics(newTopic(s.name("defaults"), -1, -1)))
		s.ask("an assignment", createTopics(assigned(s.name("assigned"), []int32{1}, []int32{1})))
		s.ask("only validating", with(createTopics(newTopic(s.name("dry"), 1, 1)), func(r *kmsg.CreateTopicsRequest) { r.ValidateOnly = true }))
		s.ask("nothing", createTopics())
		s.ask("what came of it", metadata(s.name("orders"), s.name("defaults"), s.name("assigned"), s.name("dry")))
	}},
	{kmsg.CreateTopics, "invalid", 0, func(s *session) {
		taken := s.topic("a.b", 1).name
		s.ask("names", createTopics(newTopic(taken, 1, 1), newTopic(s.name("a_b"), 1, 1), newTopic("", 1, 1), newTopic(".", 1, 1), newTopic("..", 1, 1),
			newTopic(s.name("a b"), 1, 1), newTopic(s.name(strings.Repeat("x", 250)), 1, 1)))
		s.ask("the controller's log", createTopics(newTopic(metadataTopic, 1, 1)))
		s.ask("a name twice", createTopics(newTopic(s.name("twice"), 1, 1), newTopic(s.name("twice"), 2, 1)))
		s.ask("counts", createTopics(newTopic(s.name("no-partitions"), 0, 1), newTopic(s.name("negative-partitions"), -2, 1),
			newTopic(s.name("no-replicas"), 1, 0), newTopic(s.name("negative-replicas"), 1, -2), newTopic(s.name("two-replicas"), 1, 2)))
		s.ask("a million partitions", createTopics(newTopic(s.name("huge"), 1_000_000, 1)))
		gap, counted := assigned(s.name("gap"), []int32{1}), assigned(s.name("counted"), []int32{1})
		gap.ReplicaAssignment[0].Partition, counted.NumPartitions = 1, 1
		s.ask("assignments", createTopics(gap, counted, assigned(s.name("unknown-broker"), []int32{7}), assigned(s.name("broker-twice"), []int32{1, 1}),
			assigned(s.name("no-broker"), []int32{})))
		s.ask("configs", createTopics(newTopic(s.name("unknown"), 1, 1, "no.such=1"), newTopic(s.name("word"), 1, 1, "retention.ms=long"),
			newTopic(s.name("range"), 1, 1, "min.insync.replicas=0"), newTopic(s.name("null"), 1, 1, "retention.ms")))
		s.ask("only validating", with(createTopics(newTopic(taken, 1, 1)), func(r *kmsg.CreateTopicsRequest) { r.ValidateOnly = true }))
	}},
	{kmsg.DeleteTopics, "by name", 0, func(s *session) {
		t, kept := s.topic("orders", 1), s.topic("kept", 1)
		s.ask("a topic", deleteTopics(t.name))
		s.ask("again", deleteTopics(t.name))
		s.ask("bad names", deleteTopics("", s.name("a b")))
		s.ask("a name twice", deleteTopics(kept.name, kept.name))
		s.ask("nothing", deleteTopics())
		s.ask("what came of it", metadata(t.name, kept.name))
	}},
	{kmsg.DeleteTopics, "by id", 6, func(s *session) {
		t, kept := s.topic("orders", 1), s.topic("kept", 1)
		type ref = kmsg.DeleteTopicsRequestTopic
		deleting := func(refs ...ref) kmsg.Request {
			return &kmsg.DeleteTopicsRequest{TimeoutMillis: timeoutMillis, Topics: refs}
		}
		s.ask("a topic", deleting(ref{TopicID: t.id}))
		s.ask("again", deleting(ref{TopicID: t.id}))
		s.ask("an id twice", deleting(ref{TopicID: kept.id}, ref{TopicID: kept.id}))
		s.ask("an id with a name", deleting(ref{TopicID: kept.id, Topic: &kept.name}))
		s.ask("neither", deleting(ref{}))
		s.ask("what came of it", metadata(t.name, kept.name))
	}},
	{kmsg.CreatePartitions, "growing", 0, func(s *session) {
		t := s.topic("orders", 2)
		s.ask("by one", createPartitions(t.name, 3))
		s.ask("with an assignment", createPartitions(t.name, 4, []int32{1}))
		s.ask("only validating", with(createPartitions(t.name, 9), func(r *kmsg.CreatePartitionsRequest) { r.ValidateOnly = true }))
		s.ask("to as many", createPartitions(t.name, 4))
		s.ask("to fewer", createPartitions(t.name, 1))
		s.ask("to a negative count", createPartitions(t.name, -1))
		s.ask("too few assignments", createPartitions(t.name, 6, []int32{1}))
		s.ask("an unknown broker", createPartitions(t.name, 5, []int32{7}))
		s.ask("a broker twice", createPartitions(t.name, 5, []int32{1, 1}))
		s.ask("no broker", createPartitions(t.name, 5, []int32{}))
		s.ask("an unknown topic", createPartitions(s.name("missing"), 2))
		s.ask("a bad name", createPartitions(s.name("a b"), 2))
		s.ask("a topic twice", with(createPartitions(t.name, 5), func(r *kmsg.CreatePartitionsRequest) { r.Topics = append(r.Topics, r.Topics...) }))
		s.ask("nothing", &kmsg.CreatePartitionsRequest{TimeoutMillis: timeoutMillis})
		s.ask("what came of it", metadata(t.name))
	}},
	{kmsg.DeleteRecords, "trimming", 0, func(s *session) {
		t := s.topic("orders", 1)
		s.must(produce(t, 0, records(3)))
		s.must(produce(t, 0, records(3)))
		s.ask("within a batch", deleteRecords(t, 0, 2))
		s.ask("the start after it", listOffsets(t, 0, earliest))
		s.ask("the first time after it", listOffsets(t, 0, recordTime))
		s.ask("a fetch before it", fetch(t, 0, 1))
		s.ask("a fetch at it", fetch(t, 0, 2))
		s.ask("before the start", deleteRecords(t, 0, 1))
		s.ask("past the end", deleteRecords(t, 0, 7))
		s.ask("a negative offset", deleteRecords(t, 0, -2))
		s.ask("to the end", deleteRecords(t, 0, -1))
		s.ask("a write after it", produce(t, 0, records(1)))
		s.ask("an unknown partition", deleteRecords(t, 7, 0))
		s.ask("an unknown topic", deleteRecords(s.missingTopic(), 0, 0))
		s.ask("a compacted topic", deleteRecords(s.topic("compacted", 1, "cleanup.policy=compact"), 0, 0))
		s.ask("nothing", &kmsg.DeleteRecordsRequest{TimeoutMillis: timeoutMillis})
	}},
}

// A topic has both its name and its id, so that one request serves for every version.
type topic struct {
	name string
	id   [16]byte
	// epoch is that of its first partition's leader.
	epoch int32
}

// topic creates one, whose configs are each a NAME=VALUE.
func (s *session) topic(name string, partitions int32, configs ...string) topic {
	s.must(createTopics(newTopic(s.name(name), partitions, 1, configs...)))
	return s.learn(s.name(name))
}

// learn waits until a topic can be used.
func (s *session) learn(name string) topic {
	var described *kmsg.MetadataResponse
	s.await(name, func() bool {
		described = s.quietly(metadata(name)).(*kmsg.MetadataResponse)
		return len(errorsIn(described)) == 0
	})
	t := described.Topics[0]
	s.topicNames[t.TopicID] = strings.TrimPrefix(name, s.prefix)
	return topic{name, t.TopicID, t.Partitions[0].LeaderEpoch}
}

func (s *session) missingTopic() topic {
	t := topic{name: s.name("missing"), id: [16]byte{1, 2, 3}}
	s.topicNames[t.id] = "missing"
	return t
}

// setting splits NAME=VALUE. A NAME alone has a null value.
func setting(text string) (name string, value *string) {
	if name, value, given := strings.Cut(text, "="); given {
		return name, &value
	}
	return text, nil
}

func newTopic(name string, partitions int32, replicas int16, configs ...string) kmsg.CreateTopicsRequestTopic {
	t := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: partitions, ReplicationFactor: replicas}
	for _, config := range configs {
		name, value := setting(config)
		t.Configs = append(t.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: value})
	}
	return t
}

func assigned(name string, replicas ...[]int32) kmsg.CreateTopicsRequestTopic {
	t := newTopic(name, -1, -1)
	for i, brokers := range replicas {
		t.ReplicaAssignment = append(t.ReplicaAssignment, kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: int32(i), Replicas: brokers})
	}
	return t
}

func createTopics(topics ...kmsg.CreateTopicsRequestTopic) *kmsg.CreateTopicsRequest {
	return &kmsg.CreateTopicsRequest{TimeoutMillis: timeoutMillis, Topics: topics}
}

func deleteTopics(names ...string) kmsg.Request {
	r := &kmsg.DeleteTopicsRequest{TimeoutMillis: timeoutMillis, TopicNames: names}
	for _, name := range names {
		r.Topics = append(r.Topics, kmsg.DeleteTopicsRequestTopic{Topic: &name})
	}
	return r
}

func createPartitions(name string, count int32, replicas ...[]int32) *kmsg.CreatePartitionsRequest {
	t := kmsg.CreatePartitionsRequestTopic{Topic: name, Count: count}
	for _, brokers := range replicas {
		t.Assignment = append(t.Assignment, kmsg.CreatePartitionsRequestTopicAssignment{Replicas: brokers})
	}
	return &kmsg.CreatePartitionsRequest{TimeoutMillis: timeoutMillis, Topics: []kmsg.CreatePartitionsRequestTopic{t}}
}

func deleteRecords(t topic, partition int32, offset int64) kmsg.Request {
	return &kmsg.DeleteRecordsRequest{TimeoutMillis: timeoutMillis, Topics: []kmsg.DeleteRecordsRequestTopic{
		{Topic: t.name, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Partition: partition, Offset: offset}}},
	}}
}
