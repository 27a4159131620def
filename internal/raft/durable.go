package raft

import "github.com/quorlog/quorlog/internal/wire"

// HardState is what a replica stores beside its log.
type HardState struct {
	Term Term
	Vote Member
	// Commit is a hint that lets a restart apply entries before it finds a
	// leader. It may lag.
	Commit Index
	// Floor is the end of a log that this member acknowledged and no longer
	// holds. It votes as if it still did, and does not campaign until its log
	// is that new again.
	Floor Position
}

// AppendHardState appends the encoding of h.
func AppendHardState(b []byte, h HardState) []byte {
	b = AppendMember(wire.AppendInt(b, h.Term), h.Vote)
	return AppendPosition(wire.AppendInt(b, h.Commit), h.Floor)
}

// ReadHardState reads what AppendHardState wrote.
func ReadHardState(r *wire.Reader) HardState {
	return HardState{Term: wire.Int[Term](r), Vote: ReadMember(r), Commit: wire.Int[Index](r), Floor: ReadPosition(r)}
}

// A Snapshot names a stored copy of the state machine. The zero value means none.
type Snapshot struct {
	// Position is the last entry that the copy reflects. It is at or after
	// the log's base. Just after an install it may be past the log's end.
	Position
	// File names the copy in the store.
	File uint64
	// Bytes is the size of the copy's content.
	Bytes int64
}

// AppendSnapshot appends the encoding of s.
func AppendSnapshot(b []byte, s Snapshot) []byte {
	return wire.AppendInt(wire.AppendInt(AppendPosition(b, s.Position), s.File), s.Bytes)
}

// ReadSnapshot reads what AppendSnapshot wrote.
func ReadSnapshot(r *wire.Reader) Snapshot {
	return Snapshot{Position: ReadPosition(r), File: wire.Int[uint64](r), Bytes: wire.Int[int64](r)}
}

// Stored is all that a replica needs from its disk in order to start.
type Stored struct {
	Hard     HardState
	Log      Outline
	Snapshot Snapshot
}

// WriteSeq numbers a node's writes in the order in which they become durable.
// Completions are matched by it and never by term and index, because a log
// can be overwritten and then flip back while the first write is in flight.
type WriteSeq uint64

// A Write is one atomic change to a replica's durable state. Its parts take
// effect in the order of the fields.
type Write struct {
	// Hard is always complete, changed or not.
	Hard HardState
	// Snapshot, if set, replaces the current snapshot.
	Snapshot *Snapshot
	// Reset, if set, discards the whole log, which starts again after this base.
	Reset *Base
	// Entries are consecutive runs. If the first index is already in the
	// log, the log is truncated there first. The store may keep the runs,
	// but not the outer slice.
	Entries []Entries
	// Trim, if above the base, discards the entries up to and including it.
	Trim Index
}

// Apply changes s as w orders.
func (s *Stored) Apply(w Write) {
	s.Hard = w.Hard
	if w.Snapshot != nil {
		s.Snapshot = *w.Snapshot
	}
	if w.Reset != nil {
		s.Log = NewOutline(*w.Reset)
	}
	for _, run := range w.Entries {
		s.Log.Append(run)
	}
	s.Log.Trim(w.Trim)
}
