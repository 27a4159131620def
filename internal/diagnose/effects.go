package diagnose

import (
	"slices"

	"github.com/quorlog/quorlog/internal/event"
)

// noteDisks takes the controller's word, or a recovery's, that a node's absence was the loss of its disk.
func (q *inquest) noteDisks(e Event) {
	if e.Kind != event.DiskReplaced && e.Kind != event.Recovered {
		return
	}
	peer := int32(e.Peer)
	t := q.latest(func(t *thread) bool {
		return t.has(peer) && (t.absent() || t.cause == UnknownCause) && t.began <= e.At+slack && t.ended+aftermath >= e.At
	})
	if t == nil {
		t = q.begin(DiskReplaced, e, peer)
	} else if t.cause != DiskDamaged {
		t.cause = DiskReplaced
	}
	t.effects = append(t.effects, e)
}

// noteOrders finds the moves and handovers that no fault brought about.
func (q *inquest) noteOrders(e Event) {
	peer := int32(e.Peer)
	switch {
	case e.Kind == event.Drained:
		q.begin(Rebalance, e, peer)
		return
	case e.Kind != event.Moved && (e.Kind != event.Resigned || e.Reason != event.Rebalancing):
		return
	}
	t := q.latest(func(t *thread) bool {
		if t.cause == Rebalance {
			return t.began <= e.At+slack && e.At <= t.ended+aftermath
		}
		// A leadership that goes back to a node, or a replica that is taken from one, is the end of that node's trouble.
		return t.has(peer) && t.matters() && t.root.Kind != event.Damaged && t.began <= e.At && e.At <= max(t.ended, t.reach)+aftermath
	})
	if t == nil {
		t = q.begin(Rebalance, e)
	}
	if t.cause == Rebalance {
		t.stretch(e)
		if t.root.Kind != event.Drained && peer != 0 {
			t.nodes = union(t.nodes, peer)
		}
		if t.root.Kind != event.Drained && e.Kind == event.Resigned {
			t.nodes = union(t.nodes, e.Node)
		}
	}
	t.effects, t.reach = append(t.effects, e), max(t.reach, e.Until)
}

// noteEffects gives each election, and what goes with one, to the incident that best accounts for it.
func (q *inquest) noteEffects(e Event) {
	switch e.Kind {
	case event.Elected, event.Truncated, event.SnapshotInstalled, event.Repaired, event.Fenced, event.GivenUp, event.Resigned:
	default:
		return
	}
	if e.Reason == event.Founding || e.Reason == event.Rebalancing {
		return
	}
	subject := e.Node
	if e.Peer != 0 && (e.Kind == event.Elected || e.Kind == event.Fenced || e.Kind == event.GivenUp) {
		subject = int32(e.Peer)
	}
	handedOver := func(t *thread) bool {
		return e.Kind == event.Elected && slices.ContainsFunc(t.effects, func(r Event) bool {
			return r.Kind == event.Resigned && r.Reason == event.Rebalancing && r.Node == subject && r.At-slack/2 <= e.At && e.At <= r.Until+slack/2
		})
	}
	during := func(t *thread) bool {
		return t.overlaps(e.At, e.At, slack) && (e.Kind != event.Repaired || t.cause == DiskDamaged)
	}
	fault := func(t *thread) bool { return t.cause != Rebalance && during(t) }
	after := func(t *thread) bool {
		return t.has(subject) && t.began <= e.At && (e.At <= t.ended+aftermath || e.Kind == event.Repaired) && t.matters() &&
			(e.Kind != event.Repaired || t.cause == DiskDamaged)
	}
	for _, fits := range []func(*thread) bool{
		handedOver,
		func(t *thread) bool { return t.has(subject) && fault(t) && t.root.Kind != event.Damaged }, // damage seldom deposes anyone
		func(t *thread) bool { return t.has(subject) && fault(t) },
		func(t *thread) bool { return during(t) && t.matters() },
		after,
	} {
		if t := q.latest(fits); t != nil {
			if t.effects, t.reach = append(t.effects, e), max(t.reach, e.Until); e.Kind == event.Repaired {
				t.stretch(e)
			}
			return
		}
	}
	if e.Kind != event.SnapshotInstalled && e.Kind != event.Repaired && e.Reason != event.Starting {
		t := q.join(UnknownCause, e, subject, slack)
		t.effects = append(t.effects, e)
	}
}
