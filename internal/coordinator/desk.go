package coordinator

import (
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/raft"
)

// LookupTimeout bounds the wait for this node's topics to be up to date.
const LookupTimeout = 500 * time.Millisecond

// Patience is how long a request is held for an election, the disk or another node.
func Patience(e *engine.Engine) time.Duration { return 3 * e.Timing().Election }

// A Desk passes requests to a coordinator while its replica leads, knows all
// that is committed and can write. It holds those that waiting may help.
type Desk struct {
	Replica *engine.Replica
	// MayLead, if set, can put off Lead, which begins a term's service and makes its overlay.
	// Abandon ends it.
	MayLead       func() bool
	Lead, Abandon func()

	// term is zero unless Lead has been called, and Abandon has not.
	term  raft.Term
	held  []*Request
	retry *engine.Timer
}

// A Request is one question to a coordinator.
type Request struct {
	// ReadOnly is set if Decide writes nothing, so that no disk can hold it up.
	ReadOnly bool
	// Blocked holds a request that writes, and those behind it. Touch the replica after clearing it.
	Blocked bool
	// One of these is called, once. After Decide begins, the replica takes an entry.
	Decide func()
	Refuse func(*kerr.Error)

	until raft.Time
}

// Serving reports whether the overlay is that of the term in which the replica leads.
func (d *Desk) Serving() bool { return d.term != 0 && d.term == d.Replica.Leading() }

// Attach gives the replica its machine, and calls closed once the replica is.
func (d *Desk) Attach(machine engine.Machine, closed func()) {
	r := d.Replica
	r.Changed = func() {
		if d.changed(); r.Err() != nil {
			closed()
		}
	}
	// A full cluster is drained by its consumers, which must be able to join and commit, and read only as far as transactions have ended.
	r.Attach(machine, engine.MachineOptions{
		Inline: true, ShortLog: true, UsesReserve: true, SnapshotAfterBytes: r.Engine().Limits().SnapshotAfterBytes / 4,
	})
}

// Apply gives a machine's apply each decision among entries.
func Apply(entries raft.Entries, apply func(decision []byte) error) error {
	for entry := range entries.All() {
		if entry.Kind() != raft.KindData {
			continue
		}
		if err := apply(entry.Payload()); err != nil {
			return err
		}
	}
	return nil
}

func (d *Desk) changed() {
	e := d.Replica.Engine()
	if d.term != 0 && !d.Serving() {
		d.term = 0
		d.Abandon()
	}
	if d.term == 0 && d.Replica.Leading() != 0 && (d.MayLead == nil || d.MayLead()) {
		d.term = d.Replica.Leading()
		d.Lead()
	}
	for len(d.held) > 0 && (d.ready(d.held[0]) || d.held[0].until <= e.Now()) {
		r := d.held[0]
		d.held[0], d.held = nil, d.held[1:]
		d.run(r)
	}
	if d.retry.Stop(); len(d.held) > 0 || (d.term == 0 && d.Replica.Leading() != 0) {
		d.retry = e.After(e.Timing().Heartbeat, d.Replica.Touch)
	}
}

// Serve has a request decided or refused. Those that write keep their order.
func (d *Desk) Serve(r *Request) {
	if d.ready(r) && (r.ReadOnly || len(d.held) == 0) {
		d.run(r)
		return
	}
	e := d.Replica.Engine()
	r.until, d.held = e.Now()+Patience(e), append(d.held, r)
	d.Replica.Touch()
}

// ready reports whether waiting could not change what becomes of a request.
func (d *Desk) ready(r *Request) bool {
	if !d.Serving() {
		return d.Replica.Err() != nil || d.Replica.Raft().Role() != raft.Leader
	}
	if r.ReadOnly {
		return true
	}
	err := d.Replica.Accepting()
	return !r.Blocked && (err == nil || errors.Is(err, engine.ErrDiskFull))
}

func (d *Desk) run(r *Request) {
	switch {
	case !d.Serving():
		r.Refuse(kerr.NotCoordinator)
	case !r.ReadOnly && d.Replica.Accepting() != nil:
		r.Refuse(kerr.CoordinatorNotAvailable)
	default:
		r.Decide()
	}
}

// Confirm ends a decision that wrote nothing, once what it read is known to be committed
// and current. A deposed leader could otherwise put out a client in good standing, or admit a fenced one.
func (d *Desk) Confirm(readInFlight bool, outcome engine.Outcome) {
	term := d.term
	end := func(err error) {
		if err != nil || d.Replica.Leading() != term {
			err = engine.ErrNotCommitted
		}
		outcome.Ended(err)
	}
	barrier := func(err error) {
		if err != nil {
			end(err)
		} else {
			d.Replica.Barrier(Patience(d.Replica.Engine()), end)
		}
	}
	if readInFlight {
		d.Replica.Await(engine.OutcomeFunc(barrier))
	} else {
		barrier(nil)
	}
}

// Verdict is what a client is told of a decision that ended with err: its result if that is certain,
// NOT_COORDINATOR if it has had no effect, and COORDINATOR_NOT_AVAILABLE if it may have. Every client retries both.
func Verdict(result *kerr.Error, err error) *kerr.Error {
	switch {
	case err == nil:
		return result
	case errors.Is(err, engine.ErrNotCommitted):
		return kerr.NotCoordinator
	default:
		return kerr.CoordinatorNotAvailable
	}
}
