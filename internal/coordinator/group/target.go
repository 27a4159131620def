package group

import (
	"cmp"
	"hash/fnv"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/quorlog/quorlog/internal/controller"
	"github.com/quorlog/quorlog/internal/wire"
)

// unsettle notes that a consumer group needs new targets, once its members stop changing.
func (g *live) unsettle() {
	if h := g.header; h.epoch == h.assignedEpoch {
		h.epoch++
		g.setHeader(h)
	}
	g.arrive(g.now())
	g.wake(g.ends())
}

// retarget deals the partitions anew, if the members or their topics have changed.
func (g *live) retarget() {
	h, index := g.header, g.coordinator.node.directoryIndex()
	switch {
	case len(g.members) == 0:
		g.becomeEmpty()
		return
	case g.now() < g.ends():
		g.wake(g.ends())
		return
	case h.epoch == h.assignedEpoch && g.checked == index:
		return
	}
	// A static member goes by its instance id, so that a restart does not move its range.
	members := slices.SortedFunc(slices.Values(g.members), func(a, b *member) int {
		return cmp.Or(strings.Compare(a.instance, b.instance), strings.Compare(a.id, b.id))
	})
	topics := subscriptions(members, g.coordinator.node.topics)
	g.checked, h.topics = index, hashTopics(topics)
	if h.epoch == h.assignedEpoch {
		if h.topics == g.topics {
			return
		}
		h.epoch++
	}
	h.assignedEpoch, h.protocol, g.briskUntil = h.epoch, chooseAssignor(members), g.now()+briskFor
	g.setHeader(h)
	previous := make([][]partition, len(members))
	for i, m := range members {
		previous[i] = m.target
	}
	for i, target := range assign(assignors[h.protocol], topics, previous) {
		s := members[i].standing
		s.target = target
		g.setStanding(members[i], s)
	}
}

// subscriptions returns the topics that members want and that exist, in order of id.
func subscriptions(members []*member, known *controller.Controller) []*subscription {
	byID, found := map[uuid.UUID]*subscription{}, map[search][]*controller.Topic{{}: nil}
	want := func(topic *controller.Topic, member int) {
		s := byID[topic.ID]
		if s == nil {
			s = &subscription{topic: topic.ID, owners: make([]int, len(topic.Groups))}
			byID[topic.ID] = s
		}
		if n := len(s.members); n == 0 || s.members[n-1] != member {
			s.members = append(s.members, member)
		}
	}
	for i, m := range members {
		for _, name := range m.topics {
			if topic := known.Topic(name, uuid.Nil); topic != nil {
				want(topic, i)
			}
		}
		if _, done := found[m.search()]; !done {
			found[m.search()] = m.search().find(known)
		}
		for _, topic := range found[m.search()] {
			want(topic, i)
		}
	}
	return slices.SortedFunc(maps.Values(byID), func(a, b *subscription) int { return slices.Compare(a.topic[:], b.topic[:]) })
}

func hashTopics(topics []*subscription) uint64 {
	hash := fnv.New64a()
	for _, s := range topics {
		// An ACL can change who a topic is for, and nothing else.
		hash.Write(wire.AppendList(wire.AppendInt(s.topic[:], len(s.owners)), s.members, wire.AppendInt))
	}
	return hash.Sum64()
}

// chooseAssignor returns the one that most members name.
func chooseAssignor(members []*member) string {
	votes := map[string]int{}
	for _, m := range members {
		votes[m.assignor]++
	}
	if votes["range"] > votes["uniform"] {
		return "range"
	}
	return "uniform"
}

// byTopic yields sorted partitions a topic at a time.
func byTopic(sorted []partition) iter.Seq2[uuid.UUID, []int32] {
	return func(yield func(uuid.UUID, []int32) bool) {
		var indexes []int32
		for i, p := range sorted {
			if indexes = append(indexes, p.index); i+1 == len(sorted) || sorted[i+1].topic != p.topic {
				if !yield(p.topic, indexes) {
					return
				}
				indexes = nil
			}
		}
	}
}
