package group_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/coordinator/group"
)

type joined = *kmsg.JoinGroupResponse

// joinRequest is of the last version in which a newcomer need not first ask for an id.
func joinRequest(id string, protocols ...string) *kmsg.JoinGroupRequest {
	r := &kmsg.JoinGroupRequest{
		Version: 3, Group: name, MemberID: id, ProtocolType: "consumer",
		SessionTimeoutMillis: int32(session.Milliseconds()), RebalanceTimeoutMillis: int32(rebalance.Milliseconds()),
	}
	if protocols == nil {
		protocols = []string{"range"}
	}
	for _, protocol := range protocols {
		r.Protocols = append(r.Protocols, kmsg.JoinGroupRequestProtocol{Name: protocol, Metadata: subscription("events")})
	}
	return r
}

func subscription(topics ...string) []byte {
	return (&kmsg.ConsumerMemberMetadata{Version: 3, Topics: topics}).AppendTo(nil)
}

func staticJoin(version int16, instance string) *kmsg.JoinGroupRequest {
	r := joinRequest("")
	r.Version, r.InstanceID = version, &instance
	return r
}

func (s *stage) join(r *kmsg.JoinGroupRequest) *pending[joined] {
	return send(s, func(n *group.Node, r *kmsg.JoinGroupRequest, done func(joined)) {
		n.Join(group.Client{ID: "test"}, r, done)
	}, r)
}

// sync has the leader give each member its own id.
func (s *stage) sync(j joined) *pending[*kmsg.SyncGroupResponse] {
	r := &kmsg.SyncGroupRequest{Group: name, MemberID: j.MemberID, Generation: j.Generation}
	for _, m := range j.Members {
		r.GroupAssignment = append(r.GroupAssignment, kmsg.SyncGroupRequestGroupAssignment{MemberID: m.MemberID, MemberAssignment: []byte(m.MemberID)})
	}
	return send(s, (*group.Node).Sync, r)
}

// form makes a stable group, and returns its members with the leader first.
func (s *stage) form(requests ...*kmsg.JoinGroupRequest) []joined {
	s.t.Helper()
	var joins []*pending[joined]
	for _, r := range requests {
		joins = append(joins, s.join(r))
	}
	return s.finish(joins...)
}

func (s *stage) finish(joins ...*pending[joined]) (members []joined) {
	s.t.Helper()
	for _, p := range joins {
		s.wantCode("JoinGroup", p.get().ErrorCode, nil)
		if members = append(members, p.get()); p.get().LeaderID == p.get().MemberID {
			members[0], members[len(members)-1] = p.get(), members[0]
		}
	}
	for _, j := range members {
		s.want("the assignment", string(s.sync(j).get().MemberAssignment), j.MemberID)
	}
	return members
}

func (s *stage) wantHeartbeat(j joined, want error) {
	s.t.Helper()
	r := &kmsg.HeartbeatRequest{Group: name, MemberID: j.MemberID, Generation: j.Generation}
	s.wantCode("Heartbeat", send(s, (*group.Node).Heartbeat, r).get().ErrorCode, want)
}

func (s *stage) keepAlive(d time.Duration, want error, members ...joined) {
	s.t.Helper()
	for range d / time.Second {
		s.RunFor(time.Second)
		for _, j := range members {
			s.wantHeartbeat(j, want)
		}
	}
}

func TestLoneMemberHardlyWaits(t *testing.T) {
	s := newStage(t, group.Options{})
	start := s.Now()
	s.form(joinRequest(""))
	s.want("settled within 150 ms", s.Now()-start < 150*time.Millisecond, true)
}

func TestCrowdCostsOneRebalance(t *testing.T) {
	s := newStage(t, group.Options{})
	var joins []*pending[joined]
	for i := range 100 {
		joins = append(joins, s.join(joinRequest("")))
		s.RunFor(time.Duration(i/2) * time.Millisecond)
	}
	last := s.Now()
	leader := s.finish(joins...)[0]
	s.want("the generation and members", []any{leader.Generation, len(leader.Members)}, []any{1, 100})
	s.want("settled within 500 ms of the last", s.Now()-last < 500*time.Millisecond, true)
}

func TestClassicFailoverKeepsTheGenerationAndWritesNothingForHeartbeats(t *testing.T) {
	s := newStage(t, group.Options{})
	members := s.form(joinRequest(""), joinRequest(""))
	s.RunFor(session - time.Second)
	s.failOver()
	s.RunFor(session - 2*time.Second)
	before := s.entries()
	s.keepAlive(2*session, nil, members...)
	s.want("the entries", s.entries(), before)
	s.want("the assignment", string(s.sync(members[1]).get().MemberAssignment), members[1].MemberID)
}

func TestRebalanceSurvivesAFailover(t *testing.T) {
	s := newStage(t, group.Options{})
	first := s.form(joinRequest(""))[0]
	newcomer := s.join(joinRequest(""))
	s.wantHeartbeat(first, kerr.RebalanceInProgress)
	s.leader().Shutdown()
	s.wantCode("the join that waited", newcomer.get().ErrorCode, kerr.NotCoordinator)
	s.wantHeartbeat(first, kerr.RebalanceInProgress)
	s.want("the members", len(s.form(joinRequest(""), joinRequest(first.MemberID))[0].Members), 2)
}

func TestStalledCoordinatorExpelsNobody(t *testing.T) {
	s := newStageOf(t, 1, group.Options{}) // so that it keeps its term
	member := s.form(joinRequest(""))[0]
	s.Node(1).Pause(true)
	s.RunFor(2 * session)
	s.Node(1).Pause(false)
	s.RunFor(2 * time.Second)
	s.wantHeartbeat(member, nil)
}

func TestSilentMemberIsPutOut(t *testing.T) {
	s := newStage(t, group.Options{})
	members := s.form(joinRequest(""), joinRequest(""))
	s.keepAlive(session-time.Second, nil, members[1])
	s.RunFor(time.Second)
	s.wantHeartbeat(members[1], kerr.RebalanceInProgress)
	s.wantHeartbeat(members[0], kerr.UnknownMemberID)
	s.wantCommit(commitRequest(members[1].MemberID, 1, "events", 0, 5), nil)
	next := s.join(joinRequest(members[1].MemberID)).get()
	s.wantCommit(commitRequest(next.MemberID, 2, "events", 0, 6), kerr.RebalanceInProgress)
	s.sync(next).get()
	s.wantCommit(commitRequest(next.MemberID, 1, "events", 0, 7), kerr.IllegalGeneration)
	s.wantCommit(commitRequest(members[0].MemberID, 2, "events", 0, 8), kerr.UnknownMemberID)
	s.wantCommit(commitRequest("", -1, "events", 0, 9), kerr.UnknownMemberID)
	s.wantOffsets("events/0=5")
	s.RunFor(session + time.Second)
	s.wantState("Empty", 0)
}

func TestMemberThatNeverRejoinsOrNeverAssignsIsPutOut(t *testing.T) {
	s := newStage(t, group.Options{})
	laggard := s.form(joinRequest(""))[0]
	a, b := s.join(joinRequest("")), s.join(joinRequest(""))
	s.keepAlive(rebalance-time.Second, kerr.RebalanceInProgress, laggard)
	leader, follower := a.get(), b.get()
	if leader.LeaderID != leader.MemberID {
		leader, follower = follower, leader
	}
	s.wantHeartbeat(laggard, kerr.UnknownMemberID)
	waiting := s.sync(follower)
	s.keepAlive(rebalance-time.Second, nil, leader)
	s.wantCode("SyncGroup", waiting.get().ErrorCode, kerr.RebalanceInProgress)
	s.wantHeartbeat(leader, kerr.UnknownMemberID)
}

func TestOnlyALeaderOrAChangeStartsARebalance(t *testing.T) {
	s := newStage(t, group.Options{})
	members := s.form(joinRequest(""), joinRequest(""))
	s.want("a follower's repeated join", s.join(joinRequest(members[1].MemberID)).get().Generation, 1)
	s.wantHeartbeat(members[0], nil)
	changed := s.join(joinRequest(members[1].MemberID, "sticky", "range"))
	s.wantHeartbeat(members[0], kerr.RebalanceInProgress)
	members = s.finish(changed, s.join(joinRequest(members[0].MemberID)))
	s.join(joinRequest(members[0].MemberID))
	s.wantHeartbeat(members[1], kerr.RebalanceInProgress)
}

func TestProtocolIsOneThatAllHaveAndMostPrefer(t *testing.T) {
	s := newStage(t, group.Options{})
	members := s.form(joinRequest("", "x", "a", "b"), joinRequest("", "x", "b", "a"), joinRequest("", "b", "a"))
	s.want("the protocol", *members[0].Protocol, "b")
	s.wantCode("a join with nothing in common", s.join(joinRequest("", "x")).get().ErrorCode, kerr.InconsistentGroupProtocol)
	other := joinRequest("", "b")
	other.ProtocolType = "connect"
	s.wantCode("a join of another type", s.join(other).get().ErrorCode, kerr.InconsistentGroupProtocol)
	s.wantState("Stable", 3)
}

func TestClassicStaticMemberRestartsWithoutARebalance(t *testing.T) {
	s := newStage(t, group.Options{})
	members := s.form(staticJoin(9, "a"), staticJoin(9, "b"))
	next := s.join(staticJoin(9, "a")).get()
	s.want("the leader's return", []any{next.Generation, next.LeaderID, next.SkipAssignment, len(next.Members)}, []any{1, next.MemberID, true, 2})
	old := s.join(staticJoin(5, "a")).get()
	s.want("an older client's return", []any{old.Generation, old.LeaderID == old.MemberID}, []any{1, false})
	s.want("the assignment", string(s.sync(old).get().MemberAssignment), members[0].MemberID)
	s.wantHeartbeat(members[1], nil)
	zombie := &kmsg.HeartbeatRequest{Group: name, MemberID: next.MemberID, InstanceID: new("a"), Generation: 1}
	s.wantCode("the last run's heartbeat", send(s, (*group.Node).Heartbeat, zombie).get().ErrorCode, kerr.FencedInstanceID)

	wider := staticJoin(9, "b")
	wider.Protocols[0].Metadata = subscription("events", "more")
	rebalanced := s.join(wider).get()
	s.want("after a new subscription, with the other away", []any{rebalanced.Generation, len(rebalanced.Members)}, []any{2, 2})
	leave := &kmsg.LeaveGroupRequest{Version: 3, Group: name, Members: []kmsg.LeaveGroupRequestMember{{InstanceID: new("a")}}}
	s.wantCode("an administrator's removal", send(s, (*group.Node).Leave, leave).get().Members[0].ErrorCode, nil)
	s.wantState("PreparingRebalance", 1)
}

func TestJoinsPastALimitAreRefused(t *testing.T) {
	s := newStage(t, group.Options{MaxMembers: 2})
	large, brief, asking := joinRequest(""), joinRequest(""), joinRequest("")
	large.Protocols[0].Metadata, brief.SessionTimeoutMillis, asking.Version = make([]byte, 1<<20), 10, 4
	s.wantCode("large metadata", s.join(large).get().ErrorCode, kerr.InvalidRequest)
	s.wantCode("a brief session", s.join(brief).get().ErrorCode, kerr.InvalidSessionTimeout)
	s.wantCode("an id that was not given", s.join(joinRequest("mine")).get().ErrorCode, kerr.UnknownMemberID)
	for _, want := range []error{kerr.MemberIDRequired, kerr.MemberIDRequired, kerr.GroupMaxSizeReached} {
		s.wantCode("asking for an id", s.join(asking).get().ErrorCode, want)
	}
	s.RunFor(session + 2*time.Second)
	s.form(joinRequest(""), joinRequest(""))
	s.wantCode("a third member", s.join(joinRequest("")).get().ErrorCode, kerr.GroupMaxSizeReached)
}

// Members are admitted by the size of their metadata, before anyone knows that of their assignments.
func TestAssignmentsCannotGrowACoordinatorWithoutBound(t *testing.T) {
	s := newStage(t, group.Options{MaxBytes: 4 << 10})
	j := s.join(joinRequest("")).get()
	assign := func(bytes int) int16 {
		return send(s, (*group.Node).Sync, &kmsg.SyncGroupRequest{
			Group: name, MemberID: j.MemberID, Generation: j.Generation,
			GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{{MemberID: j.MemberID, MemberAssignment: make([]byte, bytes)}},
		}).get().ErrorCode
	}
	s.wantCode("twice the limit", assign(8<<10), kerr.GroupMaxSizeReached)
	s.wantCode("the limit", assign(4<<10), nil)
}
