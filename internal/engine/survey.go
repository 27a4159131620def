package engine

import (
	"slices"
	"time"

	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/wire"
)

// In a tended cluster the directory's leader keeps a Contact for each node.
// Any packet counts as a heartbeat when it arrives, so no queue can delay one.
// The rest comes from a survey, twice in each election timeout.

// A Contact is what the directory's leader has learned of a node in its term.
type Contact struct {
	// Silence is how long nobody has heard the node. It leaves out any time in
	// which the leader was itself paused or cut off.
	Silence time.Duration
	// Answering says that the node has lately answered a survey, and CaughtUp
	// that it had by then acted on the directory.
	Answering, CaughtUp bool
	// Room is the node's Engine.Room.
	Room int64
	// Led are the groups that the node led at LedAt. See SurveyGroups.
	Led   []LedGroup
	LedAt raft.Time

	answeredAt raft.Time
}

// A LedGroup is what a leader reports of its group.
type LedGroup struct {
	ID    raft.GroupID
	Bytes int64
	// Percent is how much of the log the learner that is furthest behind has, under the plan of this Revision.
	Percent  int
	Revision uint64
}

type watch struct {
	term               raft.Term
	tickedAt, surveyAt raft.Time
	// surveyed is how much of the directory was applied at the last survey, and
	// due at the one before. A node that has reached due is caught up.
	surveyed, due raft.Index
	own           Contact
}

// Contact is for the directory's leader. Elsewhere it returns the zero Contact.
func (e *Engine) Contact(node raft.NodeID) Contact {
	l := e.findLink(node)
	switch {
	case e.watch.term == 0 || e.watch.term != e.directory.replica.Leading():
		return Contact{}
	case node == e.self.Node:
		own := e.watch.own
		own.Answering, own.CaughtUp, own.Room = e.handover == nil, true, e.Room()
		return own
	case l == nil:
		return Contact{}
	}
	c := l.contact
	if l.heard >= e.watch.tickedAt { // the next tick has yet to count it
		c.Silence = 0
	}
	record, _ := e.directory.Node(node)
	c.Answering = l.up && !l.stopping && record.Member == l.member() &&
		c.answeredAt >= l.upSince && c.Answering && e.now-c.answeredAt < 2*e.options.Timing.Election
	c.CaughtUp = c.CaughtUp && c.Answering
	return c
}

// watchNodes runs at each tick.
func (e *Engine) watchNodes() {
	if !e.options.Tended {
		return
	}
	w, directory, timing := &e.watch, e.directory.replica, e.options.Timing
	if term := directory.Leading(); term != w.term {
		*w = watch{term: term, tickedAt: e.now, surveyed: directory.applied}
		for _, l := range e.links {
			l.contact = Contact{}
		}
	}
	if w.term == 0 {
		return
	}
	witnessed := min(e.now-w.tickedAt, 2*timing.Heartbeat)
	if !e.hearsMajority() {
		witnessed = 0
	}
	for _, l := range e.links {
		if l.contact.Silence += witnessed; l.heard >= w.tickedAt {
			l.contact.Silence = 0
		}
	}
	if w.tickedAt = e.now; e.now >= w.surveyAt {
		w.surveyAt, w.due, w.surveyed = e.now+timing.Election/2, w.surveyed, directory.applied
		e.survey(false)
	}
}

func (e *Engine) hearsMajority() bool {
	voters, heard := e.directory.replica.raft.Config().Voters, 0
	for _, m := range voters {
		at, up := (*raftHost)(e.directory.replica).Contact(m)
		if m == e.self || (up && e.now-at < e.options.Timing.Election/2) {
			heard++
		}
	}
	return 2*heard > len(voters)
}

// SurveyGroups asks each node for its Contact's Led, which takes work for each group.
func (e *Engine) SurveyGroups() {
	e.watch.own.Led, e.watch.own.LedAt = e.ledGroups(), e.now
	e.survey(true)
}

func (e *Engine) survey(withGroups bool) {
	for _, l := range e.links {
		if l.up {
			l.sendBytes(itemSurvey, 0, wire.AppendBool(nil, withGroups))
		}
	}
}

func (e *Engine) ledGroups() (led []LedGroup) {
	for _, r := range e.ordered {
		if r.err == nil && r.id != DirectoryGroup && r.Leading() != 0 {
			led = append(led, LedGroup{ID: r.id, Bytes: r.Bytes(), Percent: r.percentCopied(), Revision: e.directory.Groups[r.id].Revision})
		}
	}
	return led
}

func (e *Engine) onSurvey(l *link, body *wire.Reader) {
	var reconciled raft.Index
	if e.Ready() {
		reconciled = e.directory.reconciled
	}
	var heard []raft.NodeID
	for _, other := range e.links {
		if other.up {
			heard = append(heard, other.node)
		}
	}
	withGroups := body.Bool()
	report := wire.AppendInt(wire.AppendInt(nil, reconciled), e.Room())
	report = wire.AppendBool(wire.AppendList(report, heard, wire.AppendInt), withGroups)
	if withGroups {
		report = wire.AppendList(report, e.ledGroups(), func(b []byte, g LedGroup) []byte {
			b = wire.AppendInt(wire.AppendInt(b, g.ID), g.Bytes)
			return wire.AppendInt(wire.AppendInt(b, g.Percent), g.Revision)
		})
	}
	l.sendBytes(itemReport, 0, report)
}

func (e *Engine) onReport(l *link, body *wire.Reader) {
	c := l.contact
	c.Answering, c.answeredAt = true, e.now
	c.CaughtUp, c.Room = wire.Int[raft.Index](body) >= max(e.watch.due, 1), wire.Int[int64](body)
	heard := wire.List(body, wire.Int[raft.NodeID])
	if body.Bool() {
		c.LedAt, c.Led = e.now, wire.List(body, func(r *wire.Reader) LedGroup {
			return LedGroup{ID: wire.Int[raft.GroupID](r), Bytes: wire.Int[int64](r), Percent: wire.Int[int](r), Revision: wire.Int[uint64](r)}
		})
	}
	if body.Err() != nil {
		return
	}
	l.contact = c
	// A node that only the leader cannot hear is alive, and may be serving.
	for _, other := range e.links {
		if !other.up && slices.Contains(heard, other.node) {
			other.contact.Silence = 0
		}
	}
}
