package command

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/wire"
)

// A preface comes before the user's state in a snapshot. Its length is eight
// bytes, little-endian, and the other integers are varints.
//
//	version length | last-command count (key index held result)... count repeat... | state
type preface struct {
	lastCommand raft.Index
	keys        []keyUse
	repeats     []raft.Index
}

const prefaceHeaderBytes = 1 + 8

func (p preface) writeTo(w io.Writer) error {
	b := wire.AppendInt(make([]byte, prefaceHeaderBytes), p.lastCommand)
	b = wire.AppendList(wire.AppendList(b, p.keys, appendKeyUse), p.repeats, wire.AppendInt)
	b[0] = formatVersion
	binary.LittleEndian.PutUint64(b[1:], uint64(len(b)-prefaceHeaderBytes))
	_, err := w.Write(b)
	return err
}

func readPreface(snapshot io.Reader) (preface, error) {
	var header [prefaceHeaderBytes]byte
	if _, err := io.ReadFull(snapshot, header[:]); err != nil {
		return preface{}, err
	}
	if header[0] != formatVersion {
		return preface{}, unknownVersion(header[0])
	}
	var body bytes.Buffer
	if _, err := io.CopyN(&body, snapshot, int64(binary.LittleEndian.Uint64(header[1:]))); err != nil {
		return preface{}, err
	}
	r := wire.NewReader(body.Bytes())
	p := preface{lastCommand: wire.Int[raft.Index](r), keys: wire.List(r, readKeyUse), repeats: wire.List(r, wire.Int[raft.Index])}
	return p, r.End("its fields")
}

// SkipPreface reads a snapshot up to the start of the user's state.
func SkipPreface(snapshot io.Reader) error {
	_, err := readPreface(snapshot)
	return err
}

// Seed returns the snapshot that founds a group from a user's state. See engine.Engine.Seed.
func Seed(state io.Reader) func(io.Writer) error {
	return func(w io.Writer) error {
		if err := (preface{lastCommand: 1}).writeTo(w); err != nil {
			return err
		}
		_, err := io.Copy(w, state)
		return err
	}
}

// Snapshot implements engine.Machine.
func (m *Machine) Snapshot() (func(io.Writer) error, error) {
	m.mu.Lock()
	p := preface{lastCommand: m.lastCommand, keys: slices.Clone(m.keys.uses), repeats: slices.Clone(m.repeats)}
	m.mu.Unlock()
	var write func(io.Writer) error
	err := guard(func() (err error) {
		write, err = m.state.Snapshot()
		return err
	})
	return func(w io.Writer) error {
		// The state's function is always called, since it may have a view to release.
		failed := p.writeTo(w)
		return errors.Join(failed, guard(func() error { return write(w) }))
	}, err
}

// Restore implements engine.Machine. It leaves alone a state that has all that the snapshot has.
func (m *Machine) Restore(at raft.Position, snapshot io.Reader) (func() error, error) {
	if m.torn || at.Index > m.seen {
		p, err := readPreface(snapshot)
		if err != nil {
			return nil, fmt.Errorf("the snapshot's preface: %w", err)
		}
		if m.torn || m.has == 0 || m.has < p.lastCommand {
			m.torn, m.has, m.seen = true, 0, 0
			if err := guard(func() error { return m.state.Restore(at.Index, snapshot) }); err != nil {
				return nil, err
			}
		}
		m.torn, m.seen, m.lastCommand = false, at.Index, p.lastCommand
		m.keys.restore(p.keys)
		m.mu.Lock()
		m.repeats = p.repeats
		m.mu.Unlock()
	}
	m.fed, m.fresh = at, append(m.fresh, event{at: at, restored: true})
	m.publish()
	return nil, nil
}
