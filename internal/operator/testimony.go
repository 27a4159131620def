package operator

import (
	"regexp"
	"slices"
	"strings"

	"github.com/quorlog/quorlog/internal/controller"
	"github.com/quorlog/quorlog/internal/event"
	"github.com/quorlog/quorlog/internal/raft"
)

// An Inquiry says which parts of a Testimony are wanted.
type Inquiry struct {
	// Node is the one to testify. The node that is asked passes it on, unless it is zero or its own id.
	Node     int32  `json:"node,omitempty"`
	Events   bool   `json:"events,omitempty"`
	Marks    bool   `json:"marks,omitempty"`
	Groups   bool   `json:"groups,omitempty"`
	Replicas bool   `json:"replicas,omitempty"`
	Spans    []Span `json:"spans,omitempty"`
}

// MaxSpans bounds an Inquiry.
const MaxSpans = 256

// A Testimony is what one node knows by itself.
type Testimony struct {
	raft.Member
	Cluster uint64 `json:"cluster"`
	Era     int    `json:"era,omitempty"`
	// Branch differs between nodes of one Era that were recovered apart. Rivals are the peers of that kind that it hears.
	Branch uint64        `json:"branch,omitempty"`
	Rivals []raft.NodeID `json:"rivals,omitempty"`
	// Now is its wall clock, in Unix milliseconds.
	Now      int64 `json:"now"`
	DiskFull bool  `json:"disk_full,omitempty"`
	// Unopened says that it has logs which it has yet to open, and so does not describe.
	Unopened bool `json:"unopened,omitempty"`
	// Nodes and Groups are from its copy of the directory, which is newer the greater its Age.
	Age   raft.Index `json:"age"`
	Nodes []Contact  `json:"nodes"`

	Events []event.Event `json:"events,omitempty"`
	Marks  []Mark        `json:"marks,omitempty"`
	// Groups come with Replicas too, and Losses with those or Events.
	Groups   []Group           `json:"groups,omitempty"`
	Replicas []Replica         `json:"replicas,omitempty"`
	Losses   []controller.Loss `json:"losses,omitempty"`
	// Digests has one for each of the Spans.
	Digests []Digest `json:"digests,omitempty"`
}

// A Contact is a node, and its address on the listener on which the question came.
type Contact struct {
	ID        int32             `json:"id"`
	Address   string            `json:"address,omitempty"`
	Listeners map[string]string `json:"-"`
}

// A Mark is how far a group is known to have committed.
type Mark struct {
	Group raft.GroupID `json:"group"`
	Name  string       `json:"name"`
	// End is the offset after a partition's last record. For any other group it is the index of its last change.
	// Began is as far as the group had come before the Reign, which is that of the leader that said so.
	Began int64      `json:"began"`
	End   int64      `json:"end"`
	Index raft.Index `json:"index"`
	controller.Reign
}

// A Group is one that should exist, and the nodes that should hold it.
type Group struct {
	ID    raft.GroupID  `json:"id"`
	Name  string        `json:"name"`
	Hosts []raft.NodeID `json:"hosts"`
	// Voters is how many of the Hosts, from the first on, should vote.
	Voters int `json:"voters"`
}

// A Replica is one node's part in a group.
type Replica struct {
	Group raft.GroupID `json:"group"`
	// Leads is the term in which it leads, and InSync is set then.
	Leads    raft.Term     `json:"leads,omitempty"`
	InSync   []raft.NodeID `json:"in_sync,omitempty"`
	Voters   []raft.Member `json:"voters,omitempty"`
	Outgoing []raft.Member `json:"outgoing,omitempty"`
	Last     raft.Position `json:"last"`
	Commit   raft.Position `json:"commit"`
	// End is as in a Mark. If the group has no leader, it counts what is not known to be committed too.
	End             int64    `json:"end"`
	Bytes           int64    `json:"bytes,omitempty"`
	Damage          []Damage `json:"damage,omitempty"`
	SnapshotDamaged bool     `json:"snapshot_damaged,omitempty"`
	Stopped         bool     `json:"stopped,omitempty"`
}

// A Damage is some entries that cannot be read. In a partition they hold the offsets from First to before End, which is -1 if no batch follows.
type Damage struct {
	From    raft.Index `json:"from"`
	Through raft.Index `json:"through"`
	First   int64      `json:"first"`
	End     int64      `json:"end"`
}

// A Span is some committed entries to be read from disk.
type Span struct {
	Group   raft.GroupID `json:"group"`
	From    raft.Index   `json:"from"`
	Through raft.Index   `json:"through"`
	// Bytes, if set, lets the node stop after about so many.
	Bytes int64 `json:"bytes,omitempty"`
	// Snapshot has the replica's snapshot read too, which checks it against its own checksums.
	Snapshot bool `json:"snapshot,omitempty"`
}

// What may keep a node from giving a Digest.
const (
	// Busy is a replica that is behind or compacting, or a read that has taken too long.
	Busy = "busy"
	// Trimmed is one that holds nothing through the Digest's Through.
	Trimmed = "trimmed"
	Damaged = "damaged"
	Absent  = "absent"
)

// A Digest sums up a Span as far as Through.
type Digest struct {
	Problem string     `json:"problem,omitempty"`
	Through raft.Index `json:"through"`
	// Sums can be compared if their Shapes, which compaction changes, are equal.
	Shape string `json:"shape,omitempty"`
	Sum   uint64 `json:"sum"`
	Bytes int64  `json:"bytes"`
	// First and End bound the offsets that it holds, if End is not zero.
	First int64 `json:"first,omitempty"`
	End   int64 `json:"end,omitempty"`
}

// Losses are those to acknowledge.
type Losses struct {
	Losses []controller.Loss `json:"losses"`
}

// HiddenName stands for the name of a topic that the asker may not know of.
const HiddenName = "(hidden)"

var partitionName = regexp.MustCompile(`[\w.-]+/\d+`)

// Hide replaces the names of some topics.
func (t *Testimony) Hide(hidden func(topic string) bool) {
	hide := func(name *string) {
		if topic, _, isPartition := strings.Cut(*name, "/"); isPartition && hidden(topic) {
			*name = HiddenName
		}
	}
	for i := range t.Events {
		e := &t.Events[i] // its lists are shared with the record
		e.Topics, e.Samples = slices.DeleteFunc(slices.Clone(e.Topics), hidden), slices.Clone(e.Samples)
		e.Detail = partitionName.ReplaceAllStringFunc(e.Detail, func(name string) string {
			hide(&name)
			return name
		})
		for j := range e.Samples {
			hide(&e.Samples[j].Group)
		}
	}
	for i := range t.Marks {
		hide(&t.Marks[i].Name)
	}
	for i := range t.Groups {
		hide(&t.Groups[i].Name)
	}
	for i := range t.Losses {
		hide(&t.Losses[i].Name)
	}
}
