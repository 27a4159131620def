package diagnose

import (
	"slices"

	"github.com/quorlog/quorlog/internal/event"
)

// A thread is an incident in the making.
type thread struct {
	cause        Cause
	nodes        []int32
	began, ended int64
	open         bool
	// reach is when the last thing that came of it happened.
	reach int64
	// root is the event that revealed it.
	root Event
	// links are the pairs of nodes that lost each other.
	links   [][2]int32
	effects []Event
}

// absent reports whether the node's process was not running.
func (t *thread) absent() bool {
	return t.cause == ProcessCrashed || t.cause == Shutdown || t.cause == DiskReplaced || t.root.Kind == event.Stopped || t.root.Kind == event.Started
}

func (t *thread) has(node int32) bool { return slices.Contains(t.nodes, node) }

func (t *thread) overlaps(from, to, leeway int64) bool {
	return t.began-leeway <= to && from <= t.ended+leeway
}

func (t *thread) stretch(e Event) {
	t.began, t.ended, t.open = min(t.began, e.At), max(t.ended, e.Until), t.open || e.Open
}

func (t *thread) matters() bool {
	brief := t.ended-t.began < noticeable && !t.open
	return len(t.effects)+len(t.links) > 0 || !brief || (t.cause != ProcessPaused && t.cause != DiskSlow)
}

// touches takes a fault of a node to touch every topic that has a replica there.
func (t *thread) touches(topic string, hosts []int32) bool {
	return topic == "" || slices.ContainsFunc(t.effects, func(e Event) bool { return e.concerns(topic) }) ||
		(t.cause != Rebalance && t.root.Count == 0 && slices.ContainsFunc(hosts, t.has))
}

func (q *inquest) begin(cause Cause, root Event, nodes ...int32) *thread {
	t := &thread{cause: cause, nodes: union(nil, nodes...), began: root.At, ended: root.Until, open: root.Open, root: root}
	q.threads = append(q.threads, t)
	return t
}

// latest returns the last thread to have begun, of those that fit, or nil.
func (q *inquest) latest(fits func(*thread) bool) (found *thread) {
	for _, t := range q.threads {
		if fits(t) && (found == nil || t.began >= found.began) {
			found = t
		}
	}
	return found
}

// join adds an event to a node's recent thread of the same cause, or begins one.
func (q *inquest) join(cause Cause, e Event, node int32, leeway int64) *thread {
	t := q.latest(func(t *thread) bool { return t.cause == cause && t.has(node) && t.overlaps(e.At, e.Until, leeway) })
	if t == nil {
		return q.begin(cause, e, node)
	}
	t.stretch(e)
	return t
}
