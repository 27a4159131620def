package sim

import (
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/quorlog/quorlog/internal/controller"
	"github.com/quorlog/quorlog/internal/diagnose"
	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/operator"
	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/store"
)

// OpenAlone returns the error of opening a stopped node's disk with no list of peers.
func (n *Node) OpenAlone() error {
	p := newProcess(n)
	options := engine.Options{UnixMilli: n.world.UnixMilli, Network: (*endpoint)(p), App: (*app)(p)}
	options.Store.FS, options.Store.Node, options.Store.Runner, options.Store.Rand = n.disk, n.ID, (*runner)(p), n.world.rand
	options.Extension = controller.New(nil)
	_, err := engine.Open(options)
	return err
}

// OccupyRewriters keeps the node from compacting until resume is called, as two
// long compactions of other groups would.
func (n *Node) OccupyRewriters() (resume func()) {
	var keepers []*stalledKeeper
	for i := range 2 {
		name, keeper := fmt.Sprint("stalled/", i), &stalledKeeper{}
		n.Do(func(e *engine.Engine) {
			e.CreateGroup(name, engine.Plan{Voters: []raft.NodeID{n.ID}}, false, time.Second, func(error) {
				record, _ := e.Directory().Group(name)
				r := e.Replica(record.ID)
				r.Attach(n.Partition(record.ID), engine.MachineOptions{Inline: true, RetainLog: true, Keeper: keeper})
				e.After(200*time.Millisecond, func() { r.Snapshot(func(error) {}) })
			})
		})
		n.world.Await("a rewrite to stall", 5*time.Second, func() bool { return keeper.done != nil })
		keepers = append(keepers, keeper)
	}
	return func() {
		for _, keeper := range keepers {
			n.Do(func(*engine.Engine) { keeper.done(store.ErrTrimmed) })
		}
	}
}

type stalledKeeper struct{ done func(error) }

func (*stalledKeeper) Redundant() raft.Index                   { return 0 }
func (*stalledKeeper) Rewrites() bool                          { return true }
func (k *stalledKeeper) Rewrite(_ io.Writer, done func(error)) { k.done = done }

// ListFounders changes the list of peers that nodes are started with.
func (w *World) ListFounders(count int) { w.config.Founders = count }

// Testify puts an inquiry to one node of a tended world.
func (n *Node) Testify(asked operator.Inquiry, done func(operator.Testimony)) {
	n.Do(func(*engine.Engine) { n.process.witness.Testify(asked, done) })
}

// Rewind has the invariants forget all of a group's history that a log lacks, so that its terms may be used again.
func (w *World) Rewind(group raft.GroupID, log raft.Outline) {
	h := w.history(group)
	h.forgetAllBut(log)
	h.newestTerm = h.newest.Term
	clear(h.leaders)
	clear(h.entries)
}

// Losses returns those that the node's copy of the controller has recorded.
func (n *Node) Losses() controller.Losses { return n.process.controller.Losses() }

// CheckAmong is Check for an operator who can reach only some nodes.
func (w *World) CheckAmong(nodes ...raft.NodeID) (report diagnose.Report) {
	w.inquire(operator.Inquiry{Marks: true, Replicas: true}, func(given []operator.Testimony) {
		given = slices.DeleteFunc(given, func(t operator.Testimony) bool { return !slices.Contains(nodes, t.Node) })
		report = diagnose.Judge(given, given)
	})
	w.Await("a verdict", time.Second, func() bool { return report.Verdict != "" })
	return report
}

// Waive lets some invariants be broken from now on.
func (w *World) Waive(invariants ...string) { w.waived = invariants }

// SlowNetwork gives each direction between two nodes a speed.
func (w *World) SlowNetwork(bytesPerSecond int) { w.network.weather.BytesPerSecond = bytesPerSecond }

// Queued returns how long a packet from one node to another would now wait behind earlier ones.
func (w *World) Queued(from, to raft.NodeID) time.Duration {
	return w.path(from, to).lastArrival - w.now
}
