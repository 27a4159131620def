package diagnose

import (
	"slices"

	"github.com/quorlog/quorlog/internal/event"
)

// readOwn goes through one node's record, in its order.
func (q *inquest) readOwn(events []Event) {
	var down *thread
	for _, e := range events {
		switch e.Kind {
		case event.Paused:
			q.join(ProcessPaused, e, e.Node, slack)
		case event.DiskStalled:
			q.join(DiskSlow, e, e.Node, slack)
		case event.DiskFull:
			q.join(DiskFull, e, e.Node, aftermath)
		case event.RolledBack:
			q.join(DiskReplaced, e, e.Node, slack)
		case event.Damaged:
			t := q.join(DiskDamaged, e, e.Node, aftermath)
			t.effects = append(t.effects, e)
		case event.Stopping:
			down = q.begin(Shutdown, e, e.Node)
		case event.Stopped:
			if cause, failed := map[event.Reason]Cause{event.DiskFailed: DiskDamaged, event.Failed: ProcessCrashed}[e.Reason]; failed {
				down = q.begin(cause, e, e.Node)
			} else if down == nil {
				down = q.begin(Shutdown, e, e.Node)
			}
		case event.Started:
			if e.Reason == event.SetAside {
				q.begin(DiskDamaged, e, e.Node)
			} else if down == nil && e.Reason == event.Crashed {
				q.begin(ProcessCrashed, e, e.Node)
			}
			if down != nil {
				down.stretch(e)
			}
			down = nil
		}
	}
}

// blameLink finds out why one node lost another.
func (q *inquest) blameLink(e Event, all []Event) {
	peer := int32(e.Peer)
	t := q.latest(func(t *thread) bool { // a pause explains no loss that is much longer than itself
		return t.cause == ProcessPaused && (t.has(peer) || t.has(e.Node)) && e.Outcome != event.Restarted && e.Outcome != event.NewDisk &&
			t.overlaps(e.At, e.Until, 0) && e.At >= t.began-slack && e.Until <= t.ended+slack && 2*(t.ended-t.began) >= e.Until-e.At
	})
	if t == nil && e.Outcome == event.Resumed && e.Until-e.At < noticeable {
		// A link flickers as a process ends or starts, since its two connections do not close together.
		t = q.latest(func(t *thread) bool {
			return t.absent() && (t.has(peer) || t.has(e.Node)) && t.overlaps(e.At, e.Until, noticeable)
		})
	}
	if t != nil {
		t.links = append(t.links, [2]int32{e.Node, peer})
		return
	}
	// A peer that had lost this node too, for the same long time, was running.
	mutual := e.Reason != event.Unheard && e.Reason != event.Leaving && slices.ContainsFunc(all, func(other Event) bool {
		return other.Node == peer && int32(other.Peer) == e.Node && other.Reason != event.Unheard && other.Reason != event.Leaving &&
			max(other.At-e.At, e.At-other.At) < slack && min(e.Until, other.Until)-max(e.At, other.At) > slack
	})
	if mutual || (e.Outcome == event.Resumed && q.rulesOutPause(e, all)) {
		q.blameNetwork(e)
		return
	}
	if e.Outcome == event.Resumed {
		t = q.join(UnknownCause, e, peer, slack)
		t.links = append(t.links, [2]int32{e.Node, peer})
		return
	}
	for _, away := range q.threads { // the peer's first absence to end after it was last heard
		if away.absent() && away.has(peer) && away.ended >= e.At && (away.began <= e.Until+slack || (e.Outcome == "" && e.Reason != event.Unheard)) &&
			(t == nil || away.ended < t.ended) {
			t = away
		}
	}
	switch silent := !slices.Contains(q.answered, peer); {
	case t != nil:
		if t.stretch(e); e.Reason == event.Leaving && t.root.Kind == event.Started && t.cause == ProcessCrashed {
			t.cause = Shutdown // its record lacks the stop, as a full disk's may
		}
	case e.Reason == event.Leaving:
		t = q.begin(Shutdown, e, peer)
	case e.Outcome == event.Restarted || e.Outcome == event.NewDisk || (e.Reason == event.Closed && (silent || !e.Open)):
		t = q.begin(ProcessCrashed, e, peer)
	case silent || !e.Open:
		t = q.join(UnknownCause, e, peer, slack)
	default:
		q.blameNetwork(e)
		return
	}
	if t.links = append(t.links, [2]int32{e.Node, peer}); e.Outcome == event.NewDisk && t.cause != DiskDamaged {
		t.cause = DiskReplaced
	}
}

// rulesOutPause reports whether a lost peer's record reaches back to that time, and so
// would show a pause, or else the node that lost it was itself lost by another.
func (q *inquest) rulesOutPause(e Event, links []Event) bool {
	return slices.ContainsFunc(q.events, func(own Event) bool { return own.Node == int32(e.Peer) && own.At <= e.Until }) ||
		slices.ContainsFunc(links, func(other Event) bool {
			return int32(other.Peer) == e.Node && max(other.At-e.At, e.At-other.At) < slack
		})
}

// blameNetwork names the one node that all the lost links share, or else every node that has one.
func (q *inquest) blameNetwork(e Event) {
	t := q.latest(func(t *thread) bool { return t.cause == Network && t.overlaps(e.At, e.Until, slack) })
	if t == nil {
		t = q.begin(Network, e)
	}
	t.stretch(e)
	if link := [2]int32{min(e.Node, int32(e.Peer)), max(e.Node, int32(e.Peer))}; !slices.Contains(t.links, link) {
		t.links = append(t.links, link)
	}
	t.nodes = nil
	for _, link := range t.links {
		t.nodes = union(t.nodes, link[:]...)
	}
	shared := slices.DeleteFunc(slices.Clone(t.nodes), func(node int32) bool {
		return slices.ContainsFunc(t.links, func(link [2]int32) bool { return !slices.Contains(link[:], node) })
	})
	if len(shared) > 0 {
		t.nodes = shared
	}
}
