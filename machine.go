package quorlog

import (
	"fmt"
	"io"

	"github.com/quorlog/quorlog/internal/command"
	"github.com/quorlog/quorlog/internal/raft"
)

// A StateMachine is the state that a group replicates. It must be empty when
// the group is opened, unless it is a [DiskStateMachine].
//
// Its methods are called one at a time, on goroutines of the node. They may be
// slow: that delays only this member of this group. The program's own reads of
// the state need a lock.
//
// An error or a panic in Apply or Restore stops this member until the node is
// opened again, when the same command is tried again: see [Group.Err].
type StateMachine interface {
	// Apply changes the state by a committed command. It must have the same
	// effect on every member, so it reads no clock and draws no random number.
	// A command that the application rejects is a result, not an error.
	//
	// Indexes rise, with gaps. Apply may keep command, but must not change it,
	// and must not change result afterwards.
	Apply(index uint64, command []byte) (result []byte, err error)

	// Snapshot captures the state, and returns a function that writes that
	// capture. The function is called once, while Apply goes on.
	Snapshot() (write func(io.Writer) error, err error)

	// Restore replaces the whole state with what a snapshot holds. That state
	// reflects the log through index, which only a DiskStateMachine needs.
	Restore(index uint64, snapshot io.Reader) error
}

// A BatchStateMachine takes many commands at once, to share a lock or a
// transaction between them. Its Apply is not called.
type BatchStateMachine interface {
	StateMachine
	// ApplyBatch applies entries in order, and may set results[i] for each. It
	// must not keep either slice. Members divide the log into batches differently.
	ApplyBatch(entries []Entry, results [][]byte) error
}

// A DiskStateMachine keeps its state across restarts. It must store the index
// given to Apply or Restore in the same atomic step as the change itself. It
// need not sync: what a crash takes back is applied again.
type DiskStateMachine interface {
	StateMachine
	// Applied returns the stored index, or zero if the state is empty. It is
	// called when the group is opened, and only later commands are applied.
	Applied() (index uint64, err error)
}

// An Entry is a committed command and its place in the log.
type Entry struct {
	// Index is the same on every member.
	Index uint64
	// Command must not be changed.
	Command []byte
}

// state is a StateMachine as package command sees it.
type state struct {
	StateMachine
	entries []Entry
	results [][]byte
}

func (s *state) Apply(commands []command.Command) (err error) {
	if batcher, batches := s.StateMachine.(BatchStateMachine); batches {
		return s.applyBatch(batcher, commands)
	}
	for i := range commands {
		c := &commands[i]
		if c.Result, err = s.StateMachine.Apply(uint64(c.Index), c.Data); err != nil {
			return fmt.Errorf("index %d: %w", c.Index, err)
		}
	}
	return nil
}

func (s *state) applyBatch(batcher BatchStateMachine, commands []command.Command) error {
	s.entries, s.results = s.entries[:0], s.results[:0]
	for _, c := range commands {
		s.entries, s.results = append(s.entries, Entry{Index: uint64(c.Index), Command: c.Data}), append(s.results, nil)
	}
	if err := batcher.ApplyBatch(s.entries, s.results); err != nil {
		return fmt.Errorf("indexes %d to %d: %w", commands[0].Index, commands[len(commands)-1].Index, err)
	}
	for i := range commands {
		commands[i].Result = s.results[i]
	}
	clear(s.entries)
	clear(s.results)
	return nil
}

func (s *state) Restore(index raft.Index, snapshot io.Reader) error {
	return s.StateMachine.Restore(uint64(index), snapshot)
}

func wrapMachine(machine StateMachine, options command.Options) (*command.Machine, error) {
	if onDisk, isOnDisk := machine.(DiskStateMachine); isOnDisk {
		applied, err := onDisk.Applied()
		if err != nil {
			return nil, fmt.Errorf("read the state machine's applied index: %w", err)
		}
		options.OnDisk, options.Applied = true, raft.Index(applied)
	}
	return command.NewMachine(&state{StateMachine: machine}, options), nil
}
