package group

import (
	"cmp"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/coordinator"
	"github.com/quorlog/quorlog/internal/kafkaerr"
)

var (
	kindNames  = [...]string{classic: "classic", consumer: "consumer"}
	phaseNames = [...]string{empty: "Empty", preparing: "PreparingRebalance", completing: "CompletingRebalance", stable: "Stable"}

	errNoGroup = kafkaerr.New(kerr.GroupIDNotFound, "the group does not exist")
)

// stateName is Kafka's word for how the group stands.
func (r *roster) stateName() string {
	switch {
	case r.kind == classic || r.phase == empty:
		return phaseNames[r.phase]
	case r.epoch != r.assignedEpoch:
		return "Assigning"
	case slices.ContainsFunc(r.members, func(m *member) bool { return !r.reached(m) }):
		return "Reconciling"
	default:
		return phaseNames[stable]
	}
}

// List gives the groups of the coordinators that this node leads.
func (n *Node) List(done func([]kmsg.ListGroupsResponseGroup, *kerr.Error)) {
	var groups []kmsg.ListGroupsResponseGroup
	coordinator.Groups.EachLed(n.engine, func(index int) {
		c := n.coordinators[index]
		for _, id := range slices.Sorted(maps.Keys(c.groups)) {
			g := c.groups[id]
			groups = append(groups, kmsg.ListGroupsResponseGroup{Group: id, ProtocolType: g.protocolType, GroupState: g.stateName(), GroupType: kindNames[g.kind]})
		}
	}, func(err *kerr.Error) { done(groups, err) })
}

// Delete removes a group that has no members, and its offsets.
func (n *Node) Delete(id string, done func(*kerr.Error)) {
	n.serve(&request{group: id, answer: done, decide: func(g *live) *kerr.Error {
		switch {
		case !g.exists:
			return errNoGroup
		case g.phase != empty:
			return kerr.NonEmptyGroup
		}
		g.erase()
		return nil
	}})
}

// Describe answers one group's part of DescribeGroups. It shows a consumer
// group as if it were a classic one, for the tools that know no other kind.
func (n *Node) Describe(id string, done func(kmsg.DescribeGroupsResponseGroup)) {
	d := kmsg.NewDescribeGroupsResponseGroup()
	n.serve(&request{
		group: id, readOnly: true,
		decide: func(g *live) *kerr.Error {
			if !g.exists {
				return errNoGroup
			}
			if d.State, d.ProtocolType = g.stateName(), g.protocolType; g.phase == stable {
				d.Protocol = g.protocol
			}
			for _, m := range g.members {
				d.Members = append(d.Members, g.describeAsClassic(m))
			}
			for _, id := range g.joinerIDs() {
				if j := g.joiners[id]; j.answer != nil && g.member(id) == nil {
					d.Members = append(d.Members, g.describeAsClassic(&member{profile: j.profile}))
				}
			}
			return nil
		},
		answer: func(err *kerr.Error) {
			if err != nil {
				d = kmsg.NewDescribeGroupsResponseGroup()
				d.ErrorCode, d.ErrorMessage = err.Code, new(err.Description)
			}
			if d.Group = id; err == errNoGroup {
				d.State = "Dead"
			}
			done(d)
		},
	})
}

func (g *live) describeAsClassic(m *member) kmsg.DescribeGroupsResponseGroupMember {
	d := kmsg.DescribeGroupsResponseGroupMember{MemberID: m.id, InstanceID: nullable(m.instance), ClientID: m.clientID, ClientHost: m.host}
	if g.kind == consumer {
		d.ProtocolMetadata, d.MemberAssignment = (&kmsg.ConsumerMemberMetadata{Topics: m.topics}).AppendTo(nil), g.classicAssignment(m)
	} else if d.MemberAssignment = []byte(m.assignment); g.phase == stable {
		metadata, _ := m.metadata(g.protocol)
		d.ProtocolMetadata = []byte(metadata)
	}
	return d
}

// named leaves out the topics that have been deleted.
func (n *Node) named(partitions []partition) (a kmsg.Assignment) {
	for id, indexes := range byTopic(partitions) {
		if topic := n.topics.Topic("", id); topic != nil {
			a.TopicPartitions = append(a.TopicPartitions, kmsg.AssignmentTopicPartition{TopicID: id, Topic: topic.Name, Partitions: indexes})
		}
	}
	return a
}

// DescribeConsumer answers one group's part of ConsumerGroupDescribe. A classic
// group is not found, which tells a client to try DescribeGroups.
func (n *Node) DescribeConsumer(id string, done func(kmsg.ConsumerGroupDescribeResponseGroup)) {
	d := kmsg.NewConsumerGroupDescribeResponseGroup()
	n.serve(&request{
		group: id, needsID: true, readOnly: true,
		decide: func(g *live) *kerr.Error {
			if !g.exists {
				return errNoGroup
			}
			if g.kind != consumer {
				return kafkaerr.New(kerr.GroupIDNotFound, "the group is a classic one")
			}
			d.State, d.Epoch, d.AssignmentEpoch, d.AssignorName = g.stateName(), g.epoch, g.assignedEpoch, cmp.Or(g.protocol, chooseAssignor(g.members))
			for _, m := range g.members {
				d.Members = append(d.Members, kmsg.ConsumerGroupDescribeResponseGroupMember{
					MemberID: m.id, InstanceID: nullable(m.instance), RackID: nullable(m.rack), MemberEpoch: m.epoch,
					ClientID: m.clientID, ClientHost: m.host, SubscribedTopics: m.topics, SubscribedTopicRegex: new(m.pattern),
					Assignment: n.named(m.assigned()), TargetAssignment: n.named(m.target), MemberType: int8(m.speaks()),
				})
			}
			return nil
		},
		answer: func(err *kerr.Error) {
			if err != nil {
				d = kmsg.NewConsumerGroupDescribeResponseGroup()
				d.ErrorCode, d.ErrorMessage = err.Code, new(err.Description)
			}
			d.Group = id
			done(d)
		},
	})
}
