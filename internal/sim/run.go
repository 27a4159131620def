package sim

import (
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"github.com/quorlog/quorlog/internal/coordinator/txn"
	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/partition"
	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/store"
)

// Options say which run to make.
type Options struct {
	Seed uint64
	// Steps is how long the faults go on. In a run with transactions they go on for twice that.
	Steps int
	// Workload, if set, runs in the library groups.
	Workload *Workload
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
	consumers        groupClients
	transactions     transactionLedger

	restUntil       time.Duration
	calmed, healing bool
	// bad is the one node that may lose data, once the cluster is sturdy.
	bad                 *Node
	sturdy, rollingBack bool
	promisesToBreak     int
	// quarry is how many more leaders of the hunted group are cut off.
	hunted   raft.GroupID
	quarry   int
	keptDown *Node
	finished bool
	// starving is set in the one run of four whose nodes run short of processor time.
	starving bool
}

// Run makes one run. Its seed chooses the cluster's size and limits, the kinds
// of fault and their rates. Then the faults heal, and every group must make progress.
func Run(options Options) (result Result) {
	r := newRun(options.Seed)
	r.trace.live, r.workload = options.Trace, options.Workload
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
	if r.transactions.coordinators != nil { // each takes hundreds of steps
		options.Steps *= 2
	}
	r.runUntil(raft.Never, func() bool { return r.Steps >= options.Steps })
	r.heal()
	r.progressWithMajority()
	r.progressWithAll()
	return result
}

func newRun(seed uint64) *run {
	w := NewWorld(seed, Config{})
	nodes := pick(w, 1, 2, 3, 3, 3, 3, 4, 5, 5, 6, 7)
	var replaceAfter time.Duration
	if w.chance(0.2) || (nodes > 3 && w.chance(0.6)) { // where there is a node to move to
		replaceAfter = pick(w, 4*time.Second, 6*time.Second)
	}
	w = NewWorld(w.rand.Uint64(), Config{
		Nodes:        nodes,
		Founders:     pick(w, nodes, nodes, min(nodes, 3), 1+w.rand.IntN(nodes)),
		ReplaceAfter: replaceAfter,
		Racks:        pick(w, 0, 0, 2, 3),
		EagerCommit:  w.rand.IntN(2) == 0,
		Limits: engine.Limits{
			CacheBytes:             pick(w, 1<<10, 16<<10, 1<<20),
			BacklogBytes:           pick(w, 8<<10, 1<<20),
			WindowBytes:            pick(w, 2<<10, 16<<10, 1<<20),
			BatchBytes:             pick(w, 100, 1<<10, 16<<10),
			SnapshotAfterBytes:     pick(w, 2<<10, 16<<10, 1<<20),
			SnapshotBytesPerSecond: pick(w, 1<<20, 100<<20),
			RewriteBytes:           pick(w, 300, 2<<10, 1<<20),
			WriteTimeout:           pick(w, 3*time.Second, 30*time.Second),
		},
		Partitions: partition.Limits{
			Producers: pick(w, 4, 1000, 1000, 1000, 1000), ProducerExpiryMs: pick(w, 1000, forever.Milliseconds(), forever.Milliseconds(), forever.Milliseconds()),
			PageItems: pick(w, 2, 2, 3, 128),
		},
		Transactions: txn.Options{Retention: forever},
		Store: store.Options{
			JournalBytes:      pick(w, 16<<10, 64<<10, 256<<10),
			SegmentBytes:      pick(w, 4<<10, 64<<10),
			BulkBytes:         pick(w, 512, 2<<10, 64<<10),
			MaxOpenFiles:      pick(w, 4, 64),
			ReserveBytes:      32 << 10,
			ScrubBytesPerTick: pick(w, 4<<10, 64<<10),
			ScrubPauseTicks:   pick(w, 1, 20, 100),
		},
	})
	r := &run{World: w, pace: w.between(5*time.Millisecond, 500*time.Millisecond), minVoters: 1, demoting: map[raft.GroupID]bool{}}
	if r.bad = pick(w, w.nodes...); nodes >= 3 && w.rand.IntN(3) > 0 {
		r.minVoters = 3
	}
	// A run with few kinds of fault reaches states that one with all would cut short.
	for share := pick(w, 0.2, 0.5, 1); len(r.faults) == 0; {
		r.faults = slices.DeleteFunc(slices.Clone(faults), func(fault) bool { return !w.chance(share) })
	}
	if r.starving = seed%4 == 2; r.starving {
		r.faults = append(r.faults, slices.Repeat([]fault{(*run).starveForAWhile}, 1+len(r.faults)/4)...)
	}
	rate := func() float64 { return pick(w, 0, 0, 0.001, 0.02, 0.15) }
	w.network.weather = Weather{Loss: rate(), Duplication: rate(), Delay: rate(), Latency: w.between(50*time.Microsecond, 20*time.Millisecond)}
	for _, n := range w.nodes {
		n.DiskLatency, n.clockRate = w.between(100*time.Microsecond, 20*time.Millisecond), pick[int64](w, 1000, 1000, 900, 1100, 700)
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
	r.onElection, r.onPromise = r.catchLeader, r.breakPromise
	r.note("%d nodes, %+v, %+v", len(r.nodes), r.config, r.network.weather)
	for range 1 + r.rand.IntN(2) {
		r.createTopic()
	}
	for range 1 + r.rand.IntN(2) {
		r.createCommandGroup()
	}
	r.beginTransactions()
	r.beginGroups()
	r.beginRemovals()
	r.beginTending()
	r.beginAccess()
	r.beginChecks()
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
	if watched.barrierAndCheck(); watched.partition != nil {
		watched.fetchAndCheck()
	}
}

func (r *run) heal() {
	r.faults = []fault{func(*run, *Node) {}}
	r.Await("a disk to be put back", time.Minute, func() bool { return !r.rollingBack })
	r.healing = true
	r.calm()
	r.awaitLongTurns()
}

// calm ends the faults that are under way, and starts no more.
func (r *run) calm() {
	r.calmed = true
	r.Heal()
	r.feed()
	r.network.weather = Weather{Latency: r.network.weather.Latency}
	for _, n := range r.nodes {
		n.Disarm()
		n.Pause(false)
		n.StallDisk(false)
		n.Fill(-1)
		n.SetWallError(0)
	}
}

// withReplica calls f on a replica of any group, in a turn of its node.
func (r *run) withReplica(f func(*watchedReplica)) {
	if p := pick(r.World, r.nodes...).process; p != nil {
		p.turn(func() {
			if len(p.watched) > 0 {
				if watched := pick(r.World, p.watched...); watched.replica.Err() == nil {
					f(watched)
				}
			}
		})
	}
}
