package diagnose

import (
	"time"

	"github.com/quorlog/quorlog/internal/controller"
	"github.com/quorlog/quorlog/internal/event"
)

// A Verdict says whether the cluster has all that it acknowledged.
type Verdict string

// The verdicts, from best to worst.
const (
	Intact Verdict = "intact"
	// Degraded is nothing lost, with less redundancy or service than there should be.
	Degraded Verdict = "degraded"
	// Unknown is a want of evidence.
	Unknown Verdict = "unknown"
	Lost    Verdict = "lost"
)

// A Report is the result of a check.
type Report struct {
	Verdict Verdict `json:"verdict"`
	Summary string  `json:"summary"`
	// Groups counts the partitions, the coordinators and the metadata.
	Groups   int     `json:"groups"`
	Answered []int32 `json:"answered"`
	Silent   []int32 `json:"silent"`
	Deep     bool    `json:"deep"`
	// ComparedBytes is what a deep check has read, on all replicas together.
	ComparedBytes int64 `json:"compared_bytes,omitempty"`
	// Findings have the worst first.
	Findings []Finding `json:"findings"`
	// Acknowledged are the losses that no longer count.
	Acknowledged []Affected `json:"acknowledged,omitempty"`
	// Losses are the certain and the possible ones that have yet to be acknowledged.
	Losses []controller.Loss `json:"-"`
}

// A Finding is one problem, and all the groups that have it.
type Finding struct {
	Verdict    Verdict    `json:"verdict"`
	Problem    string     `json:"problem"`
	Remedy     string     `json:"remedy"`
	Nodes      []int32    `json:"nodes,omitempty"`
	Partitions []Affected `json:"partitions,omitempty"`
}

// An Affected is a partition, a coordinator or the metadata.
type Affected struct {
	Name string `json:"name"`
	// Topic is empty, and Partition -1, unless it is a partition.
	Topic     string `json:"topic,omitempty"`
	Partition int32  `json:"partition"`
	// From and Through are the first and the last offset concerned, if known.
	From    *int64 `json:"from,omitempty"`
	Through *int64 `json:"through,omitempty"`
}

// A Cause is what lay behind an incident.
type Cause string

// The causes.
const (
	ProcessPaused  Cause = "process-paused"
	ProcessCrashed Cause = "process-crashed"
	Shutdown       Cause = "shutdown"
	Network        Cause = "network"
	DiskSlow       Cause = "disk-slow"
	DiskFull       Cause = "disk-full"
	DiskDamaged    Cause = "disk-damaged"
	DiskReplaced   Cause = "disk-replaced"
	Rebalance      Cause = "rebalance"
	UnknownCause   Cause = "unknown"
)

// An Explanation is the nodes' records, merged. Its lists have the oldest first.
type Explanation struct {
	Incidents []Incident `json:"incidents"`
	// Silent are the nodes whose records could not be had.
	Silent []int32 `json:"silent"`
	Events []Event `json:"events,omitempty"`
}

// An Incident is one cause, and all that came of it.
type Incident struct {
	Cause   Cause     `json:"cause"`
	Nodes   []int32   `json:"nodes"`
	Began   time.Time `json:"began"`
	Ended   time.Time `json:"ended"`
	Ongoing bool      `json:"ongoing"`
	Seconds float64   `json:"seconds"`
	What    string    `json:"what"`
	// Topics are those known to have been touched.
	Topics           []string `json:"topics,omitempty"`
	Elections        int      `json:"elections"`
	DiscardedEntries int      `json:"discarded_entries"`
	// Acknowledged says whether anything that was discarded had been: "no", "yes" or "unknown".
	Acknowledged string `json:"acknowledged"`
	Discarded    string `json:"discarded"`
	Prevention   string `json:"prevention"`
}

// An Event is from a node's record, with its times on the asker's clock.
type Event struct {
	Node int32 `json:"node"`
	event.Event
}
