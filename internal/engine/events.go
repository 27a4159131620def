package engine

import (
	"errors"
	"maps"
	"slices"

	"github.com/quorlog/quorlog/internal/event"
	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/store"
)

const (
	// stallBeats of silence from the process or its disk are an event.
	stallBeats = 5
	// unheardElections pass after a start, before a peer counts as missing.
	unheardElections = 3
)

// chronicle is the node's event record. Only a tended node has one.
type chronicle struct {
	*event.Record
	diary *Diary
	// urgent is the record's count at the latest save.
	urgent uint64
	// waitedBeats have passed with writes waiting, since durable last moved. A pause counts as one.
	durable       raft.WriteSeq
	waitedBeats   int
	stalled, full *event.Event
	diskFailed    bool
}

type storedEvents struct {
	SavedAt int64         `json:"saved_at"`
	Events  []event.Event `json:"events"`
}

// Events returns the node's record.
func (e *Engine) Events() []event.Event { return e.events.Events() }

func (e *Engine) openEvents() {
	if !e.options.Tended || e.options.Offline {
		return
	}
	var stored storedEvents
	diary, found := e.OpenDiary(store.EventsNote, &stored)
	if !found {
		stored = storedEvents{}
	}
	e.events = chronicle{Record: event.Restore(stored.Events, stored.SavedAt), diary: diary}
	reason := event.Crashed
	for _, earlier := range stored.Events {
		switch earlier.Kind {
		case event.Started:
			reason = event.Crashed
		case event.Stopped:
			reason = event.Clean
		}
	}
	if e.store.Founding() == nil {
		if reason = event.Fresh; e.store.SetAside() {
			reason = event.SetAside
		}
	}
	e.note(event.Event{Kind: event.Started, Reason: reason})
}

// note records an event of a node, as of now unless it has a time.
func (e *Engine) note(happened event.Event) *event.Event {
	if happened.At == 0 {
		happened.At = e.UnixMilli()
	}
	return e.events.Add(happened)
}

func (e *Engine) wallTimeOf(at raft.Time) int64 { return e.UnixMilli() - (e.now - at).Milliseconds() }

func (e *Engine) captureEvents() any {
	e.events.urgent = e.events.Urgent
	return storedEvents{SavedAt: e.UnixMilli(), Events: e.Events()}
}

// keepEvents runs at each tick.
func (e *Engine) keepEvents() {
	c := &e.events
	if c.Record == nil {
		return
	}
	e.noteStall()
	age := e.options.Timing.Election
	if c.Urgent != c.urgent {
		age = 0
	}
	c.diary.Keep(c.Changes, age, e.captureEvents)
}

func (e *Engine) closeEvents() {
	if c := &e.events; c.Record != nil {
		c.diary.Close(c.Changes, e.captureEvents)
	}
}

// notePause relies on the tick: turns are otherwise never further apart than that.
func (e *Engine) notePause(lastTurn raft.Time) {
	if e.now-lastTurn > stallBeats*e.options.Timing.Heartbeat && e.err == nil {
		e.note(event.Event{Kind: event.Paused, At: e.wallTimeOf(lastTurn), Until: e.UnixMilli()})
	}
}

func (e *Engine) noteStall() {
	c, d := &e.events, &e.disk
	if d.durable != c.durable || d.durable >= d.staged || e.fullness == exhausted {
		c.End(c.stalled, e.UnixMilli(), "")
		c.durable, c.waitedBeats, c.stalled = d.durable, 0, nil
	} else if c.waitedBeats++; c.waitedBeats == stallBeats {
		c.stalled = e.note(event.Event{Kind: event.DiskStalled, At: e.wallTimeOf(e.now - stallBeats*e.options.Timing.Heartbeat), Open: true})
	}
}

func (e *Engine) noteFullness() {
	if c := &e.events; e.fullness == roomy {
		c.End(c.full, e.UnixMilli(), "")
		c.full = nil
	} else if c.full == nil {
		c.full = e.note(event.Event{Kind: event.DiskFull, Open: true})
	}
}

func (e *Engine) onStoreFailed(err error) {
	e.events.diskFailed = true
	e.fail(err)
}

func (e *Engine) noteStop(cause error) {
	stopped := event.Event{Kind: event.Stopped, Reason: event.Failed, Detail: cause.Error()}
	if e.events.diskFailed {
		stopped.Reason = event.DiskFailed
	} else if errors.Is(cause, ErrStopped) {
		stopped.Reason, stopped.Detail = event.Clean, ""
	}
	e.note(stopped)
}

// noteLost is for a link that was up.
func (l *link) noteLost() {
	e, reason := l.engine, event.Closed
	switch {
	case e.err != nil:
		return
	case l.stopping || slices.Contains(e.directory.Removed, l.member()):
		reason = event.Leaving
	case e.now-l.heard > e.options.Timing.Election:
		reason = event.Silent
	}
	l.outage = e.note(event.Event{Kind: event.LinkLost, Reason: reason, Peer: l.node, At: e.wallTimeOf(l.heard), Open: true})
}

// noteUnheard runs at each tick.
func (l *link) noteUnheard() {
	e := l.engine
	if l.run != 0 || l.outage != nil || e.events.Record == nil || e.now < unheardElections*e.options.Timing.Election {
		return
	}
	if _, member := e.directory.Node(l.node); member && e.directory.replayed() {
		l.outage = e.note(event.Event{Kind: event.LinkLost, Reason: event.Unheard, Peer: l.node, At: e.wallTimeOf(0), Open: true})
	}
}

// noteBack is for a link that is down, before it takes up a packet's header.
func (l *link) noteBack(h header) {
	var outcome event.Reason
	switch {
	case l.run == 0:
	case h.fromDisk != l.disk:
		outcome = event.NewDisk
	case h.run != l.run:
		outcome = event.Restarted
	default:
		outcome = event.Resumed
	}
	l.engine.events.End(l.outage, l.engine.UnixMilli(), outcome)
	l.outage = nil
}

// noteChange runs before a change is applied. Only the leader records it, since others may be replaying old ones.
func (d *directoryMachine) noteChange(c Change) {
	e := d.engine
	if e.events.Record == nil || d.replica.Leading() == 0 {
		return
	}
	for _, node := range slices.Sorted(maps.Keys(c.SetStates)) {
		was, _ := d.Node(node)
		is := c.SetStates[node]
		for _, change := range []struct {
			kind event.Kind
			made bool
		}{
			{event.Fenced, is.Fenced && !was.Fenced}, {event.Unfenced, was.Fenced && !is.Fenced},
			{event.GivenUp, is.Lost && !was.Lost}, {event.Drained, is.Draining && !was.Draining},
		} {
			if change.made {
				e.note(event.Event{Kind: change.kind, Peer: node})
			}
		}
	}
	if c.PutNode != nil {
		if was, known := d.Node(c.PutNode.Node); known && was.Disk != c.PutNode.Disk {
			e.note(event.Event{Kind: event.DiskReplaced, Peer: was.Node})
		}
	}
	for _, g := range c.PutGroups {
		was, existed := d.Groups[g.ID]
		if !existed || g.Revision == was.Revision {
			continue
		}
		if leavers := without(was.Voters, g.Voters); len(leavers) > 0 {
			e.events.Count(event.Moved, "", leavers[0], e.UnixMilli(), event.Sample{Group: g.Name})
		} else if joiners := without(g.Voters, was.Voters); len(joiners) > 0 {
			e.events.Count(event.Moved, event.Joining, joiners[0], e.UnixMilli(), event.Sample{Group: g.Name})
		}
	}
}

func (e *Engine) noteRecovery(s *settlement, goneBefore []raft.Member) {
	var noted []raft.NodeID
	for _, m := range without(s.Gone, goneBefore) {
		if !slices.Contains(noted, m.Node) {
			noted = append(noted, m.Node)
			e.note(event.Event{Kind: event.Recovered, Peer: m.Node})
		}
	}
}

// reign is what a replica remembers, to say why its leader changed.
type reign struct {
	// former is the last other node that it knew to lead.
	former raft.NodeID
	// heir is whom it last tried to hand over to, which may be anyone, until handingUntil.
	heir         raft.NodeID
	handingUntil raft.Time
}

func (r *Replica) note(kind event.Kind, reason event.Reason, peer raft.NodeID) {
	if e := r.engine; e.events.Record != nil {
		e.events.Count(kind, reason, peer, e.UnixMilli(), event.Sample{Group: r.Name(), Term: r.raft.Term(), Commit: r.raft.Commit()})
	}
}

func (r *Replica) noteElected() {
	reason := event.Succeeding
	if r.raft.TermStart() == 1 {
		reason, r.reign.former = event.Founding, 0
	} else if r.reign.former == 0 {
		reason = event.Starting
	}
	r.note(event.Elected, reason, r.reign.former)
	r.reign = reign{former: r.engine.self.Node}
}

func (r *Replica) noteResigned() {
	e, reason := r.engine, event.NoMajority
	var heir raft.NodeID
	if e.now <= r.reign.handingUntil {
		heir = r.reign.heir
	}
	switch {
	case errors.Is(r.err, ErrDeleted):
		return
	case e.handover != nil || e.err != nil:
		reason = event.Leaving
	case errors.Is(r.err, ErrRemoved) || !r.raft.Config().IsVoter(e.self):
		reason = event.Rebalancing
	case r.err != nil || r.repair.damaged && heir == 0:
		reason = event.Damage
	case heir != 0 && r.barredBy(e.fullness):
		reason = event.NoRoom
	case heir != 0:
		reason = event.Rebalancing
	case r.raft.Role() != raft.Resigned:
		reason = event.Deposed
	case e.events.stalled != nil:
		reason = event.DiskHung
	}
	r.note(event.Resigned, reason, heir)
}

// noteTruncation compares a message with the log that it is about to change.
func (r *Replica) noteTruncation(m raft.Message) {
	e, log, commit := r.engine, r.raft.Log(), r.raft.Commit()
	if e.events.Record == nil || m.Type != raft.MsgAppend || m.At.Index >= log.Last || m.Term < r.raft.Term() ||
		(m.At.Index > commit && !log.Holds(m.At)) {
		return
	}
	for entry := range m.Entries.From(commit + 1).All() {
		if entry.Index() > log.Last {
			return
		}
		if !log.Holds(entry.Position()) {
			e.events.Count(event.Truncated, "", m.From.Node, e.UnixMilli(),
				event.Sample{Group: r.Name(), Term: log.TermAt(entry.Index()), Commit: commit, From: entry.Index(), Through: log.Last})
			return
		}
	}
}
