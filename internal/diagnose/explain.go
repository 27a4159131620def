package diagnose

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/quorlog/quorlog/internal/controller"
	"github.com/quorlog/quorlog/internal/event"
	"github.com/quorlog/quorlog/internal/operator"
)

// Incidents are found in three steps. What a node saw of itself is the best
// evidence, so that comes first. Each lost link is then put down to one of
// those, or else to the network. Last, elections and the like go to the
// incident that was under way.

// These are in milliseconds.
const (
	// slack allows for the time that it takes to notice something, and for what is left of the clocks' differences.
	slack = 2000
	// aftermath is how long after a node's return its leaderships are handed back.
	aftermath = 15_000
	// noticeable is the least pause or stall that is an incident even if nothing came of it.
	noticeable = 1000
)

// ExplainOptions say which incidents are wanted.
type ExplainOptions struct {
	// Since is how long ago they may have ended. Zero is any time.
	Since time.Duration
	// Topic, if set, leaves out those that did not touch it.
	Topic string
	// Hidden, if set, says which topics must not be named.
	Hidden func(topic string) bool
}

// ErrUnknownTopic refuses a topic that does not exist, and of which no record tells.
var ErrUnknownTopic = errors.New("there is no such topic")

// Explain merges the records of the nodes that answer.
func Explain(ctx context.Context, source Source, options ExplainOptions) (Explanation, error) {
	p := &panel{source: source, hidden: options.Hidden}
	testimonies, err := p.askAll(ctx, operator.Inquiry{Events: true, Groups: options.Topic != ""})
	if err != nil {
		return Explanation{}, err
	}
	x := Interpret(testimonies, time.Now(), options)
	if options.Topic != "" && len(x.Incidents) == 0 && hostsOf(options.Topic, newest(testimonies).Groups) == nil {
		return x, ErrUnknownTopic
	}
	return x, nil
}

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

type inquest struct {
	now      int64
	answered []int32
	// events are in order of time.
	events  []Event
	threads []*thread
	losses  controller.Losses
}

// Interpret is Explain for testimonies whose events are all on the clock that reads now.
func Interpret(testimonies []operator.Testimony, now time.Time, options ExplainOptions) Explanation {
	latest := newest(testimonies)
	q, x := &inquest{now: now.UnixMilli(), losses: controller.Losses{}}, Explanation{Incidents: []Incident{}}
	q.answered, x.Silent = attendance(latest.Nodes, testimonies)
	var links []Event
	for _, t := range testimonies {
		own := make([]Event, len(t.Events))
		for i, e := range t.Events {
			// Nobody awaits a node that has been removed.
			member := e.Peer == 0 || slices.ContainsFunc(latest.Nodes, func(n operator.Contact) bool { return n.ID == int32(e.Peer) })
			if e.Open = e.Open && member; e.Open {
				e.Until = q.now
			}
			if own[i] = (Event{Node: int32(t.Node), Event: e}); e.Kind == event.LinkLost {
				links = append(links, own[i])
			}
		}
		q.losses.Add(t.Losses...)
		q.readOwn(own)
		q.events = append(q.events, own...)
	}
	byTime := func(a, b Event) int { return cmp.Compare(a.At, b.At) }
	slices.SortStableFunc(q.events, byTime)
	slices.SortStableFunc(links, byTime)
	for _, resumed := range []bool{false, true} { // the first reveal the absences that account for some of the rest
		for _, e := range links {
			if resumed == (e.Outcome == event.Resumed) {
				q.blameLink(e, links)
			}
		}
	}
	for _, step := range []func(Event){q.noteDisks, q.noteOrders, q.noteEffects} {
		for _, e := range q.events {
			step(e)
		}
	}

	var from int64
	if options.Since > 0 {
		from = q.now - options.Since.Milliseconds()
	}
	hosts := hostsOf(options.Topic, latest.Groups)
	for _, t := range q.threads {
		if max(t.ended, t.reach) >= from && t.matters() && t.touches(options.Topic, hosts) {
			x.Incidents = append(x.Incidents, q.word(t))
		}
	}
	slices.SortStableFunc(x.Incidents, func(a, b Incident) int { return a.Began.Compare(b.Began) })
	x.Events = slices.DeleteFunc(q.events, func(e Event) bool {
		return e.Until < from || (e.Count > 0 && options.Topic != "" && !e.concerns(options.Topic))
	})
	return x
}

func hostsOf(topic string, groups []operator.Group) (nodes []int32) {
	for _, g := range groups {
		if named(g.Name).Topic == topic {
			for _, node := range g.Hosts {
				nodes = union(nodes, int32(node))
			}
		}
	}
	return nodes
}

func (e Event) concerns(topic string) bool { return e.MoreTopics || slices.Contains(e.Topics, topic) }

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
	if e.Outcome == event.Resumed || mutual {
		q.blameNetwork(e)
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
