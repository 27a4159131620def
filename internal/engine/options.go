package engine

import (
	"cmp"
	"log/slog"
	"time"

	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/store"
)

// A Network carries packets to peers, in order, losing any that it likes. No
// method may block.
type Network interface {
	// Send sends the parts as one packet. Their bytes never change.
	Send(to raft.NodeID, parts [][]byte)
	SetPeers(addresses map[raft.NodeID]string)
	SetCluster(id uint64)
}

// An App gives the node's groups their meaning.
type App interface {
	// Opened is told of each replica that the node starts to host, which
	// takes part in its group from then on, with a machine or without.
	Opened(*Replica)
	// Changed is called in any turn that changes the directory, the known
	// leaders, or which nodes are up.
	Changed()
}

// Options configure an Engine.
type Options struct {
	// Store opens the node's store. Its Node, Runner and Rand serve the engine
	// too, and the engine sets its callbacks.
	Store   store.Options
	Network Network
	App     App
	// Extension, if set, keeps more state in the directory's group.
	Extension Extension
	// Peers are the nodes that found the cluster, or through which a later node
	// finds it. With none, the node founds a cluster alone.
	Peers map[raft.NodeID]string
	// Address is where peers reach this node.
	Address string
	// Info is told to every peer, which finds it in Engine.Node.
	Info []byte
	// Rack names the nodes that may fail together.
	Rack string
	// Tended lets the cluster look after itself: the Extension tends it, and
	// leadership returns to each plan's first voter.
	Tended bool
	// Offline opens the node only for Recover. Its replicas replay their logs, and neither campaign nor retire.
	Offline bool
	// Version is the latest cluster version that the node knows. Only tests set it.
	Version int
	// UnixMilli reads the wall clock.
	UnixMilli func() int64
	// EagerCommit is for apps that read on followers, which then hear of a
	// commit within moments instead of with the next append or heartbeat.
	// Without it, a follower keeps no applied entries in memory.
	EagerCommit bool
	Timing      raft.Timing
	Limits      Limits
	Logger      *slog.Logger
}

// Limits bound a node's memory and waiting. Zero fields take their defaults.
type Limits struct {
	// CacheBytes bounds the durable entries that all groups keep in memory.
	CacheBytes int
	// BacklogBytes bounds the entries waiting for the disk. Past it, Append refuses.
	BacklogBytes int
	// WindowBytes bounds the entries that one peer has yet to acknowledge.
	WindowBytes int
	// BatchBytes bounds one append, read, call of Apply or piece of a snapshot.
	BatchBytes int
	// SnapshotAfterBytes is how much a machine applies between snapshots, by default.
	SnapshotAfterBytes int
	// SnapshotBytesPerSecond bounds the snapshots that the node sends, and the logs that it copies to learners, together.
	SnapshotBytesPerSecond int
	// IdleCopyBytes is how much may be in flight outside that rate while no node takes writes. Below zero, nothing may.
	IdleCopyBytes int
	// RewriteBytes bounds the memory of one Keeper.Rewrite. Two run at a time.
	RewriteBytes int
	// WriteTimeout is how long an appended entry's outcome is waited for.
	WriteTimeout time.Duration
}

func (o Options) withDefaults() Options {
	o.Timing = cmp.Or(o.Timing, raft.DefaultTiming)
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	o.Version = cmp.Or(o.Version, LatestVersion)
	l := &o.Limits
	l.CacheBytes = cmp.Or(l.CacheBytes, 32<<20)
	l.BacklogBytes = cmp.Or(l.BacklogBytes, 32<<20)
	l.WindowBytes = cmp.Or(l.WindowBytes, 16<<20)
	l.BatchBytes = cmp.Or(l.BatchBytes, 1<<20)
	l.SnapshotAfterBytes = cmp.Or(l.SnapshotAfterBytes, 32<<20)
	l.SnapshotBytesPerSecond = cmp.Or(l.SnapshotBytesPerSecond, 100<<20)
	l.IdleCopyBytes = cmp.Or(l.IdleCopyBytes, 4*l.BatchBytes)
	l.RewriteBytes = cmp.Or(l.RewriteBytes, 64<<20)
	l.WriteTimeout = cmp.Or(l.WriteTimeout, 30*o.Timing.Election)
	return o
}
