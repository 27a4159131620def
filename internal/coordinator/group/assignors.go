package group

import (
	"cmp"
	"container/heap"
	"slices"

	"github.com/google/uuid"
)

// A subscription is a topic and the members that want it. Members go by number.
type subscription struct {
	topic uuid.UUID
	// members are in order, and there is at least one.
	members []int
	// owners has each partition's member, or nobody.
	owners []int
}

const nobody = -1

// An assignor gives every partition an owner. It starts with the former owners that still subscribe.
type assignor func(topics []*subscription, members int)

var assignors = map[string]assignor{"uniform": assignUniformly, "range": assignRanges}

// assign returns each member's target, given its last. The topics are in order of id.
func assign(deal assignor, topics []*subscription, previous [][]partition) [][]partition {
	byID := make(map[uuid.UUID]*subscription, len(topics))
	for _, s := range topics {
		byID[s.topic] = s
		for i := range s.owners {
			s.owners[i] = nobody
		}
	}
	for member, target := range previous {
		for _, p := range target {
			if s := byID[p.topic]; s != nil && int(p.index) < len(s.owners) {
				if _, subscribes := slices.BinarySearch(s.members, member); subscribes {
					s.owners[p.index] = member
				}
			}
		}
	}
	deal(topics, len(previous))
	targets := make([][]partition, len(previous))
	for _, s := range topics {
		for index, owner := range s.owners {
			targets[owner] = append(targets[owner], partition{s.topic, int32(index)})
		}
	}
	return targets
}

// assignRanges cuts each topic into a run for each subscriber. Topics of one
// size and with the same subscribers are cut alike, which is what a join needs.
func assignRanges(topics []*subscription, _ int) {
	for _, s := range topics {
		rest := s.owners
		for i, member := range s.members {
			left := len(s.members) - i
			share := (len(rest) + left - 1) / left
			for j := range share {
				rest[j] = member
			}
			rest = rest[share:]
		}
	}
}

// maxPasses bounds the search for balance among unlike subscriptions.
const maxPasses = 32

// assignUniformly evens out the members' loads. If all subscribe alike it moves
// as few partitions as can be.
func assignUniformly(topics []*subscription, members int) {
	loads := make([]int, members)
	for _, s := range topics {
		for _, owner := range s.owners {
			if owner != nobody {
				loads[owner]++
			}
		}
	}
	if len(topics) > 0 && !slices.ContainsFunc(topics, func(s *subscription) bool { return !slices.Equal(s.members, topics[0].members) }) {
		shedExcess(topics, loads)
	}
	// A topic that few can take goes first, while they have room.
	topics = slices.SortedStableFunc(slices.Values(topics), func(a, b *subscription) int { return len(a.members) - len(b.members) })
	move(topics, loads, func(owner, _ int) bool { return owner == nobody })
	for range maxPasses {
		if !move(topics, loads, func(owner, lightest int) bool { return loads[owner] > loads[lightest]+1 }) {
			break
		}
	}
}

// shedExcess takes from each member what it has above its share. The larger shares go to those that have most.
func shedExcess(topics []*subscription, loads []int) {
	total, shares := 0, make([]int, len(loads))
	for _, s := range topics {
		total += len(s.owners)
	}
	members := slices.SortedStableFunc(slices.Values(topics[0].members), func(a, b int) int { return loads[b] - loads[a] })
	for rank, member := range members {
		shares[member] = (total + len(members) - 1 - rank) / len(members)
	}
	// Going round the topics leaves a member with some of each.
	for index, left := 0, slices.Clone(topics); len(left) > 0; index++ {
		left = slices.DeleteFunc(left, func(s *subscription) bool { return index >= len(s.owners) })
		for _, s := range left {
			if owner := s.owners[index]; owner != nobody && loads[owner] > shares[owner] {
				s.owners[index] = nobody
				loads[owner]--
			}
		}
	}
}

// move gives each partition that should move to its lightest subscriber, and reports whether any did.
func move(topics []*subscription, loads []int, should func(owner, lightest int) bool) (moved bool) {
	h := &byLoad{loads: loads}
	for _, s := range topics {
		h.members = append(h.members[:0], s.members...)
		heap.Init(h)
		for index, owner := range s.owners {
			if lightest := h.members[0]; should(owner, lightest) {
				if owner != nobody {
					loads[owner]--
				}
				s.owners[index], moved = lightest, true
				loads[lightest]++
				heap.Fix(h, 0)
			}
		}
	}
	return moved
}

// byLoad is a heap of members that neither grows nor shrinks.
type byLoad struct {
	heap.Interface
	members, loads []int
}

func (h *byLoad) Len() int      { return len(h.members) }
func (h *byLoad) Swap(i, j int) { h.members[i], h.members[j] = h.members[j], h.members[i] }

func (h *byLoad) Less(i, j int) bool {
	a, b := h.members[i], h.members[j]
	return cmp.Or(h.loads[a]-h.loads[b], a-b) < 0
}
