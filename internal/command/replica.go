package command

import (
	"fmt"

	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/wire"
)

// A Replica takes over an engine replica's Changed and Received. It leads, and
// takes other members' proposals, with a machine or without.
type Replica struct {
	*engine.Replica
	// Changed, if set, is called whenever the engine replica's is.
	Changed func()
	// Released, if set, is told the Cost of the proposals that are no longer held.
	Released func(bytes int)

	session uint64
	machine *Machine
	stage   stage
	stream  stream
	intake  intake
}

// Open sets the layer up on a replica that has just been opened.
func Open(replica *engine.Replica) *Replica {
	r := &Replica{Replica: replica, session: replica.Engine().Rand().Uint64()}
	replica.Changed, replica.Received = r.advance, r.receive
	return r
}

// Attach gives the replica its machine. That may have served an earlier replica
// of the same group, once that one has stopped and is MachineIdle: it then goes
// on from where it was. After an error the replica has no machine.
func (r *Replica) Attach(m *Machine) error {
	if err := r.Err(); err != nil {
		return err
	}
	end := max(r.Raft().Log().Last, r.LatestSnapshot().Index)
	if !m.attached && m.options.Applied > end {
		return fmt.Errorf("the state machine has applied index %d, but this node's log ends at %d: "+
			"empty the machine's state, or bring back the data directory that it belongs with", m.options.Applied, end)
	}
	m.serve(r.session)
	r.machine = m
	options := m.options.MachineOptions
	// Until the replay has come as far as the state is, a snapshot would have the wrong index.
	options.SnapshotFrom = max(m.has, m.seen)
	r.Replica.Attach(m, options)
	return nil
}

func (r *Replica) advance() {
	r.settle()
	if r.Changed != nil {
		r.Changed()
	}
	r.admit()
	if r.Err() == nil {
		r.send()
	}
	if s := &r.stream; s.releasedBytes > 0 && r.Released != nil {
		r.Released(s.releasedBytes)
	}
	r.stream.releasedBytes = 0
}

// A message starts with the format's version, its kind and the term that it is bound to.
type messageKind uint8

const (
	// session after (length envelope)...: append these if you have taken after.
	messageForward messageKind = iota + 1
	// session seq: all through seq are taken.
	messageTaken
	// node: hand leadership to it.
	messageTransfer
)

func appendHeader(b []byte, kind messageKind, term raft.Term) []byte {
	return wire.AppendInt(append(b, formatVersion, byte(kind)), term)
}

// receive drops what it cannot read, as the network might have.
func (r *Replica) receive(from raft.NodeID, message []byte) {
	body := wire.NewReader(message)
	version, kind, term := wire.Int[uint8](body), wire.Int[messageKind](body), wire.Int[raft.Term](body)
	leads := r.Raft().Role() == raft.Leader && r.Raft().Term() == term
	switch {
	case version != formatVersion:
	case kind == messageTaken:
		if session, seq := wire.Int[uint64](body), wire.Int[uint64](body); session == r.session && term == r.stream.term {
			r.onTaken(seq)
		}
	case !leads, r.awaitsVoters():
	case kind == messageForward:
		r.onForward(from, body)
	case kind == messageTransfer:
		if to := wire.Int[raft.NodeID](body); body.Err() == nil {
			_ = r.Transfer(to) // the asker watches for the result, and asks again
		}
	}
}

// AskTransfer asks the leader, wherever it is, to hand over to a node, or to
// the best one if that is zero. The request may be lost or refused.
func (r *Replica) AskTransfer(to raft.NodeID) {
	switch leader, term := r.Route(); leader {
	case 0:
	case r.Engine().Self().Node:
		_ = r.Transfer(to) // as for a request from afar
	default:
		r.Tell(leader, wire.AppendInt(appendHeader(nil, messageTransfer, term), to))
	}
}
