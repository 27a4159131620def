package engine

import (
	"log/slog"
	"math/rand/v2"
	"slices"

	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/store"
)

// An Engine is one node.
type Engine struct {
	// Told, if set, is given what other nodes Tell this one.
	Told func(from raft.NodeID, message []byte)
	// Queried, if set, is given other nodes' queries. It may answer in a later turn.
	Queried func(question []byte, answer func([]byte))
	// Witness may be set before the first turn.
	Witness Witness

	options Options
	limits  Limits
	logger  *slog.Logger
	rand    *rand.Rand
	store   *store.Store
	self    raft.Member
	// run tells this start of the node from every other.
	run  uint64
	now  raft.Time
	wall wallClock
	// lastID numbers requests. It starts at random, so that no answer to an
	// earlier run matches.
	lastID  uint64
	queries map[uint64]pendingQuery
	err     error

	founding           founding
	adopting, renewing bool
	meeting            *meeting
	// fullness is this node's, and fullest the worst of that and the links'.
	fullness, fullest fullness
	links             []*link
	leaders           map[raft.GroupID]Leadership
	// introduced is the directory's leader, as a peer named it while this node was joining.
	introduced NodeRecord
	directory  *directoryMachine

	replicas map[raft.GroupID]*Replica
	// ordered holds the same replicas, so that map order never affects output.
	ordered []*Replica
	dirty   []*Replica
	changed bool

	timers    timers
	heartbeat Timer
	disk      diskQueue
	commits   commitQueue
	snapshots snapshotQueue
	rewrites  rewriteQueue
	copies    copyQueue
	overload  overload
	watch     watch
	review    Timer
	leaving   bool
	handover  *handover
	stats     Stats
	events    chronicle
	// advanced are the replicas that the Witness has yet to be told of.
	advanced []*Replica
}

// Open opens the store and starts the node. Its clock starts at zero.
func Open(options Options) (*Engine, error) {
	options = options.withDefaults()
	e := &Engine{
		options:  options,
		limits:   options.Limits,
		logger:   options.Logger,
		rand:     options.Store.Rand,
		leaders:  map[raft.GroupID]Leadership{},
		replicas: map[raft.GroupID]*Replica{},
		queries:  map[uint64]pendingQuery{},
	}
	options.Store.Durable, options.Store.Failed, options.Store.Damaged = e.onDurable, e.onStoreFailed, e.onDamaged
	options.Store.SetAsideIfLost = !options.Offline &&
		slices.ContainsFunc(e.listedNodes(), func(node raft.NodeID) bool { return node != options.Store.Node })
	var err error
	if e.store, err = store.Open(options.Store); err != nil {
		return nil, err
	}
	e.self = raft.Member{Node: options.Store.Node, Disk: e.store.Disk()}
	e.run, e.lastID = e.rand.Uint64()|1, e.rand.Uint64()>>24
	e.readWallClock()
	e.openEvents()
	e.directory = newDirectoryMachine(e)
	e.heartbeat.fire, e.review.fire, e.commits.timer.fire = e.beat, e.reviewLeaders, e.commits.share
	e.schedule(&e.heartbeat, 0)
	e.updatePeers()
	if err := e.loadFounding(); err != nil {
		_ = e.store.Close() // the first error is the one to report
		return nil, err
	}
	return e, nil
}

// Self returns this node and its disk.
func (e *Engine) Self() raft.Member { return e.self }

// Now returns the time of the present turn.
func (e *Engine) Now() raft.Time { return e.now }

// Rand returns the node's source of randomness.
func (e *Engine) Rand() *rand.Rand { return e.rand }

// Logger returns the node's log.
func (e *Engine) Logger() *slog.Logger { return e.logger }

// Timing returns the protocol's pace.
func (e *Engine) Timing() raft.Timing { return e.options.Timing }

// Limits returns the node's limits, with defaults filled in.
func (e *Engine) Limits() Limits { return e.limits }

// Run runs blocking work off the owner's goroutine, and later done on it.
func (e *Engine) Run(work, done func()) { e.options.Store.Runner.Run(work, done) }

// Replica returns this node's replica of a group, or nil.
func (e *Engine) Replica(id raft.GroupID) *Replica { return e.replicas[id] }

// Tell sends a message to another node. It may be lost. Its bytes must never change.
func (e *Engine) Tell(node raft.NodeID, message []byte) { e.link(node).sendBytes(itemTold, 0, message) }

// Err returns why the node has stopped, or nil while it runs.
func (e *Engine) Err() error { return e.err }

// Advance starts a turn.
func (e *Engine) Advance(now raft.Time) {
	lastTurn := e.now
	e.now = max(e.now, now)
	e.noteTurn(e.now - lastTurn)
	e.readWallClock()
	e.notePause(lastTurn)
}

// Flush ends a turn: it fires due timers, and sends and writes all that the
// turn has produced.
func (e *Engine) Flush() {
	e.fireTimers()
	e.watchDisk()
	for len(e.dirty) > 0 || e.changed || e.resumeCongested() || e.snapshots.resumeWaiting() || e.rewrites.resumeWaiting() || e.resumeCopy() {
		for i := 0; i < len(e.dirty); i++ {
			e.dirty[i].flush()
			e.noteWork()
		}
		clear(e.dirty)
		e.dirty = e.dirty[:0]
		if e.changed {
			e.changed = false
			e.directory.react()
			e.continueHandover()
			e.options.App.Changed()
		}
	}
	e.store.Flush()
	for _, l := range e.links {
		l.emit()
	}
}

// beat is the node's own tick.
func (e *Engine) beat() {
	if e.err != nil {
		return
	}
	interval := e.options.Timing.Heartbeat
	e.schedule(&e.heartbeat, e.now.Truncate(interval)+interval)
	for _, l := range e.links {
		l.beat()
	}
	e.tryFounding()
	e.attendReunion()
	e.directory.retry()
	e.disk.resumeRefused()
	e.giveWayIfFull()
	e.paceCopies()
	e.continueHandover()
	e.store.Tick()
	e.keepEvents()
	e.beatWitness()
}

func (e *Engine) nextID() uint64 {
	e.lastID++
	return e.lastID
}

// Stats counts what a node holds and has done.
type Stats struct {
	Replicas, Leading, Quiet, PeersUp int
	CacheBytes, BacklogBytes          int
	Damaged                           int
	DiskFull                          bool
	// The rest count from the node's start.
	ElectionsWon, AppliedBytes, SnapshotsTaken, SnapshotsInstalled, Repairs uint64
}

// Stats returns the node's counts.
func (e *Engine) Stats() Stats {
	stats := e.stats
	stats.DiskFull = e.DiskFull()
	stats.Replicas, stats.CacheBytes, stats.BacklogBytes = len(e.ordered), e.disk.cacheBytes, e.store.Backlog()
	for _, r := range e.ordered {
		if r.raft.Role() == raft.Leader {
			stats.Leading++
		}
		if r.repair.damaged {
			stats.Damaged++
		}
		if r.raft.IsQuiet() {
			stats.Quiet++
		}
	}
	stats.PeersUp = len(slices.DeleteFunc(slices.Clone(e.links), func(l *link) bool { return !l.up }))
	return stats
}
