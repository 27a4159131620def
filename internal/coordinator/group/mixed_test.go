package group_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/coordinator/group"
)

// owning is a cooperative member's join.
func owning(id string, partitions ...int32) *kmsg.JoinGroupRequest {
	r := joinRequest(id)
	r.Protocols[0].Metadata = (&kmsg.ConsumerMemberMetadata{
		Version: 3, Topics: []string{"events"}, OwnedPartitions: []kmsg.ConsumerMemberMetadataOwnedPartition{{Topic: "events", Partitions: partitions}},
	}).AppendTo(nil)
	return r
}

func assignment(partitions ...int32) kmsg.ConsumerMemberAssignment {
	return kmsg.ConsumerMemberAssignment{Topics: []kmsg.ConsumerMemberAssignmentTopic{{Topic: "events", Partitions: partitions}}}
}

// lead has a classic group's only member join, and assign to itself.
func (s *stage) lead(r *kmsg.JoinGroupRequest, a kmsg.ConsumerMemberAssignment) joined {
	s.t.Helper()
	j := s.join(r).get()
	s.want("the leader", j.LeaderID, j.MemberID)
	s.wantCode("SyncGroup", send(s, (*group.Node).Sync, &kmsg.SyncGroupRequest{
		Group: name, MemberID: j.MemberID, Generation: j.Generation,
		GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{{MemberID: j.MemberID, MemberAssignment: a.AppendTo(nil)}},
	}).get().ErrorCode, nil)
	return j
}

// visit has a classic member join a consumer group, and returns what it is assigned.
func (s *stage) visit(r *kmsg.JoinGroupRequest) (_ joined, partitions []int32) {
	s.t.Helper()
	j := s.join(r).get()
	s.wantCode("JoinGroup", j.ErrorCode, nil)
	synced := s.sync(j).get()
	s.wantCode("SyncGroup", synced.ErrorCode, nil)
	var a kmsg.ConsumerMemberAssignment
	s.want("the leader, and decoding the assignment", []any{j.LeaderID, a.ReadFrom(synced.MemberAssignment)}, []any{"", nil})
	for _, t := range a.Topics {
		partitions = append(partitions, t.Partitions...)
	}
	return j, partitions
}

func TestGroupRollsToTheConsumerProtocol(t *testing.T) {
	s := newStage(t, group.Options{})
	old := s.lead(owning(""), assignment(0, 1, 2, 3))
	a := s.consumer("a")
	a.beat()
	s.RunFor(time.Second)
	s.failOver()
	s.want("what the newcomer has while the classic member owns all", a.beat(), 0)
	commit := commitRequest(old.MemberID, old.Generation, "events", 0, 7)
	commit.Version = 2
	s.wantCommit(commit, nil)
	s.wantHeartbeat(old, kerr.RebalanceInProgress)

	old, kept := s.visit(owning(old.MemberID, 0, 1, 2, 3))
	s.want("the shares before it lets go", []int{len(kept), a.beat()}, []int{2, 0})
	old, kept = s.visit(owning(old.MemberID, kept...))
	s.want("the shares after", []int{len(kept), a.beat()}, []int{2, 2})
	s.wantHeartbeat(old, nil)
	s.wantCommit(commitRequest(old.MemberID, commit.Generation, "events", a.Topics[0].Partitions[0], 8), kerr.IllegalGeneration)
	described := send(s, (*group.Node).DescribeConsumer, name).get()
	s.want("the state and the members' types", []any{described.State, described.Members[0].MemberType, described.Members[1].MemberType}, []any{"Stable", 1, 0})

	send(s, (*group.Node).Leave, &kmsg.LeaveGroupRequest{Group: name, MemberID: old.MemberID}).get()
	s.want("the share at the end", s.settle(a), []int{4})
	s.wantOffsets("events/0=7")
}

func TestGroupRollsBackToTheClassicProtocol(t *testing.T) {
	s := newStage(t, group.Options{})
	a := s.consumer("a")
	s.settle(a)
	guest, share := s.visit(joinRequest(""))
	s.want("the guest's share while the other owns all", len(share), 0)
	s.wantCode("a guest with no protocol in common", s.join(joinRequest("", "other")).get().ErrorCode, kerr.InconsistentGroupProtocol)
	s.wantHeartbeat(guest, nil)
	a.beat()
	a.beat()
	s.wantHeartbeat(guest, kerr.RebalanceInProgress)
	guest, share = s.visit(joinRequest(guest.MemberID))
	s.want("its share after", len(share), 2)

	a.MemberEpoch = -1
	a.try(nil)
	s.RunFor(time.Second)
	s.wantHeartbeat(guest, kerr.RebalanceInProgress)
	guest = s.join(joinRequest(guest.MemberID)).get()
	s.wantCode("SyncGroup", s.sync(guest).get().ErrorCode, kerr.RebalanceInProgress)
	s.failOver()
	s.wantCommit(commitRequest(guest.MemberID, guest.Generation, "events", 0, 1), nil)
	s.wantHeartbeat(s.lead(joinRequest(guest.MemberID), assignment(3)), nil)
}

func TestUpgradeWaitsForWhatACooperativeMemberIsGivingUp(t *testing.T) {
	s := newStage(t, group.Options{})
	old := s.lead(owning("", 0, 1, 2, 3), assignment())
	a := s.consumer("a")
	a.beat()
	s.RunFor(time.Second)
	s.want("the newcomer's share before", a.beat(), 0)
	s.visit(owning(old.MemberID))
	s.want("its share after", a.beat(), 2)
}

func TestGuestThatNeverRejoinsIsPutOut(t *testing.T) {
	s := newStage(t, group.Options{})
	old := s.lead(joinRequest(""), assignment(0, 1, 2, 3))
	a := s.consumer("a")
	a.beat()
	s.keepAlive(rebalance, kerr.RebalanceInProgress, old)
	s.RunFor(2 * time.Second)
	s.wantHeartbeat(old, kerr.UnknownMemberID)
	s.want("the share", s.settle(a), []int{4})
}

func TestStaticMemberRestartsInTheOtherProtocol(t *testing.T) {
	s := newStage(t, group.Options{})
	s.lead(staticJoin(9, "one"), assignment(0, 1, 2, 3))
	a := s.consumer("a")
	a.InstanceID = new("one")
	s.want("the share at once", a.beat(), 4)
	s.settle(a)
	back := s.join(staticJoin(9, "one")).get()
	a.try(kerr.FencedInstanceID)
	s.wantHeartbeat(back, kerr.RebalanceInProgress)
	s.lead(joinRequest(back.MemberID), assignment(0))
}

func TestGroupThatCannotBeUpgradedIsLeftAlone(t *testing.T) {
	connect, opaque, withData := joinRequest(""), joinRequest(""), assignment(0)
	connect.ProtocolType, opaque.Protocols[0].Metadata, withData.UserData = "connect", []byte("?"), []byte("tasks")
	for label, c := range map[string]struct {
		join       *kmsg.JoinGroupRequest
		assignment kmsg.ConsumerMemberAssignment
	}{
		"not consumers":     {connect, assignment(0)},
		"opaque metadata":   {opaque, assignment(0)},
		"assignor's data":   {joinRequest(""), withData},
		"a partition twice": {joinRequest(""), assignment(0, 0)},
	} {
		t.Run(label, func(t *testing.T) {
			s := newStage(t, group.Options{})
			old, before := s.lead(c.join, c.assignment), s.entries()
			s.consumer("a").try(kerr.GroupIDNotFound)
			s.wantHeartbeat(old, nil)
			s.want("the entries", s.entries(), before)
		})
	}
}

func TestUpgradeBeforeTheFirstGenerationGivesAnEpoch(t *testing.T) {
	s := newStage(t, group.Options{})
	waiting, a := s.join(joinRequest("")), s.consumer("a")
	a.beat()
	s.want("the epoch", a.MemberEpoch, 1)
	s.wantCode("the join that waited", waiting.get().ErrorCode, kerr.RebalanceInProgress)
}
