package group_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/controller"
	"github.com/quorlog/quorlog/internal/coordinator/group"
	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/sim"
)

const retention = 20 * time.Second

func TestOffsetsExpireOnlyOutOfUse(t *testing.T) {
	s := newStage(t, group.Options{Retention: retention})
	s.createTopic("other", 1)
	s.wantCommit(commitRequest("", -1, "events", 0, 1), nil)
	s.wantCommit(commitRequest("", -1, "other", 0, 2), nil)
	member := s.form(joinRequest(""))[0]
	s.keepAlive(retention*3/2, nil, member)
	s.wantOffsets("events/0=1")
	send(s, (*group.Node).Leave, &kmsg.LeaveGroupRequest{Group: name, MemberID: member.MemberID}).get()
	s.failOver()
	s.RunFor(retention * 3 / 4)
	s.wantOffsets("events/0=1")
	s.wantCommit(commitRequest("", -1, "events", 1, 3), nil)
	s.RunFor(retention * 3 / 4)
	s.wantOffsets("events/1=3")
	s.RunFor(retention * 3 / 4)
	s.failOver()
	s.wantState("Dead", 0)
}

func TestOldClientsRetentionIsHonoured(t *testing.T) {
	s := newStage(t, group.Options{Retention: retention})
	request := commitRequest("", -1, "events", 0, 1)
	request.Version, request.RetentionTimeMillis = 2, 2*retention.Milliseconds()
	s.wantCommit(request, nil)
	s.RunFor(retention * 3 / 2)
	s.wantOffsets("events/0=1")
	s.RunFor(retention)
	s.wantOffsets()
}

func TestWrongClockExpiresNothingEarly(t *testing.T) {
	s := newStage(t, group.Options{Retention: retention})
	s.wantCommit(commitRequest("", -1, "events", 0, 1), nil)
	s.leader().SetWallError(time.Hour)
	s.RunFor(retention / 2)
	s.leader().SetWallError(-time.Hour)
	s.RunFor(time.Second)
	s.wantCommit(commitRequest("", -1, "events", 1, 2), nil)
	s.failOver()
	s.RunFor(retention / 3)
	s.wantOffsets("events/0=1", "events/1=2")
	s.RunFor(2 * retention)
	s.wantOffsets()
}

func TestRecreatedTopicInheritsNoOffsets(t *testing.T) {
	s := newStage(t, group.Options{Retention: retention})
	s.wantCommit(commitRequest("", -1, "events", 0, 1), nil)
	s.control(controller.Request{Delete: []uuid.UUID{s.events}})
	s.createTopic("events", 4)
	byName := kmsg.OffsetFetchRequestGroup{Group: name, Topics: []kmsg.OffsetFetchRequestGroupTopic{{Topic: "events", Partitions: []int32{0}}}}
	s.want("the new topic's offset", send(s, (*group.Node).Fetch, byName).get().Topics[0].Partitions[0].Offset, -1)
	s.RunFor(retention / 3)
	s.wantState("Dead", 0)
}

// With five nodes, one can lead a coordinator while it cannot reach the directory's leader.
func TestLeaderWithOldTopicsLosesNoOffset(t *testing.T) {
	t.Parallel()
	s := &stage{World: sim.NewWorld(1, sim.Config{Nodes: 5}), t: t}
	s.SetGroupOptions(group.Options{Retention: retention})
	s.StartAll()
	s.coordinator = s.CreateCoordinator(name)
	voters := s.leader().Engine().Directory().Groups[s.coordinator].Voters
	outsider, behind := voters[2]%5+1, voters[1]
	s.transfer(engine.DirectoryGroup, outsider)
	s.Cut(outsider, behind)
	s.createTopic("events", 1)
	s.wantCommit(commitRequest("", -1, "events", 0, 1), nil)
	s.transfer(s.coordinator, behind)
	s.wantCode("OffsetFetch", send(s, (*group.Node).Fetch, kmsg.OffsetFetchRequestGroup{Group: name}).get().ErrorCode, kerr.NotCoordinator)
	s.RunFor(retention / 3)
	s.Heal()
	s.RunFor(time.Second)
	s.wantOffsets("events/0=1")
}

func (s *stage) transfer(id raft.GroupID, to raft.NodeID) {
	s.RunFor(time.Second)
	if leader := s.AwaitLeader(id); leader.ID != to {
		leader.Do(func(e *engine.Engine) { s.want("the transfer", e.Replica(id).Transfer(to), nil) })
	}
	s.AwaitLeader(id, to)
}

func TestCoordinatorOfALoneNodeGrowsToThreeReplicas(t *testing.T) {
	t.Parallel()
	s := &stage{World: sim.NewWorld(1, sim.Config{Nodes: 4, Founders: 1}), t: t}
	s.Node(1).Start()
	s.AwaitLeader(engine.DirectoryGroup)
	s.createTopic("events", 1)
	s.Node(1).WithGroup(name, func(n *group.Node) { n.Create(name, time.Second, func(error) {}) })
	s.RunFor(time.Second)
	record, _ := s.Node(1).Engine().Directory().Group(group.CoordinatorOf(name))
	s.coordinator = record.ID
	s.wantCommit(commitRequest("", -1, "events", 0, 1), nil)
	s.StartAll()
	s.RunFor(2*time.Minute + time.Second)
	s.want("the voters", len(s.leader().Replica(s.coordinator).Raft().Config().Voters), 3)
	s.Node(1).Kill()
	s.wantOffsets("events/0=1")
}

func TestDeletionSparesWhatIsInUse(t *testing.T) {
	s := newStage(t, group.Options{})
	s.createTopic("other", 1)
	deleteOffset := func(topic string) int16 {
		r := &kmsg.OffsetDeleteRequest{Group: name, Topics: []kmsg.OffsetDeleteRequestTopic{{Topic: topic, Partitions: make([]kmsg.OffsetDeleteRequestTopicPartition, 1)}}}
		return send(s, (*group.Node).DeleteOffsets, r).get().Topics[0].Partitions[0].ErrorCode
	}
	s.wantCommit(commitRequest("", -1, "events", 0, 1), nil)
	s.wantCommit(commitRequest("", -1, "other", 0, 2), nil)
	s.settle(s.consumer("a"))
	s.wantCode("deleting a topic in use", deleteOffset("events"), kerr.GroupSubscribedToTopic)
	s.wantCode("deleting another", deleteOffset("other"), nil)
	s.want("deleting the group", send(s, (*group.Node).Delete, name).get(), kerr.NonEmptyGroup)
	s.wantOffsets("events/0=1")
	s.RunFor(session)
	deleted := send(s, (*group.Node).Delete, name)
	s.wantCommit(commitRequest("", -1, "events", 1, 3), nil)
	s.want("deleting the empty group", deleted.get() == nil, true)
	s.wantOffsets("events/1=3")
}

func TestFullCoordinatorStillTakesCommitsThatDoNotGrowIt(t *testing.T) {
	s := newStage(t, group.Options{MaxBytes: 4 << 10})
	request := commitRequest("", -1, "events", 0, 1)
	request.Topics[0].Partitions[0].Metadata = new(strings.Repeat("x", 4<<10+1))
	s.wantCommit(request, kerr.OffsetMetadataTooLarge)
	request.Topics[0].Partitions[0].Metadata = new(strings.Repeat("x", 4<<10))
	s.wantCommit(request, nil)
	s.wantCommit(request, nil)
	s.wantCommit(commitRequest("", -1, "events", 1, 1), kerr.InvalidCommitOffsetSize)
	s.wantCommit(commitRequest("", -1, "events", 4, 1), kerr.UnknownTopicOrPartition)
	s.wantCode("JoinGroup", s.join(joinRequest("")).get().ErrorCode, kerr.GroupMaxSizeReached)
	s.wantCommit(commitRequest("", -1, "events", 0, 2), nil)
	s.wantCommit(commitRequest("", -1, "events", 1, 1), nil)
}

// A deleted group counts against no limit, so it must not linger.
func TestDeletedGroupIsSoonForgotten(t *testing.T) {
	s := newStage(t, group.Options{})
	s.wantCommit(commitRequest("", -1, "events", 0, 1), nil)
	s.want("deleting the group", send(s, (*group.Node).Delete, name).get() == nil, true)
	s.RunFor(2 * time.Second)
	active := send(s, func(n *group.Node, _ any, done func(int)) { done(n.Active()) }, nil)
	s.want("the groups in memory", active.get(), 0)
}

// A busy group has a commit in flight whenever the leader looks.
func TestBusyGroupShedsADeletedTopicsOffsets(t *testing.T) {
	s := newStage(t, group.Options{Retention: 4 * time.Second, MaxBytes: 4 << 10})
	other := s.createTopic("other", 1)
	s.wantCommit(commitRequest("", -1, "events", 0, 1), nil)
	bulky := bulkyCommit(1)
	bulky.Topics[0].Topic = "other"
	s.wantCommit(bulky, nil)
	s.control(controller.Request{Delete: []uuid.UUID{other}})
	s.leader().WithGroup(name, func(n *group.Node) {
		var again func(*kmsg.OffsetCommitResponse)
		again = func(*kmsg.OffsetCommitResponse) { n.Commit(commitRequest("", -1, "events", 0, 2), again) }
		again(nil)
	})
	s.RunFor(1500 * time.Millisecond)
	s.wantCommit(commitRequest("", -1, "events", 1, 1), nil)
}

func TestASlowTrickleOfCommitsKeepsAShortLog(t *testing.T) {
	s := newStage(t, group.Options{})
	for offset := range int64(300) {
		s.wantCommit(bulkyCommit(offset), nil)
		s.RunFor(time.Second)
	}
	for _, n := range s.Nodes() {
		log := n.Replica(s.coordinator).Raft().Log()
		if kept, taken := log.Last-log.Base.Index, n.Engine().Stats().SnapshotsTaken; kept > 130 || taken > 6 {
			t.Errorf("after five minutes node %d keeps %d entries, and has taken %d snapshots", n.ID, kept, taken)
		}
	}
	s.failOver()
	s.wantOffsets("events/0=299")
}

func TestANodeThatNeverRunsForAMinuteKeepsAShortLogToo(t *testing.T) {
	s := newStage(t, group.Options{})
	restarted := s.Nodes()[slices.IndexFunc(s.Nodes(), func(n *sim.Node) bool { return n != s.AwaitLeader(s.coordinator) })]
	for offset := range int64(300) {
		if offset%30 == 0 {
			restarted.Kill()
			restarted.Start()
		}
		s.wantCommit(bulkyCommit(offset), nil)
		s.RunFor(time.Second)
	}
	if log := restarted.Replica(s.coordinator).Raft().Log(); log.Last-log.Base.Index > 130 {
		t.Errorf("after five minutes it keeps %d entries", log.Last-log.Base.Index)
	}
}
