package sim

import (
	"maps"
	"math"
	"slices"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/coordinator/group"
)

// A groupPartition with no topic stands for the first partition of the run's first topic.
type groupPartition struct {
	topic uuid.UUID
	index int32
}

var firstPartition groupPartition

const firstTopic = "topic1"

// A ledger is a group's commits. Each one's offset is its place in the list, so a read shows which it saw.
type ledger struct {
	commits []*offsetCommit
	// floors has, for each partition, the latest commit that is known to have taken effect.
	floors     map[groupPartition]int
	partitions []groupPartition
}

type offsetCommit struct {
	partition groupPartition
	// overtakenBy is the first commit that began after this one was known to have taken effect.
	overtakenBy   int
	refused, seen bool
}

func (l *ledger) begun() bool { return len(l.partitions) > 0 }

func (l *ledger) tookEffect(number int) {
	c := l.commits[number]
	if l.floors == nil {
		l.floors = map[groupPartition]int{}
	}
	if !slices.Contains(l.partitions, c.partition) {
		l.partitions = append(l.partitions, c.partition)
	}
	c.seen, c.overtakenBy, l.floors[c.partition] = true, min(c.overtakenBy, len(l.commits)), max(l.floors[c.partition], number)
}

// commit is an administrator's if there is no member.
func (g *consumerGroup) commit(n *Node, m *groupMember, p groupPartition, acknowledged func()) {
	r, number := g.run, len(g.commits)
	request := &kmsg.OffsetCommitRequest{Version: 10, Group: g.id, Generation: -1}
	if m != nil {
		request.Generation, request.MemberID, request.InstanceID = m.epoch, m.id, m.instanceID()
	}
	superseded := m != nil && m.superseded
	if g.classic {
		p = firstPartition
	}
	g.commits = append(g.commits, &offsetCommit{partition: p, overtakenBy: math.MaxInt})
	request.Topics = []kmsg.OffsetCommitRequestTopic{{Topic: firstTopic, TopicID: p.topic, Partitions: []kmsg.OffsetCommitRequestTopicPartition{
		{Partition: p.index, Offset: int64(number)},
	}}}
	n.WithGroup(g.id, func(node *group.Node) {
		if topic := n.Controller().Topic(firstTopic, uuid.Nil); topic != nil && p == firstPartition {
			g.first, g.commits[number].partition.topic = topic, topic.ID
		} else if p == firstPartition {
			return
		}
		node.Commit(request, func(response *kmsg.OffsetCommitResponse) {
			switch c, code := g.commits[number], response.Topics[0].Partitions[0].ErrorCode; {
			case code == 0 && superseded:
				r.violate("a partition has one owner", "group %s: %s commits in epoch %d, after its partition has gone to another", g.id, request.MemberID, request.Generation)
			case code == 0:
				r.Reached["offset committed"]++
				g.tookEffect(number)
				acknowledged()
			case code == kerr.CoordinatorNotAvailable.Code:
				r.Reached["offset commit's outcome unknown"]++
			case c.seen:
				r.violate("not committed never appears", "group %s: commit %d was read, and then got %v", g.id, number, kerr.ErrorForCode(code))
			default:
				c.refused = true
			}
		})
	})
}

// fetch reads every partition that has had a commit.
func (g *consumerGroup) fetch(n *Node, done func()) {
	r, floors := g.run, maps.Clone(g.floors)
	request := kmsg.OffsetFetchRequestGroup{Group: g.id, MemberEpoch: -1}
	for _, p := range g.partitions {
		request.Topics = append(request.Topics, kmsg.OffsetFetchRequestGroupTopic{TopicID: p.topic, Partitions: []int32{p.index}})
	}
	n.WithGroup(g.id, func(node *group.Node) {
		node.Fetch(request, func(response kmsg.OffsetFetchResponseGroup) {
			for i, t := range response.Topics {
				p, got := g.partitions[i], t.Partitions[0]
				switch {
				case got.ErrorCode == kerr.UnknownTopicID.Code && i > 0: // a scratch topic
					continue
				case got.Offset < 0 || g.commits[got.Offset].overtakenBy <= floors[p] || g.commits[got.Offset].partition != p:
					r.violate("an acknowledged commit is never lost", "group %s: %v is at commit %d, after %d", g.id, p, got.Offset, floors[p])
				case g.commits[got.Offset].refused:
					r.violate("not committed never appears", "group %s: commit %d was refused", g.id, got.Offset)
				}
				g.tookEffect(int(got.Offset))
			}
			if response.ErrorCode == 0 {
				r.Reached["offsets read"]++
				done()
			}
		})
	})
}
