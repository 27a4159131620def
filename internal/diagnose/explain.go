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
