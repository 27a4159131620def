package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/coordinator/group"
)

const (
	// classicShares is how many things a classic group deals among its members.
	classicShares    = 4
	groupRebalance   = 5 * time.Second
	classicHeartbeat = time.Second
	groupPatience    = 1500 * time.Millisecond
)

// A groupMember behaves as a Kafka consumer does, with one request in flight beside its commits.
type groupMember struct {
	group            *consumerGroup
	id, instance     string
	target           *Node
	classic, stopped bool

	epoch int32
	owned []groupPartition
	// superseded is set if what it owns has gone to a member of a later epoch.
	superseded bool
	// reported is set while the coordinator knows what it owns.
	reported bool
}

func (g *consumerGroup) startMember() {
	r := g.run
	g.joins++
	m := &groupMember{group: g, target: r.guessLeader(g.coordinator), classic: g.classic || g.mixed && r.chance(0.6)}
	instance := fmt.Sprint("instance", r.rand.IntN(6))
	if r.rand.IntN(3) == 0 && !slices.ContainsFunc(g.members, func(other *groupMember) bool { return other.instance == instance }) {
		m.instance = instance
	}
	if g.members = append(g.members, m); m.classic {
		m.join()
	} else {
		m.id = fmt.Sprint("member", g.joins)
		m.beat()
	}
}

func (m *groupMember) instanceID() *string {
	if m.instance == "" {
		return nil
	}
	return &m.instance
}

// stop ends the member, which tries once to say so if it is polite.
func (m *groupMember) stop(polite bool) {
	g := m.group
	m.stopped, g.members = true, slices.DeleteFunc(g.members, func(other *groupMember) bool { return other == m })
	if !polite {
		g.run.Reached["consumer died"]++
		return
	}
	m.target.WithGroup(g.id, func(n *group.Node) {
		if m.classic {
			n.Leave(&kmsg.LeaveGroupRequest{Group: g.id, MemberID: m.id}, func(*kmsg.LeaveGroupResponse) {})
			return
		}
		request := &kmsg.ConsumerGroupHeartbeatRequest{Version: 1, Group: g.id, MemberID: m.id, InstanceID: m.instanceID(), MemberEpoch: -1}
		if m.instance != "" && !g.ending {
			request.MemberEpoch = -2
		}
		n.ConsumerHeartbeat(group.Client{}, request, func(*kmsg.ConsumerGroupHeartbeatResponse) {})
	})
}

func (m *groupMember) after(delay time.Duration, f func()) {
	m.group.run.After(delay, func() {
		if !m.stopped {
			f()
		}
	})
}

// ask sends a request. Its reply gives an error code, and what to do if that is
// the group's. After a silence or a change of coordinator, retry is called instead.
func (m *groupMember) ask(patience time.Duration, retry func(), send func(n *group.Node, reply func(code int16, then func()))) {
	r, over := m.group.run, false
	fail := func() {
		if !over {
			over, m.reported = true, false
			m.after(r.between(20*time.Millisecond, 300*time.Millisecond), func() {
				m.target = r.guessLeader(m.group.coordinator)
				retry()
			})
		}
	}
	if !m.target.Up() {
		fail()
		return
	}
	m.after(patience, fail)
	m.target.WithGroup(m.group.id, func(n *group.Node) {
		answered := false
		send(n, func(code int16, then func()) {
			if answered {
				r.violate("a write ends once", "group %s: a request of %s is answered twice", m.group.id, m.id)
			}
			answered = true
			m.after(r.latency(), func() {
				if code == kerr.NotCoordinator.Code || code == kerr.CoordinatorNotAvailable.Code || (!r.calmed && r.chance(0.02)) {
					fail()
				} else if !over {
					over = true
					then()
				}
			})
		})
	})
}

func (m *groupMember) unexpected(api string, code int16) {
	m.group.run.violate("a member gets only errors that it can handle", "group %s: %s of %s got %v", m.group.id, api, m.id, kerr.ErrorForCode(code))
}

func (m *groupMember) giveUp() {
	m.group.rebalances++
	m.epoch, m.owned, m.superseded, m.reported = 0, nil, false, false
}

// rejoin handles the classic protocol's errors.
func (m *groupMember) rejoin(api string, code int16) {
	switch kerr.TypedErrorForCode(code) {
	case kerr.UnknownMemberID, kerr.FencedInstanceID: // the latter by a join of its own, or of its last run, that came late
		m.group.run.Reached["consumer put out"]++
		m.id = ""
		m.giveUp()
	case kerr.IllegalGeneration:
		m.giveUp()
	case kerr.RebalanceInProgress:
	default:
		m.unexpected(api, code)
	}
	m.join()
}

func (m *groupMember) join() {
	g := m.group
	request := &kmsg.JoinGroupRequest{
		Version: pick[int16](g.run.World, 3, 5, 9), Group: g.id, MemberID: m.id, InstanceID: m.instanceID(),
		ProtocolType: "shares", Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "random"}},
		SessionTimeoutMillis: int32(groupSession.Milliseconds()), RebalanceTimeoutMillis: int32(groupRebalance.Milliseconds()),
	}
	if g.mixed {
		request.ProtocolType, request.Protocols[0].Metadata = "consumer", m.subscription()
	} else {
		m.giveUp()
	}
	m.ask(2*groupRebalance, m.join, func(n *group.Node, reply func(int16, func())) {
		n.Join(group.Client{ID: "sim"}, request, func(r *kmsg.JoinGroupResponse) {
			reply(r.ErrorCode, func() {
				switch r.ErrorCode {
				case 0:
					m.id = r.MemberID
					m.sync(r)
				case kerr.MemberIDRequired.Code:
					m.id = r.MemberID
					m.join()
				default:
					m.rejoin("JoinGroup", r.ErrorCode)
				}
			})
		})
	})
}

// sync deals at random, so that two dealings for one generation would differ.
func (m *groupMember) sync(joined *kmsg.JoinGroupResponse) {
	g := m.group
	request := &kmsg.SyncGroupRequest{Group: g.id, MemberID: m.id, InstanceID: m.instanceID(), Generation: joined.Generation}
	if leads := joined.LeaderID == m.id && !joined.SkipAssignment; leads && g.mixed {
		request.GroupAssignment = g.dealCooperatively(joined.Members)
	} else if leads {
		for _, member := range joined.Members {
			request.GroupAssignment = append(request.GroupAssignment, kmsg.SyncGroupRequestGroupAssignment{MemberID: member.MemberID})
		}
		for share := range byte(classicShares) {
			a := &request.GroupAssignment[g.run.rand.IntN(len(joined.Members))]
			a.MemberAssignment = append(a.MemberAssignment, share)
		}
	}
	m.ask(2*groupRebalance, m.join, func(n *group.Node, reply func(int16, func())) {
		n.Sync(request, func(r *kmsg.SyncGroupResponse) {
			reply(r.ErrorCode, func() {
				if r.ErrorCode != 0 {
					m.rejoin("SyncGroup", r.ErrorCode)
					return
				}
				if g.mixed {
					m.cooperate(joined.Generation, r.MemberAssignment)
					return
				}
				var owned []groupPartition
				for _, share := range r.MemberAssignment {
					owned = append(owned, groupPartition{index: int32(share)})
				}
				g.told(m, joined.Generation, owned)
				m.after(classicHeartbeat, m.heartbeat)
			})
		})
	})
}

func (m *groupMember) heartbeat() {
	request := &kmsg.HeartbeatRequest{Group: m.group.id, MemberID: m.id, InstanceID: m.instanceID(), Generation: m.epoch}
	m.ask(groupPatience, m.heartbeat, func(n *group.Node, reply func(int16, func())) {
		n.Heartbeat(request, func(r *kmsg.HeartbeatResponse) {
			reply(r.ErrorCode, func() {
				if r.ErrorCode != 0 {
					m.rejoin("Heartbeat", r.ErrorCode)
				} else {
					m.after(classicHeartbeat, m.heartbeat)
				}
			})
		})
	})
}

// beat is the whole of the consumer protocol.
func (m *groupMember) beat() {
	g := m.group
	request := &kmsg.ConsumerGroupHeartbeatRequest{Version: 1, Group: g.id, MemberID: m.id, InstanceID: m.instanceID(), MemberEpoch: m.epoch, RebalanceTimeoutMillis: -1}
	if !m.reported {
		request.RebalanceTimeoutMillis, request.SubscribedTopicRegex = int32(groupRebalance.Milliseconds()), new(".*")
		if g.mixed {
			request.SubscribedTopicRegex = new(firstTopic)
		}
		request.Topics = []kmsg.ConsumerGroupHeartbeatRequestTopic{}
		for _, p := range m.owned {
			request.Topics = append(request.Topics, kmsg.ConsumerGroupHeartbeatRequestTopic{TopicID: p.topic, Partitions: []int32{p.index}})
		}
	}
	if m.epoch == 0 {
		request.ServerAssignor = new(pick(g.run.World, "uniform", "range"))
	}
	m.ask(groupPatience, m.beat, func(n *group.Node, reply func(int16, func())) {
		n.ConsumerHeartbeat(group.Client{ID: "sim"}, request, func(r *kmsg.ConsumerGroupHeartbeatResponse) {
			reply(r.ErrorCode, func() { m.beaten(r) })
		})
	})
}

func (m *groupMember) beaten(r *kmsg.ConsumerGroupHeartbeatResponse) {
	g := m.group
	switch kerr.TypedErrorForCode(r.ErrorCode) {
	case nil:
	case kerr.UnknownMemberID, kerr.FencedMemberEpoch, kerr.FencedInstanceID, kerr.UnreleasedInstanceID:
		g.run.Reached["consumer put out"]++
		m.giveUp()
		m.after(time.Second, m.beat)
		return
	default:
		m.unexpected("ConsumerGroupHeartbeat", r.ErrorCode)
	}
	owned := m.owned
	if r.Assignment != nil {
		owned = nil
		for _, t := range r.Assignment.Topics {
			for _, index := range t.Partitions {
				owned = append(owned, groupPartition{t.TopicID, index})
			}
		}
	}
	m.reported = slices.Equal(owned, m.owned)
	g.told(m, r.MemberEpoch, owned)
	// Slower than it is asked to be, to leave most of the run's steps to others.
	m.after(max(time.Duration(r.HeartbeatIntervalMillis)*time.Millisecond, 250*time.Millisecond), m.beat)
}

func (g *consumerGroup) describe(done func(state string, members int)) {
	g.run.guessLeader(g.coordinator).WithGroup(g.id, func(n *group.Node) {
		n.Describe(g.id, func(d kmsg.DescribeGroupsResponseGroup) { done(d.State, len(d.Members)) })
	})
}
