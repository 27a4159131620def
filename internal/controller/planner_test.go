package controller

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/quorlog/quorlog/internal/raft"
)

const plenty = 1 << 50

// evenLayout places groups of three replicas on the first of some nodes.
func evenLayout(nodes, filled, racks, groups int) layout {
	l := layout{steady: true}
	for i := range nodes {
		l.nodes = append(l.nodes, plannedNode{id: raft.NodeID(i + 1), rack: fmt.Sprint(i % racks), room: plenty})
	}
	p := &placer{sites: newSites(l.nodes[:filled]), heirs: map[[2]raft.NodeID]int{}}
	for i, voters := range p.place(groups, 3) {
		l.groups = append(l.groups, plannedGroup{id: raft.GroupID(i), voters: voters, led: true, bytes: 1 << 20})
	}
	return l
}

// converge carries out each round's steps until there are none, and counts the replicas copied.
func converge(t *testing.T, l layout) (copies int) {
	t.Helper()
	seen := map[string]bool{}
	for {
		steps := plan(l).steps
		if len(steps) == 0 {
			return copies
		}
		incoming := map[raft.NodeID]int{}
		for _, step := range steps {
			g := step.group
			if len(step.voters) < len(g.voters) || len(slices.Compact(slices.Sorted(slices.Values(step.voters)))) != len(step.voters) {
				t.Fatalf("%+v is given %v", g, step.voters)
			}
			for _, node := range step.voters {
				if slices.Contains(g.voters, node) {
					continue
				}
				if copies, incoming[node] = copies+1, incoming[node]+1; l.nodes[node-1].condition != usable || incoming[node] > maxMovesPerNode {
					t.Fatalf("%+v takes its replica number %d", l.nodes[node-1], incoming[node])
				}
			}
			g.voters = step.voters
		}
		state := fmt.Sprint(l.groups)
		if seen[state] {
			t.Fatal("the plans go round in a circle")
		}
		seen[state] = true
	}
}

func gaps(l layout) (replicas, leads int) {
	p := newPlanner(l)
	var led []int
	for _, n := range p.byLoad {
		led = append(led, n.leads)
	}
	return p.byLoad[len(p.byLoad)-1].replicas - p.byLoad[0].replicas, slices.Max(led) - slices.Min(led)
}

func randomLayout(r *rand.Rand) layout {
	l := evenLayout(3+r.IntN(10), 3, 1+r.IntN(4), 0)
	for i := range l.nodes {
		l.nodes[i].condition = []condition{usable, usable, usable, usable, draining, lost}[r.IntN(6)]
	}
	crowded := 3 + r.IntN(len(l.nodes)-2)
	for i := range r.IntN(150) {
		g := plannedGroup{id: raft.GroupID(i), led: r.IntN(20) > 0, pinned: r.IntN(10) == 0, grows: r.IntN(2) == 0, bytes: r.Int64N(1 << 28)}
		for _, node := range r.Perm(crowded)[:1+r.IntN(min(crowded, 5))] {
			g.voters = append(g.voters, raft.NodeID(node+1))
		}
		l.groups = append(l.groups, g)
	}
	return l
}

func TestAnyLayoutConvergesToOneThatIsRepairedAndSpread(t *testing.T) {
	for seed := range uint64(300) {
		l := randomLayout(rand.New(rand.NewPCG(seed, 0)))
		before := slices.Clone(l.groups)
		converge(t, l)
		p, racks := newPlanner(l), map[int]bool{}
		for _, n := range p.byLoad {
			racks[n.rack] = true
		}
		for i, g := range l.groups {
			was, in := before[i], map[int]bool{}
			for _, node := range g.voters {
				in[p.byID[node].rack] = true
			}
			spare := slices.ContainsFunc(p.byLoad, func(n *site) bool { return !slices.Contains(g.voters, n.id) })
			switch stranded := slices.ContainsFunc(g.voters, p.isLeaving); {
			case !g.led:
				if !slices.Equal(slices.Sorted(slices.Values(g.voters)), slices.Sorted(slices.Values(was.voters))) {
					t.Fatalf("seed %d: %+v was moved with no leader", seed, g)
				}
			case stranded && spare:
				t.Fatalf("seed %d: %+v is not repaired", seed, g)
			case g.pinned && !slices.ContainsFunc(was.voters, p.isLeaving) && !slices.Equal(g.voters, was.voters):
				t.Fatalf("seed %d: %+v was pinned to %v", seed, g, was.voters)
			case g.pinned || stranded:
			case len(g.voters) != len(was.voters) && (!g.grows || len(g.voters) != 3), g.grows && len(p.byLoad) >= 3 && len(g.voters) < 3:
				t.Fatalf("seed %d: %+v had %v", seed, g, was.voters)
			case len(in) < min(len(racks), len(g.voters)):
				t.Fatalf("seed %d: %+v is in %d of %d racks", seed, g, len(in), len(racks))
			}
		}
	}
}

func TestNewNodesAreFilledWithFewMoves(t *testing.T) {
	for _, c := range []struct{ nodes, filled, racks, groups int }{{4, 3, 1, 8}, {8, 3, 1, 64}, {9, 3, 3, 300}, {12, 9, 3, 1000}, {21, 20, 1, 700}} {
		l := evenLayout(c.nodes, c.filled, c.racks, c.groups)
		share := (3*c.groups + c.nodes - 1) / c.nodes
		copies := converge(t, l)
		if replicas, leads := gaps(l); replicas > 1+share/toleranceFraction || leads > 2 || copies > share*(c.nodes-c.filled) {
			t.Errorf("%+v: after %d copies, replicas differ by %d and leaders by %d", c, copies, replicas, leads)
		}
	}
}

func TestFreshPlacementNeedsNoMoves(t *testing.T) {
	for nodes := 3; nodes <= 12; nodes++ {
		for _, racks := range []int{1, 3} {
			for groups := 1; groups < 50 && nodes%racks == 0; groups++ {
				if copies := converge(t, evenLayout(nodes, nodes, racks, groups)); copies > 0 {
					t.Errorf("%d groups on %d nodes in %d racks need %d copies", groups, nodes, racks, copies)
				}
			}
		}
	}
}

func TestNothingIsBalancedWhileANodeIsAwayOrNew(t *testing.T) {
	for _, unsettle := range []func(*layout){
		func(l *layout) { l.steady = false },
		func(l *layout) { l.nodes[0].condition = unsure },
		func(l *layout) { l.nodes[0].condition = fenced },
	} {
		l := evenLayout(5, 3, 1, 20)
		if unsettle(&l); converge(t, l) > 0 {
			t.Errorf("replicas were moved among %+v", l.nodes)
		}
	}
}

func TestCopiesUnderWayCountAgainstANodesRoom(t *testing.T) {
	l := evenLayout(4, 3, 1, 10)
	l.nodes[0].condition, l.nodes[3].room = lost, 4<<20
	first := plan(l)
	steps := first.steps
	if len(steps) != 3 || !first.unfinished || first.cramped[1] != 7 {
		t.Fatalf("%d replicas of 1 MiB go to a node with room for 4, less its headroom", len(steps))
	}
	for _, step := range steps {
		g := step.group
		g.from, g.voters, g.unsettled = g.voters, step.voters, true
	}
	if steps = plan(l).steps; len(steps) > 0 {
		t.Fatalf("the next round adds %v", steps)
	}
}

func TestRepairDoesNotWaitForAMoveThatBalances(t *testing.T) {
	l := evenLayout(4, 3, 1, 2)
	l.groups[0] = plannedGroup{voters: []raft.NodeID{4}, from: []raft.NodeID{2}, unsettled: true, led: true, bytes: 1 << 40}
	l.nodes[0].condition = lost
	if steps := plan(l).steps; len(steps) != 1 || slices.Contains(steps[0].voters, 1) {
		t.Fatalf("the steps are %v", steps)
	}
}

func BenchmarkPlan100NodesAnd100000Partitions(b *testing.B) {
	for _, c := range []struct {
		name                string
		filled, racks, lost int
	}{{"level", 100, 1, 0}, {"uneven racks", 100, 3, 0}, {"one lost", 100, 3, 1}, {"a third lost", 100, 3, 33}, {"half new", 50, 3, 0}} {
		b.Run(c.name, func(b *testing.B) {
			l := evenLayout(100, c.filled, c.racks, 100_000)
			for i := range c.lost {
				l.nodes[3*i].condition = lost
			}
			for b.Loop() {
				plan(l)
			}
		})
	}
}
