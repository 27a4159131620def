package sim

// The classic members of a mixed group are cooperative: they keep their
// partitions through a rebalance, and so through a change of protocol.

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func (m *groupMember) subscription() []byte {
	owned := kmsg.ConsumerMemberMetadataOwnedPartition{Topic: firstTopic}
	for _, p := range m.owned {
		owned.Partitions = append(owned.Partitions, p.index)
	}
	return (&kmsg.ConsumerMemberMetadata{
		Version: 1, Topics: []string{firstTopic}, OwnedPartitions: []kmsg.ConsumerMemberMetadataOwnedPartition{owned},
	}).AppendTo(nil)
}

// dealCooperatively leaves a partition with its owner or gives it to nobody, and deals the others at random.
func (g *consumerGroup) dealCooperatively(members []kmsg.JoinGroupResponseMember) (dealt []kmsg.SyncGroupRequestGroupAssignment) {
	r, shares := g.run, make([][]int32, len(members))
	for index := range int32(len(g.first.Groups)) {
		owner := slices.IndexFunc(members, func(m kmsg.JoinGroupResponseMember) bool {
			var s kmsg.ConsumerMemberMetadata
			return s.ReadFrom(m.ProtocolMetadata) == nil && slices.Contains(s.OwnedPartitions[0].Partitions, index)
		})
		if owner < 0 {
			owner = r.rand.IntN(len(members))
		} else if !r.calmed && r.chance(0.1) {
			continue
		}
		shares[owner] = append(shares[owner], index)
	}
	for i, m := range members {
		assignment := kmsg.ConsumerMemberAssignment{Topics: []kmsg.ConsumerMemberAssignmentTopic{{Topic: firstTopic, Partitions: shares[i]}}}
		dealt = append(dealt, kmsg.SyncGroupRequestGroupAssignment{MemberID: m.MemberID, MemberAssignment: assignment.AppendTo(nil)})
	}
	return dealt
}

// cooperate takes an assignment, and joins again at once if that revokes a partition.
func (m *groupMember) cooperate(generation int32, encoded []byte) {
	g := m.group
	var assignment kmsg.ConsumerMemberAssignment
	if err := assignment.ReadFrom(encoded); err != nil {
		g.run.violate("a member gets only errors that it can handle", "group %s: %s is assigned %x", g.id, m.id, encoded)
	}
	var owned []groupPartition
	for _, t := range assignment.Topics {
		for _, index := range t.Partitions {
			owned = append(owned, groupPartition{g.first.ID, index})
		}
	}
	revoked := slices.ContainsFunc(m.owned, func(p groupPartition) bool { return !slices.Contains(owned, p) })
	if slices.ContainsFunc(g.members, func(other *groupMember) bool { return !other.classic && other.epoch == generation }) {
		g.run.Reached["group protocols mixed"]++
	}
	m.superseded = false
	if g.told(m, generation, owned); revoked {
		m.join()
	} else {
		m.after(classicHeartbeat, m.heartbeat)
	}
}
