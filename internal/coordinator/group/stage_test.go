package group_test

import (
	"encoding/json"
	"fmt"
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

const (
	name      = "readers"
	session   = 10 * time.Second
	rebalance = 4 * time.Second
)

// A stage is a simulated cluster with the topic "events", of four partitions, and one group's coordinator.
type stage struct {
	*sim.World
	t           *testing.T
	coordinator raft.GroupID
	events      uuid.UUID
}

func newStage(t *testing.T, options group.Options) *stage { return newStageOf(t, 3, options) }

func newStageOf(t *testing.T, nodes int, options group.Options) *stage {
	t.Parallel()
	s := &stage{World: sim.NewWorld(1, sim.Config{Nodes: nodes}), t: t}
	options.Session = session
	s.SetGroupOptions(options)
	s.StartAll()
	s.events, s.coordinator = s.createTopic("events", 4), s.CreateCoordinator(name)
	return s
}

func (s *stage) want(what string, got, want any) {
	s.t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		s.t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func (s *stage) wantCode(what string, got int16, want error) {
	s.t.Helper()
	s.want(what, kerr.ErrorForCode(got), want)
}

func (s *stage) control(request controller.Request) {
	done := false
	s.AwaitLeader(engine.DirectoryGroup).Do(func(e *engine.Engine) {
		e.Ask(request, time.Second, func(_ json.RawMessage, err error) { done = err == nil })
	})
	s.Await("the controller", time.Second, func() bool { return done })
}

func (s *stage) createTopic(name string, partitions int) uuid.UUID {
	topic := s.NewTopic(name, partitions, 1)
	s.control(controller.Request{Create: []controller.NewTopic{topic}})
	return topic.ID
}

func (s *stage) leader() *sim.Node { return s.AwaitLeader(s.coordinator) }

func (s *stage) entries() raft.Index { return s.leader().Replica(s.coordinator).Raft().Log().Last }

// failOver kills the coordinator's leader, and starts it again once another leads.
func (s *stage) failOver() {
	s.leader().Kill()
	s.leader()
	s.StartAll()
}

// A pending is an answer that may be yet to come.
type pending[R any] struct {
	stage  *stage
	answer *R
}

func send[Q, R any](s *stage, api func(*group.Node, Q, func(R)), request Q) *pending[R] {
	p := &pending[R]{stage: s}
	s.leader().WithGroup(name, func(n *group.Node) { api(n, request, func(r R) { p.answer = &r }) })
	return p
}

func (p *pending[R]) get() R {
	p.stage.Await("an answer", time.Minute, func() bool { return p.answer != nil })
	return *p.answer
}

func (s *stage) describe() kmsg.DescribeGroupsResponseGroup {
	return send(s, (*group.Node).Describe, name).get()
}

func (s *stage) wantState(state string, members int) {
	s.t.Helper()
	d := s.describe()
	s.want("the state and members", []any{d.State, len(d.Members)}, []any{state, members})
}

func commitRequest(member string, epoch int32, topic string, partition int32, offset int64) *kmsg.OffsetCommitRequest {
	return &kmsg.OffsetCommitRequest{Version: 9, Group: name, MemberID: member, Generation: epoch, Topics: []kmsg.OffsetCommitRequestTopic{
		{Topic: topic, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Partition: partition, Offset: offset}}},
	}}
}

func (s *stage) wantCommit(request *kmsg.OffsetCommitRequest, want error) {
	s.t.Helper()
	s.wantCode("OffsetCommit", send(s, (*group.Node).Commit, request).get().Topics[0].Partitions[0].ErrorCode, want)
}

func (s *stage) wantOffsets(want ...string) {
	s.t.Helper()
	answer := send(s, (*group.Node).Fetch, kmsg.OffsetFetchRequestGroup{Group: name, MemberEpoch: -1}).get()
	s.wantCode("OffsetFetch", answer.ErrorCode, nil)
	var got []string
	for _, t := range answer.Topics {
		for _, p := range t.Partitions {
			got = append(got, fmt.Sprintf("%s/%d=%d", t.Topic, p.Partition, p.Offset))
		}
	}
	s.want("the offsets", got, want)
}
