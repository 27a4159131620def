package group

import (
	"cmp"
	"maps"
	"slices"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/kafkaerr"
)

// Fetch answers one group's part of OffsetFetch, with every commit that has been acknowledged.
func (n *Node) Fetch(r kmsg.OffsetFetchRequestGroup, done func(kmsg.OffsetFetchResponseGroup)) {
	n.fetch(r, false, done)
}

// FetchStable is Fetch, but gives UNSTABLE_OFFSET_COMMIT for an offset that an open transaction may change.
func (n *Node) FetchStable(r kmsg.OffsetFetchRequestGroup, done func(kmsg.OffsetFetchResponseGroup)) {
	n.fetch(r, true, done)
}

func (n *Node) fetch(r kmsg.OffsetFetchRequestGroup, stable bool, done func(kmsg.OffsetFetchResponseGroup)) {
	var c *Coordinator
	fetch := &request{
		group: r.Group, readOnly: true,
		decide: func(g *live) *kerr.Error {
			if c = g.coordinator; g.kind != consumer || (orEmpty(r.MemberID) == "" && r.MemberEpoch < 0) {
				return nil
			}
			switch m := g.member(orEmpty(r.MemberID)); {
			case m == nil:
				return kerr.UnknownMemberID
			case r.MemberEpoch > m.epoch:
				return kerr.StaleMemberEpoch
			}
			return nil
		},
		answer: func(err *kerr.Error) {
			response := kmsg.OffsetFetchResponseGroup{Group: r.Group, ErrorCode: kafkaerr.Code(err)}
			if err == nil && r.Topics == nil {
				response.Topics = c.read(r.Group, c.committedTopics(r.Group, stable), stable)
			} else if err == nil {
				response.Topics = c.read(r.Group, r.Topics, stable)
			}
			done(response)
		},
	}
	byName := r.Topics == nil || slices.ContainsFunc(r.Topics, func(t kmsg.OffsetFetchRequestGroupTopic) bool { return t.TopicID == uuid.Nil })
	// Topics and offsets are looked up only for the answer, when both have been confirmed.
	n.confirmAlongside(fetch, func(current bool) bool { return current || !byName })
	n.serve(fetch)
}

func (c *Coordinator) committedTopics(id string, withPending bool) (topics []kmsg.OffsetFetchRequestGroupTopic) {
	if c.groups[id] == nil {
		return nil
	}
	partitions := c.groups[id].partitions()
	if withPending {
		partitions = slices.AppendSeq(partitions, maps.Keys(c.groups[id].pending))
		slices.SortFunc(partitions, partition.compare)
	}
	for topicID, indexes := range byTopic(slices.Compact(partitions)) {
		if topic := c.node.topics.Topic("", topicID); topic != nil {
			topics = append(topics, kmsg.OffsetFetchRequestGroupTopic{Topic: topic.Name, TopicID: topicID, Partitions: indexes})
		}
	}
	slices.SortFunc(topics, func(a, b kmsg.OffsetFetchRequestGroupTopic) int { return cmp.Compare(a.Topic, b.Topic) })
	return topics
}

// read gives each offset once, however often it is asked for.
func (c *Coordinator) read(id string, topics []kmsg.OffsetFetchRequestGroupTopic, stable bool) (answers []kmsg.OffsetFetchResponseGroupTopic) {
	given := map[partition]bool{}
	for _, t := range topics {
		topic, answer := c.node.topics.Topic(t.Topic, t.TopicID), kmsg.OffsetFetchResponseGroupTopic{Topic: t.Topic, TopicID: t.TopicID}
		for _, index := range t.Partitions {
			found := kmsg.OffsetFetchResponseGroupTopicPartition{Partition: index, Offset: -1, LeaderEpoch: -1, Metadata: new("")}
			if topic == nil && t.TopicID != uuid.Nil {
				found.ErrorCode = kerr.UnknownTopicID.Code
			} else if topic != nil {
				p := partition{topic.ID, index}
				if given[p] {
					continue
				}
				if g := c.groups[id]; stable && g != nil && len(g.pending[p]) > 0 {
					found.ErrorCode = kerr.UnstableOffsetCommit.Code
				} else if o, committed := c.offset(id, p); committed {
					found.Offset, found.LeaderEpoch, *found.Metadata, given[p] = o.offset, o.leaderEpoch, o.metadata, true
				}
			}
			answer.Partitions = append(answer.Partitions, found)
		}
		answers = append(answers, answer)
	}
	return answers
}
