package sim

import (
	"fmt"
	"maps"
	"runtime/debug"
	"slices"
	"time"

	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/store"
)

// Options say which run to make.
type Options struct {
	Seed uint64
	// Steps is how long the faults go on.
	Steps int
	// Trace, if set, is given every line of the run.
	Trace func(string)
}

// A Result sums up a run.
type Result struct {
	Digest  uint64
	Steps   int
	Elapsed time.Duration
	Reached map[string]int
	// Violation is nil if the run passed.
	Violation *Violation
}

// A run drives a world with clients, an administrator and faults.
type run struct {
	*World
	faults []fault
	// pace is the longest pause of a busy client.
	pace      time.Duration
	minVoters int

	names            int
	live             []raft.GroupID
	unfinishedOrders int
	demoting         map[raft.GroupID]bool
	producers        []*producer
	producerIDs      int64

	restUntil time.Duration
	healing   bool
	keptDown  *Node
	finished  bool
}

// Run makes one run. Its seed chooses the cluster's size and limits, the kinds
// of fault and their rates. Then the faults heal, and every group must make progress.
func Run(options Options) (result Result) {
	r := newRun(options.Seed)
	r.trace.live = options.Trace
	defer func() {
		result = Result{Digest: r.Digest(), Steps: r.Steps, Elapsed: r.now, Reached: r.Reached}
		if cause := recover(); cause != nil {
			var known bool
			if result.Violation, known = cause.(*Violation); !known {
				result.Violation = &Violation{Invariant: "no panic", Detail: fmt.Sprintf("%v\n%s", cause, debug.Stack()), Trace: r.describe()}
			}
		}
	}()
	r.begin()
	r.runUntil(raft.Never, func() bool { return r.Steps >= options.Steps })
	r.heal()
	r.progressWithMajority()
	r.progressWithAll()
	return result
}

func newRun(seed uint64) *run {
	w := NewWorld(seed, Config{})
	nodes := pick(w, 1, 2, 3, 3, 3, 3, 4, 5, 5, 6, 7)
	w = NewWorld(w.rand.Uint64(), Config{
		Nodes:       nodes,
		Founders:    pick(w, nodes, nodes, min(nodes, 3), 1+w.rand.IntN(nodes)),
		EagerCommit: w.rand.IntN(2) == 0,
		Limits: engine.Limits{
			CacheBytes:             pick(w, 1<<10, 16<<10, 1<<20),
			BacklogBytes:           pick(w, 8<<10, 1<<20),
			WindowBytes:            pick(w, 2<<10, 16<<10, 1<<20),
			BatchBytes:             pick(w, 100, 1<<10, 16<<10),
			SnapshotAfterBytes:     pick(w, 2<<10, 16<<10, 1<<20),
			SnapshotBytesPerSecond: pick(w, 1<<20, 100<<20),
			WriteTimeout:           pick(w, 3*time.Second, 30*time.Second),
		},
		Store: store.Options{
			JournalBytes: pick(w, 16<<10, 64<<10, 256<<10),
			SegmentBytes: pick(w, 4<<10, 64<<10),
			BulkBytes:    pick(w, 512, 2<<10, 64<<10),
			MaxOpenFiles: pick(w, 4, 64),
		},
	})
	r := &run{World: w, pace: w.between(5*time.Millisecond, 500*time.Millisecond), minVoters: 1, demoting: map[raft.GroupID]bool{}}
	if nodes >= 3 && w.rand.IntN(2) == 0 {
		r.minVoters = 3
	}
	// A run with few kinds of fault reaches states that one with all would cut short.
	for share := pick(w, 0.2, 0.5, 1); len(r.faults) == 0; {
		r.faults = slices.DeleteFunc(slices.Clone(faults), func(fault) bool { return !w.chance(share) })
	}
	rate := func() float64 { return pick(w, 0, 0, 0.001, 0.02, 0.15) }
	w.network.weather = Weather{Loss: rate(), Duplication: rate(), Delay: rate(), Latency: w.between(50*time.Microsecond, 20*time.Millisecond)}
	for _, n := range w.nodes {
		n.DiskLatency, n.clockRate = w.between(100*time.Microsecond, 20*time.Millisecond), pick[time.Duration](w, 1000, 1000, 900, 1100, 700)
	}
	return r
}

// repeat calls f again and again, with pauses of up to longest.
func (r *run) repeat(longest time.Duration, f func()) {
	r.After(time.Duration(1+r.rand.Int64N(int64(longest))), func() {
		if !r.finished {
			f()
			r.repeat(longest, f)
		}
	})
}

// resting is true while clients start nothing new, which lets groups fall quiet.
func (r *run) resting() bool { return r.healing || r.now < r.restUntil }

func (r *run) begin() {
	r.note("%d nodes, %+v, %+v", len(r.nodes), r.config, r.network.weather)
	for range 1 + r.rand.IntN(2) {
		r.createTopic()
	}
	for range 1 + r.rand.IntN(2) {
		r.createCommandGroup()
	}
	for _, n := range r.nodes {
		r.After(r.between(time.Millisecond, 200*time.Millisecond), n.Start)
	}
	r.repeat(r.between(200*time.Millisecond, 5*time.Second), r.strike)
	r.repeat(r.between(100*time.Millisecond, 2*time.Second)/time.Duration(len(r.nodes)), r.restartOne)
	r.repeat(r.between(100*time.Millisecond, 5*time.Second), func() {
		if !r.resting() {
			r.administer()
		}
	})
	r.repeat(r.pace, func() {
		if !r.resting() {
			r.withReplica(r.read)
			r.withReplica(r.proposeSome)
		}
	})
	r.repeat(r.between(2*time.Second, 30*time.Second), func() { r.restUntil = r.now + r.between(300*time.Millisecond, 3*time.Second) })
}

func (r *run) read(watched *watchedReplica) {
	if watched.barrierAndCheck(); watched.partition != nil && watched.partition.Epoch() >= 0 {
		watched.fetchAndCheck()
	}
}

func (r *run) heal() {
	r.healing = true
	r.Heal()
	r.network.weather = Weather{Latency: r.network.weather.Latency}
	for _, n := range r.nodes {
		n.Disarm()
		n.Pause(false)
		n.StallDisk(false)
	}
}

const progressLimit = 30 * time.Second

// progressWithMajority keeps one node down, and wants a write in each group that can spare it.
func (r *run) progressWithMajority() {
	r.keptDown = pick(r.World, r.nodes...)
	r.keptDown.CutPower()
	r.RunFor(3 * time.Second)
	r.Await("the other nodes to start", progressLimit, func() bool {
		return !slices.ContainsFunc(r.nodes, func(n *Node) bool { return n != r.keptDown && !n.Up() })
	})
	if !r.keptDown.Up() && r.survivesWithout(r.keptDown, engine.DirectoryGroup) {
		for _, group := range slices.Clone(r.live) {
			if r.survivesWithout(r.keptDown, group) {
				r.Reached["progress with a node down"]++
				r.awaitWrite(group)
			}
		}
	}
	r.keptDown = nil
}

// awaitWrite waits for a leader to commit something new.
func (r *run) awaitWrite(group raft.GroupID) {
	h, written := r.history(group), false
	before, retryAt := h.acknowledged, r.now
	r.Await(fmt.Sprintf("a write to group %d", group), progressLimit, func() bool {
		if leader := r.Leader(group); leader != nil && r.now >= retryAt {
			retryAt = r.now + time.Second
			leader.Do(func(*engine.Engine) { r.writeOnce(leader, group, func() { written = true }) })
		}
		return written && h.acknowledged > before
	})
}

func (r *run) writeOnce(n *Node, group raft.GroupID, acknowledged func()) {
	switch watched := n.process.find(group); {
	case watched == nil:
	case watched.partition == nil:
		watched.propose("", 0, acknowledged)
	default:
		n.produce(group, Batch{Producer: -1}, func(a *Attempt) {
			if a.Err == nil {
				acknowledged()
			}
		})
	}
}

func (r *run) progressWithAll() {
	r.StartAll()
	r.Await("every order and write to end", 2*progressLimit, func() bool {
		return r.unfinishedOrders == 0 && !slices.ContainsFunc(r.producers, func(p *producer) bool { return len(p.window) > 0 })
	})
	for _, group := range r.live {
		r.awaitWrite(group)
	}
	r.AwaitAgreement(engine.DirectoryGroup, progressLimit)
	for _, group := range slices.Sorted(maps.Keys(r.Leader(engine.DirectoryGroup).Engine().Directory().Groups)) {
		r.Await(fmt.Sprintf("the replicas of group %d to agree", group), 2*progressLimit, func() bool {
			return r.nodes[0].Up() && r.nodes[0].Engine().Directory().IsDeleted(group) || r.agrees(group)
		})
	}
	r.Await("every group to fall quiet", progressLimit, func() bool {
		return !slices.ContainsFunc(r.nodes, func(n *Node) bool {
			return !n.Up() || slices.ContainsFunc(n.process.watched, func(watched *watchedReplica) bool { return !watched.quiet })
		})
	})
	r.checkProposalsEnded()
	r.checkDisks()
}

// checkDisks cuts all power, and reads every committed entry back from every disk.
func (r *run) checkDisks() {
	r.finished = true
	for _, n := range r.nodes {
		n.CutPower()
	}
	r.StartAll()
	reading := 0
	for _, n := range r.nodes {
		n.Do(func(*engine.Engine) {
			for _, watched := range n.process.watched {
				reading++
				watched.readBack(watched.replica.Raft().Log().Base.Index+1, func() { reading-- })
			}
		})
	}
	r.Await("the logs to be read back", progressLimit, func() bool { return reading == 0 })
}
