package txn

import (
	"io"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/coordinator"
	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/raft"
)

// A Coordinator is one node's replica of a coordinator. It is an engine.Machine.
type Coordinator struct {
	node    *Node
	replica *engine.Replica
	desk    coordinator.Desk
	state
	// overlay is set while the desk serves.
	overlay *overlay
}

// Apply implements engine.Machine.
func (c *Coordinator) Apply(entries raft.Entries) error { return coordinator.Apply(entries, c.apply) }

// Snapshot implements engine.Machine.
func (c *Coordinator) Snapshot() (func(io.Writer) error, error) {
	return engine.WriteBytes(c.encode()), nil
}

// Restore implements engine.Machine.
func (c *Coordinator) Restore(_ raft.Position, snapshot io.Reader) (func() error, error) {
	restored, err := readState(snapshot)
	return func() error {
		c.state = restored
		return nil
	}, err
}

// lead takes up each transaction where the last leader left it.
func (c *Coordinator) lead() {
	c.overlay = &overlay{accounts: map[string]*live{}}
	for _, a := range c.busy() {
		t, left := c.open(a.id), a.timeout
		if t.inDoubt() {
			left = 0
		} else if c.replica.ClockAgrees() {
			left -= time.Duration(min(max(c.node.engine.UnixMilli()-a.started, 0), a.timeout.Milliseconds())) * time.Millisecond
		}
		t.deadline = t.now() + max(left, pulse) // Its producer has yet to find this node.
		t.advance()
	}
	c.scheduleSweep()
}

func (c *Coordinator) abandon() {
	o := c.overlay
	c.overlay = nil
	o.sweeper.Stop()
	o.resume(kerr.NotCoordinator)
	for _, id := range slices.Sorted(maps.Keys(o.accounts)) {
		t := o.accounts[id]
		t.timer.Stop()
		for _, w := range t.waiters {
			w.resume(kerr.CoordinatorNotAvailable)
		}
	}
}

// scheduleSweep has the ids that have outlived their use forgotten, through the log.
func (c *Coordinator) scheduleSweep() {
	e, options := c.node.engine, c.node.options
	c.overlay.sweeper = e.After(min(time.Minute, options.Retention/4), func() {
		if !c.desk.Serving() {
			return
		}
		coordinator.Transactions.Spread(c.replica)
		if before := e.UnixMilli() - options.Retention.Milliseconds(); c.oldest != nil && c.oldest.updated < before && c.replica.ClockAgrees() {
			_, _ = c.replica.Append(appendTrim([]byte{formatVersion}, options.MaxBytes, before)) // or else at the next sweep
		}
		c.scheduleSweep()
	})
}

// A request is one question about one id.
type request struct {
	id string
	// readOnly is set if decide writes nothing, so that no disk can hold it up.
	readOnly bool
	// afterMarkers puts off a success until the last transaction's markers are all committed.
	afterMarkers bool
	// decide returns nil or a refusal. Or it changes nothing, and returns what it needs first.
	decide func(*live) *kerr.Error
	// answer is given the coordinator.Verdict on that.
	answer func(*kerr.Error)

	ticket coordinator.Request
}

var (
	errNeedsMarkers    = new(kerr.Error)
	errNeedsProducerID = new(kerr.Error)
	errPaused          = new(kerr.Error)
)

func (n *Node) serve(r *request) {
	c := n.coordinators[coordinator.IndexOf(r.id)]
	switch refusal := checkID(r.id); {
	case refusal != nil:
		r.answer(refusal)
	case c == nil:
		r.answer(kerr.NotCoordinator)
	default:
		r.ticket = coordinator.Request{ReadOnly: r.readOnly, Refuse: r.answer, Decide: func() { c.run(r) }}
		c.desk.Serve(&r.ticket)
	}
}

func (c *Coordinator) run(r *request) {
	t := c.open(r.id)
	again := func(err *kerr.Error) {
		if err != nil {
			r.answer(err)
		} else {
			c.node.serve(r)
		}
	}
	switch result := r.decide(t); result {
	case errNeedsMarkers:
		t.whenMarked(again)
	case errPaused:
		t.whenResumed(again)
	case errNeedsProducerID:
		c.node.topics.WithProducerIDs(func(err error) { again(coordinator.Verdict(nil, err)) })
	default:
		t.conclude(func(err error) {
			if verdict := coordinator.Verdict(result, err); verdict == nil && r.afterMarkers {
				t.whenMarked(r.answer)
			} else {
				r.answer(verdict)
			}
		})
	}
	t.advance()
}
