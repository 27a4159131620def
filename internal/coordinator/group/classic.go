package group

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/kafkaerr"
)

// A syncer waits for the group's leader to send the assignments.
type syncer struct {
	response *kmsg.SyncGroupResponse
	answer   func(*kerr.Error)
}

// Sync answers SyncGroup, once the member's assignment is committed.
func (n *Node) Sync(r *kmsg.SyncGroupRequest, done func(*kmsg.SyncGroupResponse)) {
	s := &syncer{response: kmsg.NewPtrSyncGroupResponse()}
	s.answer = func(err *kerr.Error) {
		if err != nil {
			*s.response = kmsg.SyncGroupResponse{ErrorCode: err.Code}
		}
		done(s.response)
	}
	n.serve(&request{group: r.Group, needsID: true, answer: s.answer, decide: func(g *live) *kerr.Error { return g.sync(s, r) }})
}

// current finds a classic member of the present generation, and renews its session.
func (g *live) current(id string, instance *string, generation int32) (*member, *kerr.Error) {
	m, refusal := g.identify(id, instance)
	switch {
	case refusal != nil:
		return nil, refusal
	case m.speaks() != classic:
		return nil, kerr.UnknownMemberID
	case g.kind == classic && generation != g.epoch, g.kind == consumer && generation != m.epoch:
		return nil, kerr.IllegalGeneration
	}
	m.heard = g.now()
	return m, nil
}

func (g *live) sync(s *syncer, r *kmsg.SyncGroupRequest) *kerr.Error {
	m, refusal := g.current(r.MemberID, r.InstanceID, r.Generation)
	switch {
	case refusal != nil:
		return refusal
	case r.ProtocolType != nil && *r.ProtocolType != g.protocolType:
		return kerr.InconsistentGroupProtocol
	case g.kind == consumer:
		return g.syncAsGuest(m, r, s.response)
	case r.Protocol != nil && *r.Protocol != g.protocol:
		return kerr.InconsistentGroupProtocol
	case g.phase == preparing:
		return kerr.RebalanceInProgress
	case g.phase == completing && m.id == g.leader && !g.hasRoomFor(r.GroupAssignment):
		return kerr.GroupMaxSizeReached
	}
	g.endSync(m, kerr.RebalanceInProgress)
	m.syncing = s
	switch {
	case g.phase == stable:
		g.endSync(m, nil)
	case m.id == g.leader:
		assignments := make(map[string][]byte, len(g.members))
		for _, a := range r.GroupAssignment {
			assignments[a.MemberID] = a.MemberAssignment
		}
		for _, m := range g.members {
			g.setStanding(m, standing{assignment: string(assignments[m.id])})
			g.endSync(m, nil)
		}
		h := g.header
		h.phase = stable
		g.setHeader(h)
	}
	return errParked
}

// endSync answers a member's SyncGroup, if one waits.
func (g *live) endSync(m *member, result *kerr.Error) {
	if s := m.syncing; s != nil {
		s.response.ProtocolType, s.response.Protocol, s.response.MemberAssignment = new(g.protocolType), new(g.protocol), []byte(m.assignment)
		m.syncing, m.heard = nil, g.now()
		g.reply(s.answer, result)
	}
}

// expireSync gives up on a leader that keeps its session but never assigns.
func (g *live) expireSync() {
	if g.now() < g.deadline {
		g.wake(g.deadline)
		return
	}
	for _, m := range slices.DeleteFunc(slices.Clone(g.members), func(m *member) bool { return m.syncing != nil }) {
		g.expel(m, kerr.UnknownMemberID)
	}
	g.advance()
}

// dismiss ends whatever request of a member's waits.
func (g *live) dismiss(m *member, reason *kerr.Error) {
	g.unpark(m.id, reason)
	g.endSync(m, reason)
}

// Heartbeat answers the classic protocol's Heartbeat, which never writes.
func (n *Node) Heartbeat(r *kmsg.HeartbeatRequest, done func(*kmsg.HeartbeatResponse)) {
	answer := func(err *kerr.Error) { done(&kmsg.HeartbeatResponse{ErrorCode: kafkaerr.Code(err)}) }
	n.serve(&request{group: r.Group, needsID: true, readOnly: true, answer: answer, decide: func(g *live) *kerr.Error {
		switch m, refusal := g.current(r.MemberID, r.InstanceID, r.Generation); {
		case refusal != nil:
			return refusal
		case g.phase == preparing, g.kind == consumer && g.recall(m):
			return kerr.RebalanceInProgress
		}
		answer(nil) // It tells the member nothing new.
		return errAnswered
	}})
}

// Leave answers LeaveGroup. An administrator may use it on either kind of group.
func (n *Node) Leave(r *kmsg.LeaveGroupRequest, done func(*kmsg.LeaveGroupResponse)) {
	leavers, response := r.Members, kmsg.NewPtrLeaveGroupResponse()
	if r.Version < 3 {
		leavers = []kmsg.LeaveGroupRequestMember{{MemberID: r.MemberID}}
	}
	n.serve(&request{
		group: r.Group, needsID: true,
		decide: func(g *live) *kerr.Error {
			if len(leavers) > n.options.MaxMembers {
				return kerr.InvalidRequest
			}
			for _, l := range leavers {
				response.Members = append(response.Members, kmsg.LeaveGroupResponseMember{
					MemberID: l.MemberID, InstanceID: l.InstanceID, ErrorCode: kafkaerr.Code(g.leave(l.MemberID, l.InstanceID)),
				})
			}
			g.advance()
			return nil
		},
		answer: func(err *kerr.Error) {
			if err != nil {
				response.ErrorCode, response.Members = err.Code, nil
			} else if r.Version < 3 {
				response.ErrorCode = response.Members[0].ErrorCode
			}
			done(response)
		},
	})
}

func (g *live) leave(id string, instance *string) *kerr.Error {
	if m := g.static(orEmpty(instance)); m != nil && id == "" {
		id = m.id
	}
	m, refusal := g.identify(id, instance)
	switch {
	case refusal == nil:
		g.expel(m, kerr.UnknownMemberID)
	case g.joiners[id] != nil && g.member(id) == nil:
		g.unpark(id, kerr.UnknownMemberID)
	default:
		return refusal
	}
	return nil
}
