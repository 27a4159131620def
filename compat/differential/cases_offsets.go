package differential

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

var offsetCases = []script{
	{kmsg.OffsetCommit, "with no member", 0, func(s *session) {
		t, m := s.topic("orders", 2), member{group: s.group("simple"), generation: -1}
		noting := func(metadata *string) kmsg.Request {
			return with(m.commit(t, 1, 7), func(r *kmsg.OffsetCommitRequest) {
				r.Topics[0].Partitions[0].Metadata, r.Topics[0].Partitions[0].LeaderEpoch = metadata, t.epoch
			})
		}
		s.ask("a generation of an unknown group", m.called("nobody").in(1).commit(t, 0, 1))
		s.ask("an unknown topic", m.commit(s.missingTopic(), 0, 1))
		s.ask("which makes no group", describeGroups(m.group))
		s.ask("an offset", m.commit(t, 0, 5))
		s.ask("with metadata and an epoch", noting(new("note")))
		s.ask("too much metadata", noting(new(strings.Repeat("x", 4097))))
		s.ask("an unknown partition", m.commit(t, 7, 1))
		s.ask("what came of it", offsetFetch(m.group, t, 0, 1))
		s.ask("null metadata", noting(nil))
		s.ask("a negative offset", m.commit(t, 0, -5))
		s.ask("what came of those", offsetFetch(m.group, t, 0, 1))
		s.ask("a generation of an empty group", m.called("nobody").in(1).commit(t, 0, 1))
		s.ask("nothing", &kmsg.OffsetCommitRequest{Group: m.group, Generation: -1})
	}},
	{kmsg.OffsetCommit, "classic members", 0, func(s *session) {
		t := s.topic("orders", 1)
		leader, follower := s.pair("readers")
		s.ask("before the assignment", leader.commit(t, 0, 1))
		s.must(leader.sync(leader, follower))
		s.ask("a member", leader.commit(t, 0, 2))
		s.ask("an old generation", leader.in(leader.generation-1).commit(t, 0, 3))
		s.ask("an unknown member", leader.called("nobody").commit(t, 0, 4))
		s.ask("an unknown member and topic", leader.called("nobody").commit(s.missingTopic(), 0, 4))
		s.ask("no member", leader.called("").in(-1).commit(t, 0, 5))
		s.must(follower.leave())
		s.ask("in a rebalance", leader.commit(t, 0, 6))
		s.ask("what came of it", offsetFetch(leader.group, t, 0))
	}},
	{kmsg.OffsetCommit, "consumer members", 8, func(s *session) {
		t := s.topic("orders", 1)
		m := s.consumerGroup("readers", t)
		s.ask("a member", m.commit(t, 0, 1))
		s.ask("an old epoch", m.in(m.generation-1).commit(t, 0, 2))
		s.ask("a later epoch", m.in(m.generation+1).commit(t, 0, 3))
		s.ask("an unknown member", m.called("nobody").commit(t, 0, 4))
		s.ask("no member", m.called("").in(-1).commit(t, 0, 5))
	}},
	{kmsg.OffsetFetch, "reading", 0, func(s *session) {
		t := s.topic("orders", 2)
		group := s.groupWithOffset("simple", t)
		s.ask("with and without an offset", offsetFetch(group, t, 0, 1))
		s.ask("an unknown partition", offsetFetch(group, t, 7))
		s.ask("an unknown topic", offsetFetch(group, s.missingTopic(), 0))
		s.ask("an unknown group", offsetFetch(s.group("missing"), t, 0))
		s.ask("a partition twice", offsetFetch(group, t, 0, 0))
		s.ask("no partitions", offsetFetch(group, t))
		s.ask("no topics", with(offsetFetch(group, t), func(r *kmsg.OffsetFetchRequest) { r.Topics, r.Groups[0].Topics = r.Topics[:0], r.Groups[0].Topics[:0] }))
		if s.version >= 2 {
			s.ask("all topics", allOffsets(group))
			s.ask("all of an unknown group", allOffsets(s.group("missing")))
		}
		if s.version >= 8 {
			s.ask("two groups", allOffsets(group, s.groupWithOffset("other", t)))
			s.ask("a group twice", allOffsets(group, group))
		}
		p := s.producer("writer")
		s.must(p.commit(member{group: group, generation: -1}, t, 0))
		s.ask("with an offset pending", offsetFetch(group, t, 0))
		s.ask("only if it is stable", with(offsetFetch(group, t, 0, 1), func(r *kmsg.OffsetFetchRequest) { r.RequireStable = true }))
	}},
	{kmsg.OffsetFetch, "consumer members", 9, func(s *session) {
		t := s.topic("orders", 1)
		m := s.consumerGroup("readers", t)
		for step, m := range sorted(map[string]member{
			"a member": m, "an old epoch": m.in(m.generation - 1), "a later epoch": m.in(m.generation + 1), "an unknown member": m.called("nobody"),
		}) {
			s.ask(step, with(offsetFetch(m.group, t, 0), func(r *kmsg.OffsetFetchRequest) { r.Groups[0].MemberID, r.Groups[0].MemberEpoch = &m.id, m.generation }))
		}
	}},
	{kmsg.OffsetDelete, "deleting", 0, func(s *session) {
		t, other := s.topic("orders", 2), s.topic("other", 1)
		group := s.groupWithOffset("simple", t)
		s.ask("an offset", offsetDelete(group, t, 0))
		s.ask("what came of it", offsetFetch(group, t, 0))
		s.ask("one that is not there", offsetDelete(group, t, 1))
		s.ask("an unknown partition", offsetDelete(group, t, 7))
		s.ask("an unknown topic", offsetDelete(group, s.missingTopic(), 0))
		s.ask("an unknown group", offsetDelete(s.group("missing"), t, 0))
		s.coordinator(groupKey, "")
		s.ask("an empty group id", offsetDelete("", t, 0))
		for kind, m := range sorted(map[string]member{"classic": s.stableGroup("classic", t.name), "consumer": s.consumerGroup("consumer", t)}) {
			s.ask("a topic that a "+kind+" group reads", offsetDelete(m.group, t, 0))
			s.ask("a topic that a "+kind+" group does not read", offsetDelete(m.group, other, 0))
		}
		s.ask("nothing", &kmsg.OffsetDeleteRequest{Group: group})
	}},
}

func (m member) commit(t topic, partition int32, offset int64) *kmsg.OffsetCommitRequest {
	return &kmsg.OffsetCommitRequest{Group: m.group, MemberID: m.id, InstanceID: m.instance, Generation: m.generation, RetentionTimeMillis: -1, Topics: []kmsg.OffsetCommitRequestTopic{
		{Topic: t.name, TopicID: t.id, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Partition: partition, Offset: offset, LeaderEpoch: -1}}},
	}}
}

// groupWithOffset returns a group that has never had a member.
func (s *session) groupWithOffset(name string, t topic) string {
	m := member{group: s.group(name), generation: -1}
	s.must(m.commit(t, 0, 5))
	return m.group
}

func offsetFetch(group string, t topic, partitions ...int32) *kmsg.OffsetFetchRequest {
	r := allOffsets(group)
	r.Topics = []kmsg.OffsetFetchRequestTopic{{Topic: t.name, Partitions: partitions}}
	r.Groups[0].Topics = []kmsg.OffsetFetchRequestGroupTopic{{Topic: t.name, TopicID: t.id, Partitions: partitions}}
	return r
}

func allOffsets(groups ...string) *kmsg.OffsetFetchRequest {
	r := &kmsg.OffsetFetchRequest{Group: groups[0]}
	for _, group := range groups {
		r.Groups = append(r.Groups, kmsg.OffsetFetchRequestGroup{Group: group, MemberEpoch: -1})
	}
	return r
}

func offsetDelete(group string, t topic, partition int32) kmsg.Request {
	return &kmsg.OffsetDeleteRequest{Group: group, Topics: []kmsg.OffsetDeleteRequestTopic{{Topic: t.name, Partitions: []kmsg.OffsetDeleteRequestTopicPartition{{Partition: partition}}}}}
}
