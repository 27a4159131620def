package group

import (
	"slices"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/controller"
	"github.com/quorlog/quorlog/internal/coordinator"
	"github.com/quorlog/quorlog/internal/kafkaerr"
)

// Commit answers OffsetCommit. A group's commits take effect in the order of the calls.
func (n *Node) Commit(r *kmsg.OffsetCommitRequest, done func(*kmsg.OffsetCommitResponse)) {
	n.commit(r, transaction{}, func(g *live) *kerr.Error { return g.mayCommit(r) }, done)
}

func (n *Node) commit(r *kmsg.OffsetCommitRequest, within transaction, admit func(*live) *kerr.Error, done func(*kmsg.OffsetCommitResponse)) {
	response := blankAnswers(r)
	commit := &request{
		group: r.Group,
		decide: func(g *live) *kerr.Error {
			refusal := admit(g)
			if refusal == nil {
				g.commit(r, within, response)
			}
			return refusal
		},
		answer: func(err *kerr.Error) { done(overrule(response, err)) },
	}
	byName := slices.ContainsFunc(r.Topics, func(t kmsg.OffsetCommitRequestTopic) bool { return t.TopicID == uuid.Nil })
	if c := n.coordinators[coordinator.IndexOf(r.Group)]; c != nil && !n.hasAll(r) { // The partition may only be new.
		commit.ticket.Blocked = true
		n.refreshTopics(commit, byName, func() {
			commit.ticket.Blocked = false
			c.replica.Touch()
		})
	} else if c != nil && byName {
		assumed := n.topicIDs(r) // A name may have passed to a new topic.
		n.confirmAlongside(commit, func(current bool) bool { return current && slices.Equal(assumed, n.topicIDs(r)) })
	}
	n.serve(commit)
}

func (n *Node) topicIDs(r *kmsg.OffsetCommitRequest) []uuid.UUID {
	ids := make([]uuid.UUID, len(r.Topics))
	for i, t := range r.Topics {
		if topic := n.topics.Topic(t.Topic, t.TopicID); topic != nil {
			ids[i] = topic.ID
		}
	}
	return ids
}

func blankAnswers(r *kmsg.OffsetCommitRequest) *kmsg.OffsetCommitResponse {
	response := &kmsg.OffsetCommitResponse{Topics: make([]kmsg.OffsetCommitResponseTopic, len(r.Topics))}
	for i, t := range r.Topics {
		answers := make([]kmsg.OffsetCommitResponseTopicPartition, len(t.Partitions))
		for j, p := range t.Partitions {
			answers[j].Partition = p.Partition
		}
		response.Topics[i] = kmsg.OffsetCommitResponseTopic{Topic: t.Topic, TopicID: t.TopicID, Partitions: answers}
	}
	return response
}

// overrule gives every partition the error, if there is one.
func overrule(response *kmsg.OffsetCommitResponse, err *kerr.Error) *kmsg.OffsetCommitResponse {
	for i := 0; err != nil && i < len(response.Topics); i++ {
		for j := range response.Topics[i].Partitions {
			response.Topics[i].Partitions[j].ErrorCode = err.Code
		}
	}
	return response
}

func (n *Node) hasAll(r *kmsg.OffsetCommitRequest) bool {
	for _, t := range r.Topics {
		topic := n.topics.Topic(t.Topic, t.TopicID)
		for _, p := range t.Partitions {
			if !has(topic, p.Partition) {
				return false
			}
		}
	}
	return true
}

func has(topic *controller.Topic, index int32) bool {
	return topic != nil && index >= 0 && int(index) < len(topic.Groups)
}

func (g *live) commit(r *kmsg.OffsetCommitRequest, within transaction, response *kmsg.OffsetCommitResponse) {
	c, o := g.coordinator, g.overlay
	life := lifetime{since: c.wallTime()}
	if r.Version <= 4 {
		life.keep = max(r.RetentionTimeMillis, 0)
	}
	for i, t := range r.Topics {
		topic, begun := c.node.topics.Topic(t.Topic, t.TopicID), false
		for j, p := range t.Partitions {
			committed := offset{offset: p.Offset, leaderEpoch: p.LeaderEpoch, metadata: orEmpty(p.Metadata)}
			var refusal *kerr.Error
			switch {
			case topic == nil && r.Version >= 10:
				refusal = kerr.UnknownTopicID
			case !has(topic, p.Partition):
				refusal = kerr.UnknownTopicOrPartition
			case len(committed.metadata) > maxMetadataBytes:
				refusal = kerr.OffsetMetadataTooLarge
			case c.full() && g.grows(partition{topic.ID, p.Partition}, committed):
				refusal = kerr.InvalidCommitOffsetSize
			default:
				if len(o.records) == 0 && within != (transaction{}) {
					o.records = appendTransaction(o.records, recordTransaction, within)
				}
				if !begun {
					o.records, begun = appendTopic(o.records, topic.ID, life), true
				}
				o.records = appendOffset(o.records, p.Partition, committed)
			}
			response.Topics[i].Partitions[j].ErrorCode = kafkaerr.Code(refusal)
		}
	}
}

func (g *live) grows(p partition, next offset) bool {
	old, found := g.coordinator.offset(g.id, p)
	return !found || len(next.metadata) > len(old.metadata)
}

func (s *state) offset(id string, p partition) (o offset, found bool) {
	if g := s.groups[id]; g != nil {
		o, found = g.offsets[p.topic][p.index]
	}
	return o, found
}

func (g *live) mayCommit(r *kmsg.OffsetCommitRequest) *kerr.Error {
	switch {
	case r.Generation < 0 && g.phase == empty: // an administrator, or a consumer that assigns for itself
		return nil
	case !g.exists && r.Version >= 9:
		return kerr.GroupIDNotFound
	case !g.exists:
		return kerr.IllegalGeneration
	case g.kind == classic:
		_, refusal := g.current(r.MemberID, r.InstanceID, r.Generation)
		if refusal == nil && g.phase == completing {
			return kerr.RebalanceInProgress
		}
		return refusal
	}
	switch m := g.member(r.MemberID); {
	case m == nil:
		return kerr.UnknownMemberID
	case r.Version < 9 && m.speaks() == consumer:
		return kerr.UnsupportedVersion
	case r.Generation == m.epoch, r.Generation < m.epoch && g.heldThroughout(m, r):
		return nil
	case m.speaks() == classic:
		return kerr.IllegalGeneration
	default:
		return kerr.StaleMemberEpoch
	}
}

// heldThroughout reports whether a member has held a commit's partitions since
// its epoch. A commit may cross the heartbeat that raises that.
func (g *live) heldThroughout(m *member, r *kmsg.OffsetCommitRequest) bool {
	for _, t := range r.Topics {
		topic := g.coordinator.node.topics.Topic(t.Topic, t.TopicID)
		for i := 0; topic != nil && i < len(t.Partitions); i++ {
			if held, has := m.grant(partition{topic.ID, t.Partitions[i].Partition}); !has || held.since > r.Generation {
				return false
			}
		}
	}
	return true
}
