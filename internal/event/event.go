// Package event is what a node remembers of its own troubles: a bounded record,
// in which a storm over many groups is one event and cannot push out its cause.
// A Record belongs to the engine's goroutine.
package event

import "github.com/quorlog/quorlog/internal/raft"

// A Kind says what happened.
type Kind string

// These happen to a node. Peer is the other node concerned, if any.
const (
	// Started has the Reason Fresh, Clean, Crashed or SetAside.
	Started Kind = "started"
	// Stopping is the start of a handover. Stopped has the Reason Clean, DiskFailed or Failed.
	Stopping Kind = "stopping"
	Stopped  Kind = "stopped"
	Paused   Kind = "paused"
	// DiskStalled is a time in which writes waited and none became durable.
	DiskStalled Kind = "disk-stalled"
	DiskFull    Kind = "disk-full"
	// RolledBack is a disk that Peer has seen to be newer.
	RolledBack Kind = "rolled-back"
	// LinkLost has the Reason Closed, Silent, Leaving or Unheard. Its Outcome, once Peer is back, is Resumed, Restarted or NewDisk.
	LinkLost Kind = "link-lost"
	// Recovered is a recovery that gave up Peer's disk.
	Recovered Kind = "recovered"
	// The controller's leader records these of Peer.
	Fenced       Kind = "fenced"
	Unfenced     Kind = "unfenced"
	GivenUp      Kind = "given-up"
	Drained      Kind = "drained"
	DiskReplaced Kind = "disk-replaced"
)

// These happen to groups, and are counted together.
const (
	// Elected has the former leader as Peer, and the Reason Founding, Starting or Succeeding.
	Elected Kind = "elected"
	// Resigned has the successor as Peer, if one was chosen.
	Resigned Kind = "resigned"
	// Truncated entries were replaced by those of Peer.
	Truncated         Kind = "truncated"
	SnapshotTaken     Kind = "snapshot-taken"
	SnapshotInstalled Kind = "snapshot-installed"
	Damaged           Kind = "damaged"
	Repaired          Kind = "repaired"
	// Moved is the controller's order to move replicas from Peer, or to it if the Reason is Joining.
	Moved Kind = "moved"
)

// A Reason says why.
type Reason string

// The reasons of Started and Stopped.
const (
	Fresh      Reason = "fresh"
	Clean      Reason = "clean"
	Crashed    Reason = "crashed"
	SetAside   Reason = "set-aside"
	DiskFailed Reason = "disk-failed"
	Failed     Reason = "failed"
)

// The reasons and outcomes of LinkLost.
const (
	Closed Reason = "closed"
	Silent Reason = "silent"
	// Leaving is a node that had said that it was stopping.
	Leaving Reason = "leaving"
	// Unheard is a node that has not been heard since this one started.
	Unheard   Reason = "unheard"
	Resumed   Reason = "resumed"
	Restarted Reason = "restarted"
	NewDisk   Reason = "new-disk"
)

// The reasons of Elected, Resigned and Moved. A leader that stops resigns as Leaving.
const (
	Founding   Reason = "founding"
	Starting   Reason = "starting"
	Succeeding Reason = "succeeding"
	NoMajority Reason = "no-majority"
	Deposed    Reason = "deposed"
	DiskHung   Reason = "disk-hung"
	NoRoom     Reason = "no-room"
	Damage     Reason = "damage"
	// Rebalancing is a handover to the preferred leader, for a drain, or by a replica that is moved away.
	Rebalancing Reason = "rebalancing"
	Joining     Reason = "joining"
)

// An Event is something that happened on one node.
type Event struct {
	Kind    Kind        `json:"kind"`
	Reason  Reason      `json:"reason,omitempty"`
	Outcome Reason      `json:"outcome,omitempty"`
	Peer    raft.NodeID `json:"peer,omitempty"`
	// At and Until are Unix milliseconds. Open is set while it lasts.
	At     int64  `json:"at"`
	Until  int64  `json:"until"`
	Open   bool   `json:"open,omitempty"`
	Detail string `json:"detail,omitempty"`

	// Count is how often it happened to a group, and Entries how many were truncated in all.
	Count   int `json:"count,omitempty"`
	Entries int `json:"entries,omitempty"`
	// Topics are those of the groups, unless there are MoreTopics. Samples are the first groups.
	Topics     []string `json:"topics,omitempty"`
	MoreTopics bool     `json:"more_topics,omitempty"`
	Samples    []Sample `json:"samples,omitempty"`
}

// A Sample is what happened to one group.
type Sample struct {
	// Group is TOPIC/PARTITION, a coordinator's name or Metadata.
	Group string    `json:"group"`
	Term  raft.Term `json:"term,omitempty"`
	// Commit is the commit index at the time. From and Through are the entries that were truncated.
	Commit  raft.Index `json:"commit,omitempty"`
	From    raft.Index `json:"from,omitempty"`
	Through raft.Index `json:"through,omitempty"`
}

// Metadata names the controller's own group.
const Metadata = "metadata"
