package sim

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"strings"
	"syscall"
	"time"

	"github.com/quorlog/quorlog/internal/controller"
	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/store/vfs"
	"github.com/quorlog/quorlog/internal/witness"
)

// A Node is a machine: a disk, a clock and, while it is up, a process.
type Node struct {
	ID    raft.NodeID
	world *World
	disk  *vfs.Memory
	// states are the machines that keep their state on the disk themselves.
	states map[raft.GroupID]*chain
	// process is nil while the node is down.
	process *process
	// DiskLatency is the most that a job takes on a healthy disk.
	DiskLatency time.Duration
	// ReplicaCost is how long a turn takes for each replica that it serves.
	ReplicaCost time.Duration
	// Rack and Version are given to the engine at each start.
	Rack    string
	Version int
	// clockRate is how many of the node's nanoseconds pass in a thousand true ones.
	clockRate int64
	// wallError is how far the node's wall clock is ahead.
	wallError time.Duration

	// fuse, if positive, counts the disk operations until trap springs.
	fuse int
	trap func(vfs.Op) error
	// offline is set while the node is started only to be recovered.
	offline bool
	// mayStop is set once a fault has been injected that rightly stops the process.
	mayStop bool
	// damaged is set once a bit has been flipped, or a read has failed.
	damaged bool
	recent  recentWrites
}

func newNode(w *World, id raft.NodeID) *Node {
	n := &Node{ID: id, world: w, DiskLatency: time.Millisecond, clockRate: 1000}
	if w.config.Racks > 0 {
		n.Rack = fmt.Sprint("rack-", int(id)%w.config.Racks)
	}
	n.insertDisk(vfs.NewMemory())
	return n
}

func (n *Node) insertDisk(disk *vfs.Memory) {
	n.disk, n.states = disk, map[raft.GroupID]*chain{}
	disk.SetHook(func(op vfs.Op) error {
		n.recent.note(op)
		if n.fuse--; n.fuse == 0 {
			return n.trap(op)
		}
		return nil
	})
}

// Up reports whether the node's process runs, paused or not.
func (n *Node) Up() bool { return n.process != nil }

// Engine returns the engine of a node that is up. To change anything, use Do.
func (n *Node) Engine() *engine.Engine { return n.process.engine }

// Do calls f in the node's next turn, if it is up.
func (n *Node) Do(f func(*engine.Engine)) {
	if p := n.process; p != nil {
		p.turn(func() { f(p.engine) })
	}
}

// Start starts the node's process, unless it runs. It may go down again at
// once, if the power is cut during recovery.
func (n *Node) Start() {
	w := n.world
	if n.process != nil {
		return
	}
	w.note("start node %d", n.ID)
	p := newProcess(n)
	p.controller = controller.New(func(node raft.NodeID) bool {
		_, up := p.engine.Node(node)
		return up
	})
	p.controller.Configured = p.configure
	options := engine.Options{
		Store: w.config.Store, Network: (*endpoint)(p), App: (*app)(p), Extension: p.controller,
		Peers: map[raft.NodeID]string{}, Address: fmt.Sprint("node-", n.ID), Info: []byte{byte(n.ID)},
		EagerCommit: w.config.EagerCommit, Limits: w.config.Limits, Logger: slog.New(logHandler{n}),
		Rack: n.Rack, Version: n.Version, Tended: w.tended(), Offline: n.offline,
	}
	for _, founder := range w.nodes[:cmp.Or(w.config.Founders, len(w.nodes))] {
		options.Peers[founder.ID] = fmt.Sprint("node-", founder.ID)
	}
	options.UnixMilli = p.readWallClock
	options.Store.FS, options.Store.Node, options.Store.Runner = n.disk, n.ID, (*runner)(p)
	options.Store.Rand = rand.New(rand.NewPCG(w.rand.Uint64(), w.rand.Uint64()))
	n.process = p
	var err error
	if p.engine, err = engine.Open(options); err != nil {
		n.process = nil
		w.note("node %d cannot start: %v", n.ID, err)
		if !errors.Is(err, vfs.ErrCrashed) && !errors.Is(err, syscall.ENOSPC) && !n.mayStop {
			w.violate("a node restarts", "node %d: %v", n.ID, err)
		}
		n.disk.Kill()
		n.mayStop = n.fuse > 0 && n.mayStop
		return
	}
	p.controller.Attach(p.engine, w.config.ReplaceAfter)
	if w.tended() && !n.offline {
		p.witness = witness.Attach(p.engine, p.controller, n.Partition)
	}
	if n.process != p { // the power was cut while it read its notes
		return
	}
	if p.engine.Cluster() == 0 {
		// The store may have set its files aside, and the machines' states go with them.
		n.states = map[raft.GroupID]*chain{}
	}
	p.turn(func() {})
	for _, other := range w.nodes {
		if other != n {
			w.connect(n, other)
		}
	}
}

// Kill ends the process. The peers see its connections close.
func (n *Node) Kill() {
	if n.process == nil {
		return
	}
	n.world.note("kill node %d", n.ID)
	n.process = nil
	n.disk.Kill()
	for _, other := range n.world.nodes {
		n.world.disconnect(other, n)
	}
}

// CutPower silently ends the process, and keeps any part of what was not synced.
func (n *Node) CutPower() {
	n.world.note("cut the power of node %d", n.ID)
	n.process = nil
	n.disk.Crash(n.world.rand)
}

// CutPowerAt cuts the power just before the disk's next so many operations would end.
func (n *Node) CutPowerAt(operations int) {
	n.fuse, n.trap = operations, func(vfs.Op) error {
		n.world.Reached["power cut inside a disk job"]++
		n.CutPower()
		return nil
	}
}

// FailDiskAt makes one disk operation fail.
func (n *Node) FailDiskAt(operations int) {
	n.fuse, n.trap = operations, func(op vfs.Op) error {
		n.world.note("node %d fails to %s %s", n.ID, op.Kind, op.Name)
		n.world.Reached["failed disk operation"]++
		// A running node repairs what it cannot read, unless it is in the journal.
		repairable := op.Kind == vfs.OpRead && n.Up() && n.Engine() != nil && !strings.HasPrefix(op.Name, "journal")
		n.mayStop, n.damaged = n.mayStop || !repairable, n.damaged || op.Kind == vfs.OpRead || op.Kind == vfs.OpOpen
		return syscall.EIO
	}
}

// ExpectStop lets the node's process stop by itself, as a removed node's does.
func (n *Node) ExpectStop() { n.mayStop = true }

// Disarm undoes CutPowerAt or FailDiskAt, and reports whether it was yet to happen.
func (n *Node) Disarm() bool {
	armed := n.fuse > 0
	n.fuse = 0
	return armed
}

// Wipe cuts the power, and gives the node an empty disk.
func (n *Node) Wipe() {
	n.CutPower()
	n.world.note("wipe node %d", n.ID)
	n.insertDisk(vfs.NewMemory())
}

// Shutdown stops the process cleanly, which takes a little time.
func (n *Node) Shutdown() {
	n.world.note("shut node %d down", n.ID)
	n.Do((*engine.Engine).Shutdown)
}

// Leave is Shutdown, once no group would lose its majority by it.
func (n *Node) Leave() {
	n.world.note("tell node %d to leave", n.ID)
	n.Do((*engine.Engine).Leave)
}

// Pause freezes the process, or lets it go on.
func (n *Node) Pause(paused bool) {
	if p := n.process; p != nil {
		n.world.note("node %d paused: %t", n.ID, paused)
		p.frozen.set(n.world, paused)
	}
}

// StallDisk holds up the process's jobs, or lets them go on.
func (n *Node) StallDisk(stalled bool) {
	if p := n.process; p != nil {
		n.world.note("node %d disk stalled: %t", n.ID, stalled)
		p.stalled.set(n.world, stalled)
	}
}

// JumpClock moves the node's clock forward.
func (n *Node) JumpClock(d time.Duration) {
	if p := n.process; p != nil {
		n.world.note("the clock of node %d jumps %v", n.ID, d)
		p.skew, p.wakeAt = p.skew+d, raft.Never
		p.turn(func() {})
	}
}

// listens reports whether a broker would have opened its Kafka port.
func (n *Node) listens() bool { return n.Up() && n.Engine().Ready() }
