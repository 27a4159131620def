package sim

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"

	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/raft"
)

// A checkedMachine sees what a machine is given, and what it makes of it.
type checkedMachine struct {
	engine.Machine
	watched *watchedReplica
	applied raft.Index
}

func (m *checkedMachine) Apply(entries raft.Entries) error {
	r := m.watched
	w, h := r.process.node.world, r.history
	if first := entries.First().Index(); first != m.applied+1 && (m.applied != 0 || h.id != engine.DirectoryGroup) {
		w.violate("each entry once", "group %d: node %d applies %d after %d", h.id, r.process.node.ID, first, m.applied)
	}
	for entry := range entries.All() {
		m.applied = entry.Index()
		r.noteCommitted(entry.Position())
		if fact, seen := h.entries[entry.Position()]; seen && fact.checksum != binary.LittleEndian.Uint32(entry) {
			w.violate("matching logs", "group %d: node %d applies other bytes at %v", h.id, r.process.node.ID, entry.Position())
		}
		if r.partition != nil && entry.Kind() == raft.KindData {
			w.noteData(h, entry)
		}
	}
	err := m.Machine.Apply(entries)
	if r.partition != nil {
		h.records.forgottenBelow = max(h.records.forgottenBelow, r.partition.Forgotten().Below)
	}
	if err == nil && (m.applied%4 == 0 || h.states[m.applied] != 0) {
		m.checkState()
	}
	return err
}

func (m *checkedMachine) Restore(at raft.Position, snapshot io.Reader) (func() error, error) {
	adopt, err := m.Machine.Restore(at, snapshot)
	return func() (err error) {
		if adopt != nil {
			err = adopt()
		}
		m.applied = at.Index
		m.watched.process.node.world.Reached["snapshot restored"]++
		m.checkState()
		return err
	}, err
}

func (m *checkedMachine) Snapshot() (func(io.Writer) error, error) {
	m.checkState()
	return m.Machine.Snapshot()
}

func (m *checkedMachine) checkState() {
	r := m.watched
	if r.commands != nil {
		return // a chain checks itself
	}
	var state bytes.Buffer
	if write, err := m.Machine.Snapshot(); m.applied == 0 || err != nil || write(&state) != nil {
		return
	}
	sum, h := crc32.ChecksumIEEE(state.Bytes())|1, r.history
	if known := h.states[m.applied]; known != 0 && known != sum {
		r.process.node.world.violate("equal state at equal index", "group %d: node %d differs at %d", h.id, r.process.node.ID, m.applied)
	}
	h.states[m.applied] = sum
}
