package group

// An application changes protocol one member at a time. The first member of the
// consumer protocol upgrades a classic group. Its classic members then stay as
// guests: the coordinator assigns to them too, and takes each JoinGroup for a
// heartbeat that says what the guest owns. With only guests left, the group is
// downgraded, so that their own assignor decides again.

import (
	"slices"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/kafkaerr"
)

func (p *profile) speaks() kind {
	if len(p.protocols) > 0 {
		return classic
	}
	return consumer
}

// asGuest returns a classic member's profile with its topics, and the sorted
// partitions that it says it owns. Only its cooperative protocols say.
func (g *live) asGuest(p profile) (_ profile, owned []partition, ok bool) {
	owned = []partition{}
	for i, offered := range p.protocols {
		var subscription kmsg.ConsumerMemberMetadata
		if subscription.ReadFrom([]byte(offered.metadata)) != nil {
			return p, nil, false
		}
		if i == 0 {
			p.topics, p.rack = slices.Compact(slices.Sorted(slices.Values(subscription.Topics))), orEmpty(subscription.Rack)
		}
		for _, t := range subscription.OwnedPartitions {
			owned = g.appendNamed(owned, t.Topic, t.Partitions)
		}
	}
	slices.SortFunc(owned, partition.compare)
	return p, slices.Compact(owned), true
}

// appendNamed leaves out the partitions that do not exist.
func (g *live) appendNamed(partitions []partition, name string, indexes []int32) []partition {
	topic := g.coordinator.node.topics.Topic(name, uuid.Nil)
	for _, index := range indexes {
		if has(topic, index) {
			partitions = append(partitions, partition{topic.ID, index})
		}
	}
	return partitions
}

// classicAssignment is a consumer group's member's, in the classic protocol's format.
func (g *live) classicAssignment(m *member) []byte { return g.coordinator.node.classicAssignment(m) }

func (n *Node) classicAssignment(m *member) []byte {
	var assignment kmsg.ConsumerMemberAssignment
	for _, t := range n.named(m.assigned()).TopicPartitions {
		assignment.Topics = append(assignment.Topics, kmsg.ConsumerMemberAssignmentTopic{Topic: t.Topic, Partitions: t.Partitions})
	}
	return assignment.AppendTo(nil)
}

func cannotUpgrade(reason string) *kerr.Error {
	return kafkaerr.New(kerr.GroupIDNotFound, "the group's classic members %s: stop them all before changing protocol", reason)
}

// guests returns a classic group's members as a consumer group's, with a grant for all that each may own.
func (g *live) guests() ([]member, *kerr.Error) {
	if g.protocolType != consumerType {
		return nil, cannotUpgrade("are not consumers")
	}
	guests, claims, taken, bytes := make([]member, len(g.members)), make([][]partition, len(g.members)), map[partition]bool{}, 0
	for i, m := range g.members {
		guest := &guests[i]
		var ok bool
		var assignment kmsg.ConsumerMemberAssignment
		guest.profile, claims[i], ok = g.asGuest(m.profile)
		if !ok || m.assignment != "" && assignment.ReadFrom([]byte(m.assignment)) != nil || len(assignment.UserData) > 0 {
			return nil, cannotUpgrade("have an assignor with data of its own")
		}
		if bytes += guest.profile.size(); bytes > maxRosterBytes {
			return nil, cannotUpgrade("have subscriptions that are too large")
		}
		for _, t := range assignment.Topics {
			guest.target = g.appendNamed(guest.target, t.Topic, t.Partitions)
		}
		slices.SortFunc(guest.target, partition.compare)
		for _, p := range guest.target {
			if taken[p] {
				return nil, cannotUpgrade("share a partition")
			}
			taken[p], guest.grants = true, append(guest.grants, grant{partition: p, since: g.epoch})
		}
	}
	for i := range guests {
		// A cooperative assignor gives a partition to nobody until its owner has let go.
		guest := &guests[i]
		for _, p := range claims[i] {
			if !taken[p] {
				taken[p], guest.grants = true, append(guest.grants, grant{partition: p, since: g.epoch, revoked: true})
			}
		}
		guest.epoch, guest.previous = g.epoch, g.epoch
		slices.SortFunc(guest.grants, func(a, b grant) int { return a.compare(b.partition) })
	}
	return guests, nil
}

// upgrade makes a consumer group of a classic one, or else changes nothing. Its generation becomes its epoch.
func (g *live) upgrade() *kerr.Error {
	guests, refusal := g.guests()
	if refusal != nil {
		return refusal
	}
	for _, id := range g.joinerIDs() {
		if g.joiners[id].answer != nil {
			g.unpark(id, kerr.RebalanceInProgress)
		}
	}
	for _, guest := range guests {
		m := g.setProfile(guest.profile)
		g.endSync(m, kerr.RebalanceInProgress)
		g.setStanding(m, guest.standing)
		m.revokeBy, m.rejoinBy = g.now()+m.rebalance, 0
	}
	epoch := max(g.epoch, joining+1) // Its first generation may not have begun.
	g.setHeader(header{kind: consumer, phase: stable, protocolType: consumerType, epoch: epoch, assignedEpoch: epoch})
	g.unsettle()
	return nil
}

// downgrade makes a classic group of one that has only guests, once they are all in the epoch that becomes its generation.
func (g *live) downgrade() {
	if g.phase == empty || g.epoch != g.assignedEpoch ||
		slices.ContainsFunc(g.members, func(m *member) bool { return m.speaks() != classic || !g.reached(m) }) {
		return
	}
	assignments, bytes := make([]string, len(g.members)), 0
	for i, m := range g.members {
		assignments[i] = string(g.classicAssignment(m))
		if bytes += len(assignments[i]); bytes > maxRosterBytes {
			return
		}
	}
	for i, m := range g.members {
		g.setStanding(m, standing{assignment: assignments[i]})
	}
	g.header = header{epoch: g.epoch, protocolType: consumerType, protocol: g.chooseProtocol()}
	g.prepare()
}

// joinAsGuest answers at once. The member that it repeats or replaces is nil for a newcomer.
func (g *live) joinAsGuest(m *member, j *joiner, owned []partition) {
	g.unpark(j.id, nil) // the promise of its id
	m = g.enrol(m, j.profile)
	// A guest hears of a new target only at a heartbeat of its own pace, so it is not kept waiting for a lull.
	g.gathering, m.rejoinBy = gathering{}, 0
	g.retarget()
	g.reconcile(m, m.epoch, owned)
	r := j.response
	r.Generation, r.MemberID, r.ProtocolType, r.Protocol = m.epoch, m.id, new(consumerType), new(m.protocols[0].name)
	g.downgrade()
}

func (g *live) syncAsGuest(m *member, r *kmsg.SyncGroupRequest, response *kmsg.SyncGroupResponse) *kerr.Error {
	if _, offered := m.metadata(orEmpty(r.Protocol)); r.Protocol != nil && !offered {
		return kerr.InconsistentGroupProtocol
	}
	if m.epoch != g.assignedEpoch && !m.revoking() {
		return kerr.RebalanceInProgress
	}
	response.ProtocolType, response.Protocol, response.MemberAssignment = r.ProtocolType, r.Protocol, g.classicAssignment(m)
	return nil
}

// recall reports whether a guest has something to gain or give up by joining
// again. If so, it has its rebalance timeout in which to do it.
func (g *live) recall(m *member) bool {
	if m.epoch == g.assignedEpoch && !m.revoking() && !slices.ContainsFunc(m.target, func(p partition) bool { return !g.granted[p] }) {
		return false
	}
	if m.rejoinBy == 0 {
		m.rejoinBy = g.now() + m.rebalance
	}
	return true
}
