package group

import (
	"io"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/coordinator"
	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/raft"
)

// A Coordinator is one node's replica of a coordinator. It is an engine.Machine.
type Coordinator struct {
	node    *Node
	replica *engine.Replica
	state
	// overlay is set while the replica leads and knows all that is committed.
	overlay *overlay
	desk    coordinator.Desk
}

// A request is one question about one group.
type request struct {
	group string
	// needsID refuses an empty group id, which the other requests take for the sake of old clients.
	needsID bool
	// readOnly is set if decide writes nothing, so that no disk can hold it up.
	readOnly bool
	// decide returns nil, a refusal, or one of errParked and errAnswered.
	decide func(*live) *kerr.Error
	// answer is given the coordinator.Verdict on what decide returned.
	answer func(*kerr.Error)
	// ticket is its place at the desk.
	ticket coordinator.Request
}

var (
	// errParked says that the group has kept the request, to answer it later.
	errParked = new(kerr.Error)
	// errAnswered says that the request has had its answer.
	errAnswered = new(kerr.Error)
)

// Apply implements engine.Machine.
func (c *Coordinator) Apply(entries raft.Entries) error { return coordinator.Apply(entries, c.apply) }

// Snapshot implements engine.Machine.
func (c *Coordinator) Snapshot() (func(io.Writer) error, error) { return c.capture().write, nil }

// Restore implements engine.Machine.
func (c *Coordinator) Restore(_ raft.Position, snapshot io.Reader) (func() error, error) {
	restored, err := readState(snapshot)
	return func() error {
		c.state = restored
		return nil
	}, err
}

func (c *Coordinator) abandon() {
	o := c.overlay
	c.overlay = nil
	o.sweeper.Stop()
	for _, id := range slices.Sorted(maps.Keys(o.groups)) {
		o.groups[id].abandon()
	}
}

// lead gives every member a fresh session, so that a failover expels nobody.
func (c *Coordinator) lead() {
	c.overlay = &overlay{groups: map[string]*live{}, checks: map[checkKey]*checks{}}
	for _, id := range slices.Sorted(maps.Keys(c.groups)) {
		if c.inherit(id); c.groups[id].phase != empty {
			g := c.open(id)
			g.renew()
			g.wake(g.now())
		}
	}
	c.scheduleSweep()
}

func (n *Node) serve(r *request) {
	c := n.coordinators[coordinator.IndexOf(r.group)]
	switch refusal := CheckID(r.group); {
	case refusal != nil:
		r.answer(refusal)
	case r.group == "" && r.needsID:
		r.answer(kerr.InvalidGroupID)
	case c == nil:
		r.answer(kerr.NotCoordinator)
	default:
		r.ticket.ReadOnly, r.ticket.Refuse, r.ticket.Decide = r.readOnly, r.answer, func() { c.run(r) }
		c.desk.Serve(&r.ticket)
	}
}

func (c *Coordinator) run(r *request) {
	g := c.open(r.group)
	if result := r.decide(g); result != errParked && result != errAnswered {
		g.reply(r.answer, result)
	}
	g.conclude()
}

// A reply is an answer that waits until the decision behind it is certain.
type reply struct {
	answer func(*kerr.Error)
	result *kerr.Error
}

type replies []reply

// Ended implements engine.Outcome.
func (rs replies) Ended(err error) {
	for _, r := range rs {
		r.answer(coordinator.Verdict(r.result, err))
	}
}

func orEmpty(s *string) string {
	if s == nil {
		return ""
	}
	return *s
}

func nullable(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}
