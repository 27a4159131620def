//go:build unix

package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"time"

	"github.com/quorlog/quorlog/internal/cli/localcluster"
	"github.com/quorlog/quorlog/internal/pause"
)

// A nemesis harms a cluster, and heals it.
type nemesis struct {
	cluster *localcluster.Cluster
	random  *rand.Rand
	note    func(format string, args ...any)

	down, paused []int
	cut          []localcluster.Link
}

// A fault is one kind of harm.
type fault struct {
	name   string
	weight int
	// mild is set if, alone, it leaves a majority that can talk.
	mild bool
	// apply gets every node, in the order in which to choose victims.
	apply func(n *nemesis, ctx context.Context, nodes []int) error
}

func majority(nodes []int) []int { return nodes[:len(nodes)/2+1] }
func minority(nodes []int) []int { return nodes[:len(nodes)/2] }

var faults = []fault{
	{"kill one", 3, true, func(n *nemesis, _ context.Context, nodes []int) error { return n.kill(nodes[:1]) }},
	{"kill a majority", 2, false, func(n *nemesis, _ context.Context, nodes []int) error { return n.kill(majority(nodes)) }},
	{"kill all", 2, false, func(n *nemesis, _ context.Context, nodes []int) error { return n.kill(nodes) }},
	{"stop one", 2, true, func(n *nemesis, ctx context.Context, nodes []int) error { return n.stop(ctx, nodes[:1]) }},
	{"stop all", 1, false, (*nemesis).stop},
	{"pause one", 3, true, func(n *nemesis, _ context.Context, nodes []int) error { return n.pause(nodes[:1]) }},
	{"pause a majority", 1, false, func(n *nemesis, _ context.Context, nodes []int) error { return n.pause(majority(nodes)) }},
	{"isolate a minority", 4, true, func(n *nemesis, _ context.Context, nodes []int) error {
		few := minority(nodes)[:1+n.random.IntN(len(nodes)/2)]
		return n.sever(bothWays(few, nodes[len(few):]))
	}},
	{"cut one link", 2, true, func(n *nemesis, _ context.Context, nodes []int) error {
		return n.sever(bothWays(nodes[:1], nodes[1:2]))
	}},
	{"cut one link one way", 1, true, func(n *nemesis, _ context.Context, nodes []int) error {
		return n.sever(oneWay(nodes[:1], nodes[1:2]))
	}},
	{"mute one", 2, true, func(n *nemesis, _ context.Context, nodes []int) error { return n.sever(oneWay(nodes[:1], nodes[1:])) }},
	{"deafen one", 2, true, func(n *nemesis, _ context.Context, nodes []int) error { return n.sever(oneWay(nodes[1:], nodes[:1])) }},
}

// wipe is not among the faults that can come at any time: a second lost disk,
// before the first is made good, is more than a cluster promises to survive.
var wipe = fault{name: "empty a disk", mild: true, apply: func(n *nemesis, _ context.Context, nodes []int) error {
	if err := n.kill(nodes[:1]); err != nil {
		return err
	}
	n.note("empty the directory of node %d", nodes[0])
	return os.RemoveAll(n.cluster.DataDir(nodes[0]))
}}

func (n *nemesis) chooseFault() fault {
	var tickets []fault
	for _, f := range faults {
		tickets = append(tickets, slices.Repeat([]fault{f}, f.weight)...)
	}
	return tickets[n.random.IntN(len(tickets))]
}

// chooseVictims orders the nodes. Leadership gathers on the nodes that were
// spared, so half of the time a leader comes first.
func (n *nemesis) chooseVictims(leaders []int) []int {
	nodes := n.cluster.IDs()
	n.random.Shuffle(len(nodes), func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] })
	if n.random.IntN(2) == 0 {
		i := slices.Index(nodes, leaders[n.random.IntN(len(leaders))])
		nodes[0], nodes[i] = nodes[i], nodes[0]
	}
	return nodes
}

// wait lets a random time pass.
func (n *nemesis) wait(ctx context.Context, most time.Duration) error {
	return pause.For(ctx, time.Duration(n.random.Int64N(int64(most))))
}

func without(nodes, others []int) []int {
	return slices.DeleteFunc(slices.Clone(nodes), func(id int) bool { return slices.Contains(others, id) })
}

func (n *nemesis) kill(nodes []int) error {
	nodes = without(nodes, n.down)
	n.note("SIGKILL %v", nodes)
	n.down, n.paused = append(n.down, nodes...), without(n.paused, nodes)
	return n.cluster.Kill(nodes...)
}

func (n *nemesis) stop(ctx context.Context, nodes []int) error {
	nodes = without(without(nodes, n.down), n.paused)
	n.note("SIGTERM %v", nodes)
	n.down = append(n.down, nodes...)
	return within(ctx, "stopping", func(ctx context.Context) error { return n.cluster.Stop(ctx, nodes...) })
}

func (n *nemesis) pause(nodes []int) error {
	nodes = without(without(nodes, n.down), n.paused)
	n.note("SIGSTOP %v", nodes)
	n.paused = append(n.paused, nodes...)
	return n.cluster.Pause(nodes...)
}

func (n *nemesis) start(ctx context.Context, nodes []int) error {
	n.note("start %v", nodes)
	n.down = without(n.down, nodes)
	return within(ctx, "starting", func(ctx context.Context) error { return n.cluster.Start(ctx, nodes...) })
}

func oneWay(senders, receivers []int) (links []localcluster.Link) {
	for _, from := range senders {
		for _, to := range receivers {
			links = append(links, localcluster.Link{From: from, To: to})
		}
	}
	return links
}

func bothWays(these, those []int) []localcluster.Link {
	return append(oneWay(these, those), oneWay(those, these)...)
}

func (n *nemesis) sever(links []localcluster.Link) error {
	state, verb := localcluster.Silent, "silence"
	if n.random.IntN(2) == 0 {
		state, verb = localcluster.Resetting, "reset"
	}
	for _, link := range links {
		verb += fmt.Sprintf(" %d>%d", link.From, link.To)
	}
	n.note("%s", verb)
	n.cut = append(n.cut, links...)
	n.cluster.SetLinks(state, links...)
	return nil
}

// interruptRecovery starts the nodes that are down, and kills them soon after.
func (n *nemesis) interruptRecovery(ctx context.Context) error {
	if err := n.cluster.Launch(n.down...); err != nil {
		return err
	}
	if err := n.wait(ctx, 300*time.Millisecond); err != nil || len(n.down) == 0 {
		return err
	}
	n.note("SIGKILL %v again, just after a start", n.down)
	return n.cluster.Kill(n.down...)
}

func (n *nemesis) heal(ctx context.Context) error {
	n.note("heal")
	n.cluster.SetLinks(localcluster.Open, n.cut...)
	err := n.cluster.Resume(n.paused...)
	if n.cut, n.paused = nil, nil; err != nil || len(n.down) == 0 {
		return err
	}
	return n.start(ctx, n.down)
}
