package controller

import (
	"cmp"
	"slices"
	"time"

	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/raft"
)

// DefaultReplaceAfter is how long a node is silent before its replicas are rebuilt elsewhere.
const DefaultReplaceAfter = 5 * time.Minute

// These times are in election timeouts.
const (
	// sessionElections of silence fence a node. A leader with no majority resigns well within it.
	sessionElections = 3
	// steadyElections pass after a node comes or goes, before any balancing.
	steadyElections = 10
	// retryElections pass before a move that lacked room or a leader is thought of again.
	retryElections = 10
	// A round of planning is followed by a rest of one election timeout, and one more for so many groups.
	groupsPerElection = 20_000
)

// A steward is what the controller's leader keeps for its term.
type steward struct {
	term raft.Term
	// refounded is set once no orphan is left. A recovery is recorded before any tending.
	refounded bool
	// nodes are as they have been since nodesAt.
	nodes   []plannedNode
	nodesAt raft.Time
	// planned is how much of the directory the last round saw. Unless that or
	// the nodes change, no round is due before dueAt. None begins before restUntil.
	planned          raft.Index
	dueAt, restUntil raft.Time
	// A round begins with a survey, and is then planned on a worker.
	surveying  bool
	surveyedAt raft.Time
	draft      *draft
	rounds     int
	cramped    map[raft.NodeID]int
}

// A draft is a round, and what it was planned from.
type draft struct {
	layout
	round
	nodesAt raft.Time
	ready   bool
}

// Attach gives the controller the engine that it extends, before that runs.
func (c *Controller) Attach(e *engine.Engine, replaceAfter time.Duration) {
	c.engine, c.replaceAfter = e, cmp.Or(replaceAfter, DefaultReplaceAfter)
}

// Rounds returns how often this node has planned in its latest term as the controller's leader.
func (c *Controller) Rounds() int { return c.steward.rounds }

// Tend implements engine.Extension. Between rounds of planning it does no work for each group.
func (c *Controller) Tend() engine.Change {
	e, s := c.engine, &c.steward
	directory := e.Replica(engine.DirectoryGroup)
	if s.term != directory.Leading() {
		*s = steward{term: directory.Leading()}
	}
	if !s.refounded {
		if change := c.refound(); len(change.PutGroups) > 0 {
			return change
		}
		s.refounded = true
	}
	if states := c.judgeNodes(); len(states) > 0 {
		return engine.Change{SetStates: states}
	}
	nodes := plannedNodes(e.Directory(), func(node raft.NodeID) bool { return e.Contact(node).CaughtUp })
	if !slices.Equal(nodes, s.nodes) {
		s.nodes, s.nodesAt, s.dueAt = nodes, e.Now(), e.Now()
	}
	if s.draft != nil {
		return c.endRound()
	}
	if !s.surveying && e.Now() >= s.restUntil && (e.Now() >= s.dueAt || s.planned != directory.Applied()) {
		s.surveying, s.surveyedAt = true, e.Now()
		e.SurveyGroups()
	}
	awaited := func(n plannedNode) bool {
		contact := e.Contact(n.id)
		return contact.Answering && contact.LedAt < s.surveyedAt
	}
	if s.surveying && (!slices.ContainsFunc(nodes, awaited) || e.Now() >= s.surveyedAt+e.Timing().Election) {
		next := &draft{layout: c.layout(), nodesAt: s.nodesAt}
		s.surveying, s.draft, s.planned, s.rounds = false, next, directory.Applied(), s.rounds+1
		e.Run(func() { next.round = plan(next.layout) }, func() { next.ready = true })
	}
	return engine.Change{}
}

// judgeNodes returns the states that should change.
func (c *Controller) judgeNodes() (states map[raft.NodeID]engine.NodeState) {
	e := c.engine
	session := sessionElections * e.Timing().Election
	for _, n := range e.Directory().Nodes {
		contact, state := e.Contact(n.Node), n.NodeState
		switch {
		case contact.Silence >= session:
			state.Fenced, state.Lost = true, state.Lost || contact.Silence >= c.replaceAfter
		case contact.Answering:
			state.Fenced, state.Lost = state.Fenced && !contact.CaughtUp, false
		}
		if state == n.NodeState {
			continue
		}
		if states == nil {
			states = map[raft.NodeID]engine.NodeState{}
		}
		states[n.Node] = state
	}
	return states
}

func (c *Controller) steadyAt() raft.Time {
	return c.steward.nodesAt + min(steadyElections*c.engine.Timing().Election, c.replaceAfter)
}

// endRound returns those of the draft's steps that still hold, once it is ready.
func (c *Controller) endRound() (change engine.Change) {
	e, s, next := c.engine, &c.steward, c.steward.draft
	if !next.ready {
		return change
	}
	election := e.Timing().Election
	s.draft, s.restUntil = nil, e.Now()+election*time.Duration(1+len(next.groups)/groupsPerElection)
	if next.nodesAt != s.nodesAt {
		return change
	}
	for _, step := range next.steps {
		was := step.group
		if g := e.Directory().Groups[was.id]; slices.Equal(g.Voters, was.voters) && g.Pinned == was.pinned && g.Unsettled == was.unsettled {
			change.PutGroups = append(change.PutGroups, g.MoveTo(step.voters))
		}
	}
	if len(next.cramped) > 0 && len(s.cramped) == 0 {
		e.Logger().Warn("no node has room for some replicas of a lost or draining node: free some space or add a node")
	}
	s.cramped, s.dueAt = next.cramped, raft.Never
	switch {
	case slices.ContainsFunc(next.groups, func(g plannedGroup) bool { return g.from != nil && g.led }):
		s.dueAt = e.Now() // to follow their progress, and their targets' room
	case next.unfinished || slices.ContainsFunc(next.groups, func(g plannedGroup) bool { return g.from != nil }):
		s.dueAt = e.Now() + retryElections*election
	}
	if !next.steady {
		s.dueAt = min(s.dueAt, c.steadyAt())
	}
	return change
}

// ledGroups returns what the leaders have reported since a time.
func (c *Controller) ledGroups(since raft.Time) map[raft.GroupID]engine.LedGroup {
	d := c.engine.Directory()
	led := make(map[raft.GroupID]engine.LedGroup, len(d.Groups))
	for _, n := range d.Nodes {
		if contact := c.engine.Contact(n.Node); contact.LedAt >= since {
			for _, g := range contact.Led {
				led[g.ID] = g
			}
		}
	}
	return led
}

func (c *Controller) layout() layout {
	d, led := c.engine.Directory(), c.ledGroups(c.steward.surveyedAt)
	l := layout{nodes: slices.Clone(c.steward.nodes), steady: c.engine.Now() >= c.steadyAt(), groups: make([]plannedGroup, 0, len(d.Groups))}
	for i := range l.nodes {
		l.nodes[i].room = c.engine.Contact(l.nodes[i].id).Room
	}
	for _, id := range scattered(d) {
		record, topic := d.Groups[id], c.byGroup[id]
		report, isLed := led[id]
		g := plannedGroup{
			id: id, voters: record.Voters, grows: topic == nil || topic.DefaultReplicas,
			pinned: record.Pinned, unsettled: record.Unsettled, led: isLed && !record.Forming, bytes: report.Bytes,
		}
		if record.Move != nil {
			g.from = record.Move.From
		}
		l.groups = append(l.groups, g)
	}
	return l
}

// scattered returns the groups in a fixed order that mixes the topics, so that
// a new node takes a share of each and not the whole of the oldest.
func scattered(d *engine.Directory) []raft.GroupID {
	const golden, inverse = 0x9e3779b97f4a7c15, 0xf1de83e19937733d
	ids := make([]raft.GroupID, 0, len(d.Groups))
	for id := range d.Groups {
		ids = append(ids, id*golden)
	}
	slices.Sort(ids)
	for i := range ids {
		ids[i] *= inverse
	}
	return ids
}
