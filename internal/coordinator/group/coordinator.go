package group

import (
	"errors"
	"io"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/raft"
)

// A Coordinator is one node's replica of a coordinator. It is an engine.Machine.
type Coordinator struct {
	node    *Node
	index   int
	replica *engine.Replica
	state
	// overlay is set while the replica leads and knows all that is committed.
	overlay *overlay

	// held are the requests that wait, in order, for an election or the disk.
	held  []*request
	retry *engine.Timer
}

// A request is one question about one group.
type request struct {
	group string
	// readOnly is set if decide writes nothing, so that no disk can hold it up.
	readOnly bool
	// decide returns nil, a refusal, or one of errParked and errAnswered.
	decide func(*live) *kerr.Error
	// answer is given what decide returned, once that is certain. Or else it is
	// given NOT_COORDINATOR if the request has had no effect, and
	// COORDINATOR_NOT_AVAILABLE if it may have. Every client retries both.
	answer func(*kerr.Error)

	// blocked is set while the request waits for the topics to be refreshed.
	blocked bool
	until   raft.Time
}

var (
	// errParked says that the group has kept the request, to answer it later.
	errParked = new(kerr.Error)
	// errAnswered says that the request has had its answer.
	errAnswered = new(kerr.Error)
)

// holdElections is how long a request is held, in election timeouts.
const holdElections = 3

// Apply implements engine.Machine.
func (c *Coordinator) Apply(entries raft.Entries) error {
	for entry := range entries.All() {
		if entry.Kind() != raft.KindData {
			continue
		}
		if err := c.apply(entry.Payload()); err != nil {
			return err
		}
	}
	return nil
}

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

func (c *Coordinator) serving() bool {
	return c.overlay != nil && c.overlay.term == c.replica.Leading()
}

func (c *Coordinator) changed() {
	if o := c.overlay; o != nil && !c.serving() {
		c.overlay = nil
		o.sweeper.Stop()
		for _, id := range slices.Sorted(maps.Keys(o.groups)) {
			o.groups[id].abandon()
		}
	}
	if c.overlay == nil && c.replica.Leading() != 0 && c.node.directoryIndex() >= c.directory {
		c.lead()
	}
	for len(c.held) > 0 && (c.ready(c.held[0]) || c.held[0].until <= c.node.engine.Now()) {
		r := c.held[0]
		c.held[0], c.held = nil, c.held[1:]
		c.run(r)
	}
	if c.retry.Stop(); len(c.held) > 0 || (c.overlay == nil && c.replica.Leading() != 0) {
		c.retry = c.node.engine.After(c.node.engine.Timing().Heartbeat, c.replica.Touch)
	}
	if c.replica.Err() != nil && c.node.coordinators[c.index] == c {
		c.node.coordinators[c.index] = nil
	}
}

// lead gives every member a fresh session, so that a failover expels nobody.
func (c *Coordinator) lead() {
	c.overlay = &overlay{term: c.replica.Leading(), groups: map[string]*live{}}
	for _, id := range slices.Sorted(maps.Keys(c.groups)) {
		if c.groups[id].phase != empty {
			g := c.open(id)
			g.renew()
			g.wake(g.now())
		}
	}
	c.scheduleSweep()
}

func (n *Node) serve(r *request) {
	c := n.coordinators[indexOf(r.group)]
	switch refusal := checkGroupID(r.group); {
	case refusal != nil:
		r.answer(refusal)
	case c == nil:
		r.answer(kerr.NotCoordinator)
	default:
		c.serve(r)
	}
}

func (c *Coordinator) serve(r *request) {
	if c.ready(r) && (r.readOnly || len(c.held) == 0) {
		c.run(r)
		return
	}
	e := c.node.engine
	r.until, c.held = e.Now()+holdElections*e.Timing().Election, append(c.held, r)
	c.replica.Touch()
}

// ready reports whether waiting could not change what becomes of a request.
func (c *Coordinator) ready(r *request) bool {
	if !c.serving() {
		return c.replica.Err() != nil || c.replica.Raft().Role() != raft.Leader
	}
	if r.readOnly {
		return true
	}
	err := c.replica.Accepting()
	return !r.blocked && (err == nil || errors.Is(err, engine.ErrDiskFull))
}

func (c *Coordinator) run(r *request) {
	switch {
	case !c.serving():
		r.answer(kerr.NotCoordinator)
	case !r.readOnly && c.replica.Accepting() != nil:
		r.answer(kerr.CoordinatorNotAvailable)
	default:
		g := c.open(r.group)
		if result := r.decide(g); result != errParked && result != errAnswered {
			g.reply(r.answer, result)
		}
		g.conclude()
	}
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
		switch {
		case err == nil:
			r.answer(r.result)
		case errors.Is(err, engine.ErrNotCommitted):
			r.answer(kerr.NotCoordinator)
		default:
			r.answer(kerr.CoordinatorNotAvailable)
		}
	}
}

// confirm answers a decision that wrote nothing, once what it read is known to
// be committed and current. A deposed leader's refusal could otherwise make a
// member in good standing join anew, and its offsets make one read twice.
func (c *Coordinator) confirm(inFlight bool, rs replies) {
	term := c.overlay.term
	end := func(err error) {
		if err != nil || c.replica.Leading() != term {
			err = engine.ErrNotCommitted
		}
		rs.Ended(err)
	}
	barrier := func(err error) {
		if err != nil {
			end(err)
		} else {
			c.replica.Barrier(holdElections*c.node.engine.Timing().Election, end)
		}
	}
	if inFlight {
		c.replica.Await(engine.OutcomeFunc(barrier))
	} else {
		barrier(nil)
	}
}

func code(err *kerr.Error) int16 {
	if err == nil {
		return 0
	}
	return err.Code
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
