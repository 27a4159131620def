package group

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/google/uuid"
)

func topicsOf(sizes []int, subscribers func(topic int) []int) (topics []*subscription) {
	for i, size := range sizes {
		topics = append(topics, &subscription{topic: uuid.UUID{byte(i + 1)}, members: subscribers(i), owners: make([]int, size)})
	}
	return topics
}

func firstMembers(count int) func(int) []int {
	return func(int) (members []int) {
		for member := range count {
			members = append(members, member)
		}
		return members
	}
}

func randomSizes(random *rand.Rand) []int {
	sizes := make([]int, 1+random.IntN(5))
	for i := range sizes {
		sizes[i] = 1 + random.IntN(20)
	}
	return sizes
}

func TestUniformMovesOnlyWhatItMust(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		sizes, stay := randomSizes(random), 1+random.IntN(8)
		before := assign(assignUniformly, topicsOf(sizes, firstMembers(stay)), make([][]partition, stay))
		grown := stay + 1 + random.IntN(4)
		after := assign(assignUniformly, topicsOf(sizes, firstMembers(grown)), append(slices.Clone(before), make([][]partition, grown-stay)...))
		shrunk := assign(assignUniformly, topicsOf(sizes, firstMembers(stay)), after[:stay])
		for member := range stay {
			for _, p := range after[member] {
				if !contains(before[member], p) || !contains(shrunk[member], p) {
					t.Fatalf("seed %d: member %d had %v, then %v, then %v", seed, member, before[member], after[member], shrunk[member])
				}
			}
		}
		for _, targets := range [][][]partition{before, after, shrunk} {
			byLength := func(a, b []partition) int { return len(a) - len(b) }
			if len(slices.MaxFunc(targets, byLength))-len(slices.MinFunc(targets, byLength)) > 1 {
				t.Fatalf("seed %d: uneven targets %v", seed, targets)
			}
		}
	}
}

func TestUniformBalancesUnlikeSubscriptions(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 1))
		sizes, targets := randomSizes(random), make([][]partition, 2+random.IntN(8))
		for range 3 {
			topics := topicsOf(sizes, func(int) []int {
				return slices.Sorted(slices.Values(random.Perm(len(targets))[:1+random.IntN(len(targets))]))
			})
			targets = assign(assignUniformly, topics, targets)
			for _, s := range topics {
				for _, owner := range s.owners {
					lighter := func(other int) bool { return len(targets[other])+1 < len(targets[owner]) }
					if !slices.Contains(s.members, owner) || slices.ContainsFunc(s.members, lighter) {
						t.Fatalf("seed %d: member %d should not own %v, of %v", seed, owner, s, targets)
					}
				}
			}
			if again := assign(assignUniformly, topics, targets); !reflect.DeepEqual(again, targets) {
				t.Fatalf("seed %d: with no change, %v became %v", seed, targets, again)
			}
		}
	}
}

func TestRangeCutsEqualTopicsAlike(t *testing.T) {
	topics := topicsOf([]int{7, 7, 2}, firstMembers(3))
	assign(assignRanges, topics, make([][]partition, 3))
	for i, want := range [][]int{{0, 0, 0, 1, 1, 2, 2}, {0, 0, 0, 1, 1, 2, 2}, {0, 1}} {
		if !slices.Equal(topics[i].owners, want) {
			t.Errorf("topic %d has the owners %v, want %v", i, topics[i].owners, want)
		}
	}
}
