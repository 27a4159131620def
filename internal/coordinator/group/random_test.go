package group_test

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/coordinator/group"
)

func oneOf[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// A heckler sends requests of both protocols that are in no sensible order, with ids and epochs that it has overheard.
type heckler struct {
	*stage
	rand       *rand.Rand
	ids        []string
	epochs     []int32
	unanswered int
}

func heckle[Q, R any](h *heckler, api func(*group.Node, Q, func(R)), request Q, overhear func(R)) {
	h.unanswered++
	h.leader().WithGroup(name, func(n *group.Node) {
		api(n, request, func(answer R) {
			if h.unanswered--; overhear != nil {
				overhear(answer)
			}
		})
	})
}

func (h *heckler) overhear(id string, epoch int32) {
	if id != "" {
		h.ids, h.epochs = append(h.ids[max(len(h.ids)-3, 0):], id), append(h.epochs[max(len(h.epochs)-3, 0):], epoch)
	}
}

func (h *heckler) step() {
	r := h.rand
	known, odd := r.IntN(len(h.ids)), oneOf[int32](r, 0, 1, 3, 4, -1, -2, math.MaxInt32, math.MinInt32)
	id, epoch := oneOf(r, h.ids[known], h.ids[known], h.ids[known], ""), oneOf(r, h.epochs[known], h.epochs[known], odd)
	instance := oneOf(r, nil, nil, nil, new("one"), new("two"))
	switch r.IntN(7) {
	case 0, 1:
		join := oneOf(r, joinRequest(id), joinRequest(id, "other", "range"), owning(id, odd, 2))
		join.Version, join.InstanceID = oneOf[int16](r, 0, 5, 9), instance
		heckle(h, func(n *group.Node, r *kmsg.JoinGroupRequest, done func(joined)) { n.Join(group.Client{}, r, done) },
			join, func(j joined) { h.overhear(j.MemberID, j.Generation) })
	case 2:
		share := assignment(odd, r.Int32N(4))
		heckle(h, (*group.Node).Sync, &kmsg.SyncGroupRequest{
			Group: name, MemberID: id, InstanceID: instance, Generation: epoch,
			GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{{MemberID: oneOf(r, h.ids...), MemberAssignment: share.AppendTo(nil)}},
		}, nil)
	case 3:
		beat := h.consumer(oneOf(r, id, id, "a")).ConsumerGroupHeartbeatRequest
		beat.Version, beat.InstanceID, beat.MemberEpoch = oneOf[int16](r, 0, 1), instance, oneOf(r, epoch, epoch, 0, -1)
		beat.Topics = oneOf(r, nil, []kmsg.ConsumerGroupHeartbeatRequestTopic{}, []kmsg.ConsumerGroupHeartbeatRequestTopic{{TopicID: h.events, Partitions: []int32{odd}}})
		heckle(h, func(n *group.Node, r *kmsg.ConsumerGroupHeartbeatRequest, done func(beaten)) {
			n.ConsumerHeartbeat(group.Client{}, r, done)
		}, &beat, func(b beaten) {
			if b.MemberID != nil {
				h.overhear(*b.MemberID, b.MemberEpoch)
			}
		})
	case 4:
		heckle(h, (*group.Node).Heartbeat, &kmsg.HeartbeatRequest{Group: name, MemberID: id, InstanceID: instance, Generation: epoch}, nil)
		heckle(h, (*group.Node).Delete, name, nil)
	case 5:
		commit := commitRequest(id, epoch, "events", oneOf(r, 0, odd), oneOf[int64](r, -1, math.MinInt64, math.MaxInt64))
		commit.Version, commit.RetentionTimeMillis, commit.Topics[0].Partitions[0].LeaderEpoch = oneOf[int16](r, 2, 9), int64(odd)<<32, odd
		heckle(h, (*group.Node).Commit, commit, nil)
	case 6:
		heckle(h, (*group.Node).Leave, &kmsg.LeaveGroupRequest{Version: 3, Group: name, Members: []kmsg.LeaveGroupRequestMember{{MemberID: id, InstanceID: instance}}}, nil)
	}
	h.RunFor(oneOf(r, 0, 5*time.Millisecond, 5*time.Millisecond, 150*time.Millisecond, time.Second))
}

func TestSenselessRequestsAreEachAnsweredAndDoNoHarm(t *testing.T) {
	h := &heckler{stage: newStage(t, group.Options{}), rand: rand.New(rand.NewPCG(1, 2)), ids: []string{"a"}, epochs: []int32{0}}
	for range 30 {
		for range 100 {
			h.step()
			owners := map[int32]int{}
			for _, m := range send(h.stage, (*group.Node).DescribeConsumer, name).get().Members {
				for _, topic := range m.Assignment.TopicPartitions {
					for _, p := range topic.Partitions {
						owners[p]++
						h.want("a partition's owners", owners[p], 1)
					}
				}
			}
		}
		if h.rand.IntN(2) == 0 {
			h.transfer(h.coordinator, h.leader().ID%3+1)
		}
	}
	h.RunFor(5 * session)
	h.want("the members left, and the requests unanswered", []int{len(h.describe().Members), h.unanswered}, []int{0, 0})
}
