package event

import (
	"slices"
	"strings"

	"github.com/quorlog/quorlog/internal/raft"
)

const (
	// Kept is how many events of nodes a Record holds, and as many again of groups.
	Kept = 1024
	// What happens to groups is one event while it keeps happening within stormGapMilli, for up to stormMilli.
	stormGapMilli = 1000
	stormMilli    = 60_000
	maxSamples    = 8
	maxTopics     = 32
	// searched is how far back a storm's event is looked for.
	searched = 32
)

// A Record holds the latest events. A nil one ignores them.
type Record struct {
	nodes, groups []*Event
	// Changes counts the changes, and Urgent those that are not a group's.
	Changes, Urgent uint64
}

// Restore returns a Record of an earlier run's events. What was open then is taken to have ended at a time.
func Restore(events []Event, ended int64) *Record {
	r := &Record{}
	for _, e := range events {
		if e.Open {
			e.Open, e.Until = false, max(e.Until, ended)
		}
		if e.Count > 0 {
			r.groups = push(r.groups, &e)
		} else {
			r.nodes = push(r.nodes, &e)
		}
	}
	return r
}

func push(events []*Event, e *Event) []*Event {
	if len(events) == Kept {
		events = slices.Delete(events, 0, 1)
	}
	return append(events, e)
}

// Add records an event of a node, and returns it for End.
func (r *Record) Add(e Event) *Event {
	if r == nil {
		return nil
	}
	e.Until = max(e.Until, e.At)
	r.nodes, r.Changes, r.Urgent = push(r.nodes, &e), r.Changes+1, r.Urgent+1
	return &e
}

// End ends an open event, unless that is nil.
func (r *Record) End(e *Event, now int64, outcome Reason) {
	if e != nil {
		e.Open, e.Until, e.Outcome = false, max(now, e.At), outcome
		r.Changes, r.Urgent = r.Changes+1, r.Urgent+1
	}
}

// Count records what has happened to a group, as part of a storm if there is one.
func (r *Record) Count(kind Kind, reason Reason, peer raft.NodeID, now int64, sample Sample) {
	if r == nil {
		return
	}
	e := r.storm(kind, reason, peer, now)
	e.Until, e.Count, r.Changes = max(e.Until, now), e.Count+1, r.Changes+1
	if sample.From != 0 {
		e.Entries += int(sample.Through - sample.From + 1)
	}
	if len(e.Samples) < maxSamples {
		e.Samples = append(e.Samples, sample)
	}
	if topic, _, isPartition := strings.Cut(sample.Group, "/"); isPartition && !e.MoreTopics && !slices.Contains(e.Topics, topic) {
		if e.MoreTopics = len(e.Topics) == maxTopics; !e.MoreTopics {
			e.Topics = append(e.Topics, topic)
		}
	}
}

func (r *Record) storm(kind Kind, reason Reason, peer raft.NodeID, now int64) *Event {
	gap, longest := int64(stormGapMilli), int64(stormMilli)
	if kind == SnapshotTaken { // these are routine, and must not push out the rest
		gap, longest = 60*stormMilli, 60*stormMilli
	}
	for _, e := range slices.Backward(r.groups[max(len(r.groups)-searched, 0):]) {
		if e.Kind == kind && e.Reason == reason && e.Peer == peer && now >= e.At && now-e.Until <= gap && now-e.At <= longest {
			return e
		}
	}
	e := &Event{Kind: kind, Reason: reason, Peer: peer, At: now, Until: now}
	r.groups = push(r.groups, e)
	return e
}

// Shift moves every time by a step of the wall clock, so that each event keeps its age.
func (r *Record) Shift(milli int64) {
	if r == nil {
		return
	}
	for _, e := range slices.Concat(r.nodes, r.groups) {
		e.At, e.Until = e.At+milli, e.Until+milli
	}
	r.Changes++
}

// Events returns those of nodes and then those of groups, each in the order of recording. Any goroutine may read them.
func (r *Record) Events() []Event {
	if r == nil {
		return nil
	}
	events := make([]Event, 0, len(r.nodes)+len(r.groups))
	for _, e := range slices.Concat(r.nodes, r.groups) {
		events = append(events, *e) // its lists only ever grow
	}
	return events
}
