package command

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"slices"
	"sync"

	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/raft"
)

// A Command is a committed command. Its Data never changes.
type Command struct {
	Index raft.Index
	Data  []byte
	// Result is set by State.Apply.
	Result []byte
}

// A State is the user's machine. Its methods are called one at a time, as an
// engine.Machine's are. An error or a panic in Apply or Restore stops the replica.
type State interface {
	// Apply must not keep the slice.
	Apply(commands []Command) error
	Snapshot() (write func(io.Writer) error, err error)
	// Restore replaces the state with one that reflects the log through index.
	Restore(index raft.Index, snapshot io.Reader) error
}

// Options say how a State is run.
type Options struct {
	engine.MachineOptions
	// Applied is the index that an OnDisk state already reflects.
	Applied raft.Index
	// Keys and ResultBytes replace the key table's default bounds. They must
	// be the same on every replica, for ever.
	Keys, ResultBytes int
}

// A Machine is the engine.Machine around a State.
type Machine struct {
	state    State
	options  Options
	attached bool
	session  uint64

	// These belong to whichever call of the engine.Machine is under way.
	keys keyTable
	// seen is the last entry that keys and state both reflect, and lastCommand
	// the last that was for the state. It may reflect more: all through has.
	seen, lastCommand, has raft.Index
	// fed is the last entry from the present replica.
	fed raft.Position
	// torn is set while a Restore has begun and not succeeded.
	torn     bool
	batch    []Command
	receipts []receipt
	fresh    []event

	mu     sync.Mutex
	events []event
	// repeats are the entries in the log that were not applied, for their keys.
	repeats []raft.Index

	// These belong to the engine's goroutine. No repeat through trimmed is known.
	reporting []event
	trimmed   raft.Index
}

// A receipt says who wants the result of a command in the batch.
type receipt struct {
	command int
	// serial is its place in the key table, or negative; seq is zero unless it is the replica's own.
	serial int
	seq    uint64
}

// An event tells the proposer of its own command, a new term, or a snapshot.
type event struct {
	at       raft.Position
	seq      uint64
	outcome  Outcome
	restored bool
}

var errTorn = errors.New("the state machine was left partly restored: restart the node")

// NewMachine wraps a state, which must be empty unless options give its Applied.
func NewMachine(state State, options Options) *Machine {
	return &Machine{state: state, options: options, has: options.Applied, keys: keyTable{
		maxKeys:        cmp.Or(options.Keys, DefaultKeys),
		maxResultBytes: cmp.Or(options.ResultBytes, DefaultResultBytes),
	}}
}

func (m *Machine) serve(session uint64) {
	m.attached, m.session = true, session
	m.fed, m.events, m.reporting = raft.Position{}, nil, nil
}

// Apply implements engine.Machine.
func (m *Machine) Apply(entries raft.Entries) error {
	if m.torn {
		return errTorn
	}
	defer m.publish()
	for entry := range entries.All() {
		if entry.Term() != m.fed.Term {
			if err := m.applyBatch(); err != nil {
				return err
			}
			m.fresh = append(m.fresh, event{at: entry.Position()})
		}
		if m.fed = entry.Position(); m.fed.Index <= m.seen {
			continue
		}
		if m.seen = m.fed.Index; entry.Kind() != raft.KindData {
			continue
		}
		e, err := openEnvelope(entry.Payload())
		if err != nil {
			return fmt.Errorf("entry %d: %w", m.seen, err)
		}
		if err := m.take(e); err != nil {
			return err
		}
	}
	return m.applyBatch()
}

func (m *Machine) take(e envelope) error {
	wanted := receipt{command: len(m.batch), serial: -1}
	if e.session == m.session {
		wanted.seq = e.seq
	}
	if len(e.key) > 0 {
		if serial, found := m.keys.find(e.key); found {
			return m.skipRepeat(serial, wanted.seq)
		}
		wanted.serial = m.keys.add(string(e.key), m.seen)
	}
	if m.lastCommand = m.seen; m.seen <= m.has {
		if wanted.seq != 0 {
			return fmt.Errorf("the state machine claims to have applied index %d, which was written after it was opened", m.has)
		}
		return nil
	}
	m.batch = append(m.batch, Command{Index: m.seen, Data: e.command})
	if wanted.seq != 0 || wanted.serial >= 0 {
		m.receipts = append(m.receipts, wanted)
	}
	return nil
}

func (m *Machine) skipRepeat(serial int, seq uint64) error {
	m.mu.Lock()
	m.repeats = append(m.repeats, m.seen)
	m.mu.Unlock()
	if seq == 0 {
		return nil
	}
	if err := m.applyBatch(); err != nil { // it may hold the first use
		return err
	}
	m.fresh = append(m.fresh, event{at: m.fed, seq: seq, outcome: m.keys.outcome(serial)})
	return nil
}

func (m *Machine) applyBatch() error {
	if len(m.batch) == 0 {
		return nil
	}
	if err := guard(func() error { return m.state.Apply(m.batch) }); err != nil {
		m.torn = true
		return err
	}
	for _, wanted := range m.receipts {
		c := &m.batch[wanted.command]
		if wanted.serial >= 0 {
			m.keys.hold(wanted.serial, c.Result)
		}
		if wanted.seq != 0 {
			at := raft.Position{Term: m.fed.Term, Index: c.Index}
			m.fresh = append(m.fresh, event{at: at, seq: wanted.seq, outcome: Outcome{Index: c.Index, Result: c.Result}})
		}
	}
	clear(m.batch)
	m.batch, m.receipts = m.batch[:0], m.receipts[:0]
	return nil
}

// guard makes an error of a panic in the user's code.
func guard(call func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the state machine panicked: %v\n%s", cause, debug.Stack())
		}
	}()
	return call()
}

func (m *Machine) publish() {
	if len(m.fresh) == 0 {
		return
	}
	m.mu.Lock()
	m.events = append(m.events, m.fresh...)
	m.mu.Unlock()
	clear(m.fresh)
	m.fresh = m.fresh[:0]
}

// report hands over the events through an index, and forgets the repeats that have been trimmed.
func (m *Machine) report(through, trimmed raft.Index, learn func(event)) {
	m.mu.Lock()
	n := 0
	for n < len(m.events) && m.events[n].at.Index <= through {
		n++
	}
	ready := append(m.reporting, m.events[:n]...)
	m.events = slices.Delete(m.events, 0, n)
	for len(m.repeats) > 0 && m.repeats[0] <= trimmed {
		m.repeats = m.repeats[1:]
	}
	m.mu.Unlock()
	m.reporting, m.trimmed = nil, max(m.trimmed, trimmed)
	for i := range ready {
		learn(ready[i])
	}
	clear(ready)
	m.reporting = ready[:0]
}
