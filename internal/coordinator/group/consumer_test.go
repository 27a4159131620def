package group_test

import (
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/controller"
	"github.com/quorlog/quorlog/internal/coordinator/group"
)

type beaten = *kmsg.ConsumerGroupHeartbeatResponse

// A consumer's request is its next heartbeat.
type consumer struct {
	stage *stage
	kmsg.ConsumerGroupHeartbeatRequest
}

func (s *stage) consumer(id string) *consumer {
	return &consumer{s, kmsg.ConsumerGroupHeartbeatRequest{
		Version: 1, Group: name, MemberID: id, RebalanceTimeoutMillis: int32(rebalance.Milliseconds()), SubscribedTopicNames: []string{"events"},
		Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
	}}
}

// try sends a heartbeat, and does nothing about the answer.
func (c *consumer) try(want error) beaten {
	c.stage.t.Helper()
	answer := send(c.stage, func(n *group.Node, r kmsg.ConsumerGroupHeartbeatRequest, done func(beaten)) {
		n.ConsumerHeartbeat(group.Client{}, &r, done)
	}, c.ConsumerGroupHeartbeatRequest).get()
	c.stage.wantCode("the heartbeat of "+c.MemberID, answer.ErrorCode, want)
	return answer
}

// beat returns how many partitions the member then owns.
func (c *consumer) beat() (owned int) {
	c.stage.t.Helper()
	answer := c.try(nil)
	if c.MemberEpoch, c.RebalanceTimeoutMillis = answer.MemberEpoch, -1; answer.Assignment != nil {
		c.Topics = []kmsg.ConsumerGroupHeartbeatRequestTopic{}
		for _, t := range answer.Assignment.Topics {
			c.Topics = append(c.Topics, kmsg.ConsumerGroupHeartbeatRequestTopic(t))
		}
	}
	for _, t := range c.Topics {
		owned += len(t.Partitions)
	}
	return owned
}

// settle returns how many partitions each member comes to own.
func (s *stage) settle(members ...*consumer) []int {
	s.t.Helper()
	owned := make([]int, len(members))
	for range 6 {
		for i, c := range members {
			owned[i] = c.beat()
		}
		s.RunFor(300 * time.Millisecond)
	}
	s.wantState("Stable", len(members))
	return owned
}

func TestPartitionMovesOnlyOnceItIsLetGo(t *testing.T) {
	s := newStage(t, group.Options{})
	a, b := s.consumer("a"), s.consumer("b")
	s.want("the first share", s.settle(a), []int{4})
	epoch := a.MemberEpoch
	b.beat()
	s.RunFor(time.Second)
	s.want("what a is left, and its epoch", []any{a.beat(), a.MemberEpoch}, []any{2, epoch})
	s.failOver()
	s.want("what b has before a lets go", b.beat(), 0)
	s.wantState("Reconciling", 2)
	s.wantCommit(commitRequest("a", epoch, "events", 0, 1), nil)
	a.beat()
	s.want("what b has after", b.beat(), 2)

	s.wantCommit(commitRequest("a", epoch, "events", a.Topics[0].Partitions[0], 2), nil)
	s.wantCommit(commitRequest("a", epoch, "events", b.Topics[0].Partitions[0], 3), kerr.StaleMemberEpoch)
	s.wantCommit(commitRequest("b", epoch, "events", b.Topics[0].Partitions[0], 4), kerr.StaleMemberEpoch)
	s.wantCommit(commitRequest("c", epoch, "events", 0, 5), kerr.UnknownMemberID)
	b.MemberEpoch = -1
	b.try(nil)
	s.want("the share once b has left", s.settle(a), []int{4})
}

// The Java client reports one assignment while it is taking up the next.
func TestPartitionBeingTakenUpMovesOnlyOnceItIsLetGo(t *testing.T) {
	s := newStage(t, group.Options{})
	a, b := s.consumer("a"), s.consumer("b")
	a.beat()
	s.RunFor(time.Second)
	s.want("the first share", a.beat(), 4)
	b.beat()
	s.RunFor(time.Second)
	a.Topics = []kmsg.ConsumerGroupHeartbeatRequestTopic{}
	s.want("what a is left", a.beat(), 2)
	s.want("what b has before a has heard so", b.beat(), 0)
	a.beat()
	s.want("what b has after", b.beat(), 2)
}

// A client reports only changes, so it would never confirm a revocation of what it has not heard of.
func TestPartitionThatNeverArrivedMovesAtOnce(t *testing.T) {
	s := newStage(t, group.Options{})
	a, b, c := s.consumer("a"), s.consumer("b"), s.consumer("c")
	a.ServerAssignor = new("range")
	s.settle(a, b)
	b.MemberEpoch = -1
	b.try(nil)
	s.RunFor(time.Second)
	a.try(nil)
	c.beat()
	s.RunFor(time.Second)
	kept := a.Topics
	s.want("what a is left", []any{a.beat(), a.Topics}, []any{2, kept})
	s.want("what c has", c.beat(), 2)
}

func TestConsumerFailoverKeepsTheEpochAndWritesNothingForHeartbeats(t *testing.T) {
	s := newStage(t, group.Options{})
	a, b := s.consumer("a"), s.consumer("b")
	s.settle(a, b)
	epoch := a.MemberEpoch
	s.RunFor(session - time.Second)
	s.failOver()
	s.RunFor(session - 2*time.Second)
	before := s.entries()
	s.createTopic("unrelated", 1)
	s.want("the shares, epoch and entries", []any{s.settle(a, b), a.MemberEpoch, s.entries()}, []any{[]int{2, 2}, epoch, before})
	s.want("the resting interval", a.try(nil).HeartbeatIntervalMillis, 2000)
}

func TestCrowdOfConsumersRevokesNothing(t *testing.T) {
	s := newStage(t, group.Options{})
	var members []*consumer
	for i := range 100 {
		members = append(members, s.consumer(strings.Repeat("m", i+1)))
		s.want("what a member has while others arrive", members[i].beat()+members[0].beat(), 0)
	}
	s.RunFor(150 * time.Millisecond)
	owned := 0
	for _, c := range members {
		owned += c.beat()
	}
	s.want("the partitions owned after one more heartbeat", owned, 4)
	s.wantState("Stable", 100)
}

func TestLostAnswersDoNotFenceAMember(t *testing.T) {
	s := newStage(t, group.Options{})
	a := s.consumer("a")
	a.SubscribedTopicNames = []string{"events", "second", "third"}
	s.settle(a)
	for _, topic := range a.SubscribedTopicNames[1:] {
		s.createTopic(topic, 1)
		s.RunFor(100 * time.Millisecond)
		a.try(nil)
	}
	s.want("the share", a.beat(), 6)
	a.MemberEpoch++
	a.try(kerr.FencedMemberEpoch)
	a.MemberEpoch -= 2
	a.try(kerr.FencedMemberEpoch)
}

func TestMemberThatKeepsARevokedPartitionIsPutOut(t *testing.T) {
	s := newStage(t, group.Options{})
	a, b := s.consumer("a"), s.consumer("b")
	s.settle(a)
	b.beat()
	for range rebalance / time.Second {
		s.RunFor(time.Second)
		a.try(nil)
	}
	s.RunFor(1100 * time.Millisecond)
	a.try(kerr.UnknownMemberID)
	s.want("the share", s.settle(b), []int{4})
	s.RunFor(session)
	s.wantState("Empty", 0)
}

func TestPatternFollowsTheTopics(t *testing.T) {
	s := newStage(t, group.Options{})
	a := s.consumer("a")
	a.SubscribedTopicNames, a.SubscribedTopicRegex = nil, new("(")
	a.try(kerr.InvalidRegularExpression)
	a.SubscribedTopicRegex = new(strings.Repeat("(ab){1000}", 100))
	a.try(kerr.InvalidRegularExpression)
	a.SubscribedTopicRegex = new("even|log-.|log-.x")
	s.want("the share, when only part of a name matches", s.settle(a), []int{0})
	first := s.createTopic("log-1", 2)
	s.createTopic("log-2x", 3)
	s.want("the share of new topics", s.settle(a), []int{5})
	s.control(controller.Request{Delete: []uuid.UUID{first}})
	s.want("the share after a deletion", s.settle(a), []int{3})
	a.SubscribedTopicNames, a.SubscribedTopicRegex = []string{"events"}, new("")
	s.want("the share without the pattern", s.settle(a), []int{4})
}

func TestConsumerStaticMemberRestartsWithoutARebalance(t *testing.T) {
	s := newStage(t, group.Options{})
	first, second, other := s.consumer("first"), s.consumer("second"), s.consumer("other")
	first.InstanceID, second.InstanceID = new("one"), new("one")
	s.settle(first, other)
	second.try(kerr.UnreleasedInstanceID)
	epoch := first.MemberEpoch
	first.MemberEpoch = -2
	first.try(nil)
	s.RunFor(session / 2)
	s.want("the other's share meanwhile", other.beat(), 2)
	second.beat()
	s.want("the next run's partitions and epoch", []any{second.Topics, second.MemberEpoch}, []any{first.Topics, epoch})
	first.MemberEpoch = epoch
	first.try(kerr.FencedInstanceID)

	second.MemberEpoch = -2
	second.try(nil)
	late, third := s.consumer("late"), s.consumer("third")
	late.beat()
	s.consumer("later").beat()
	s.RunFor(time.Second)
	third.InstanceID = new("one")
	s.want("a run that finds its share shrunk", []any{third.beat(), third.MemberEpoch}, []any{1, epoch + 1})
}

func TestMembersChooseTheAssignor(t *testing.T) {
	s := newStage(t, group.Options{})
	a := s.consumer("a")
	a.ServerAssignor = new("sticky")
	a.try(kerr.UnsupportedAssignor)
	a.ServerAssignor = new("range")
	s.settle(a)
	s.want("the assignor", s.describe().Protocol, "range")
}

func TestMemberIsAskedBackForWhenItsShareIsDealt(t *testing.T) {
	s := newStage(t, group.Options{})
	a, start := s.consumer("a"), s.Now()
	a.beat()
	s.RunFor(30 * time.Millisecond)
	for range 2 {
		s.RunFor(time.Duration(a.try(nil).HeartbeatIntervalMillis) * time.Millisecond)
	}
	asked := s.Now() - start
	s.want("the share, and whether it came with the lull's end", []any{a.beat(), asked < 110*time.Millisecond}, []any{4, true})
}
