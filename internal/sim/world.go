package sim

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/quorlog/quorlog/internal/coordinator/txn"
	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/partition"
	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/store"
)

// startUnixMilli is the wall time at which every world begins.
const startUnixMilli = 1_700_000_000_000

// Config describes a cluster.
type Config struct {
	// Nodes is how many there are, and Founders how many of them are in the
	// list of peers. Zero means all.
	Nodes, Founders int
	Limits          engine.Limits
	Partitions      partition.Limits
	// Store gives the stores' sizes.
	Store       store.Options
	EagerCommit bool
	// ReplaceAfter, if set, lets the controller fence, repair and balance.
	ReplaceAfter time.Duration
	// Racks is how many racks the nodes are dealt into.
	Racks        int
	Transactions txn.Options
}

// A World is a cluster and all that surrounds it.
type World struct {
	// waived are the invariants that a script breaks on purpose.
	waived []string

	config Config
	rand   *rand.Rand
	now    time.Duration
	events eventQueue
	// Steps counts the events so far.
	Steps int

	nodes        []*Node
	network      network
	groups       map[raft.GroupID]*history
	trace        trace
	workload     *Workload
	largestWrite int
	// wallsErred is set once any wall clock has been wrong.
	wallsErred bool
	// slowUntil is when every node will have stopped allowing for the long turns so far.
	slowUntil time.Duration
	// These let a fault strike at the worst moment. They must not change anything at once.
	onElection func(winner *Node, group raft.GroupID)
	onPromise  func(n *Node, afterTruncation bool)

	// Reached counts how often each rare path was taken.
	Reached map[string]int
	// Warnings are the nodes' log lines at warning level and above.
	Warnings []string
}

// NewWorld returns a cluster whose nodes have not been started.
func NewWorld(seed uint64, config Config) *World {
	w := &World{
		config:  config,
		rand:    rand.New(rand.NewPCG(seed, 0x71756f726c6f67)),
		groups:  map[raft.GroupID]*history{},
		Reached: map[string]int{},
	}
	for id := range raft.NodeID(config.Nodes) {
		w.nodes = append(w.nodes, newNode(w, id+1))
	}
	w.network.init(config.Nodes)
	return w
}

// Node returns a node by its id, from 1.
func (w *World) Node(id raft.NodeID) *Node { return w.nodes[id-1] }

// Nodes returns every node.
func (w *World) Nodes() []*Node { return w.nodes }

// Now returns the true time.
func (w *World) Now() time.Duration { return w.now }

// UnixMilli returns the true wall time.
func (w *World) UnixMilli() int64 { return startUnixMilli + w.now.Milliseconds() }

// After calls f later, outside any node.
func (w *World) After(delay time.Duration, f func()) { w.events.push(w.now+delay, f) }

// RunFor lets time pass.
func (w *World) RunFor(d time.Duration) { w.runUntil(w.now+d, func() bool { return false }) }

// Await lets time pass until holds does. It is a violation if that takes longer than limit.
func (w *World) Await(what string, limit time.Duration, holds func() bool) {
	if !w.runUntil(w.now+limit, holds) {
		w.violate("progress", "after %v, still waiting for %s", limit, what)
	}
}

func (w *World) runUntil(deadline time.Duration, holds func() bool) bool {
	for !holds() {
		if len(w.events.heap) == 0 || w.events.heap[0].at > deadline {
			w.now = deadline
			return false
		}
		next := w.events.pop()
		w.now = next.at
		w.Steps++
		next.call()
	}
	return true
}

func (w *World) chance(probability float64) bool {
	return probability > 0 && w.rand.Float64() < probability
}

// between draws a duration with each order of magnitude about as likely as another.
func (w *World) between(least, most time.Duration) time.Duration {
	doublings := 0
	for least<<(doublings+1) <= most {
		doublings++
	}
	low := least << w.rand.IntN(doublings+1)
	return low + time.Duration(w.rand.Int64N(int64(min(low, most-low))+1))
}

func pick[T any](w *World, choices ...T) T { return choices[w.rand.IntN(len(choices))] }

// A Violation is a broken invariant.
type Violation struct {
	Invariant, Detail string
	// Trace is the last steps, and the state of each replica.
	Trace string
}

func (v *Violation) Error() string {
	return fmt.Sprintf("%sinvariant %q is broken: %s", v.Trace, v.Invariant, v.Detail)
}

func (w *World) violate(invariant, format string, args ...any) {
	if slices.Contains(w.waived, invariant) {
		return
	}
	panic(&Violation{Invariant: invariant, Detail: fmt.Sprintf(format, args...), Trace: w.describe()})
}
