package command

import (
	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/wire"
)

// An intake is a leader's memory of the last command that it took from each
// session. It holds for one term, and may forget nothing within it.
type intake struct {
	term  raft.Term
	taken map[uint64]uint64
}

// onForward appends what is new, unless something before it is missing. The
// sender leaves out the proposals that it has given up on, so "after" names the
// one before these, which need not be the number before.
func (r *Replica) onForward(from raft.NodeID, body *wire.Reader) {
	in := &r.intake
	if term := r.Raft().Term(); in.term != term {
		*in = intake{term: term, taken: map[uint64]uint64{}}
	}
	session, after := wire.Int[uint64](body), wire.Int[uint64](body)
	taken := in.taken[session]
	if body.Err() != nil || after > taken {
		return
	}
	for len(body.Rest()) > 0 {
		payload := body.Bytes()
		e, err := openEnvelope(payload)
		if err != nil || e.session != session {
			break
		}
		if e.seq <= taken {
			continue
		}
		if _, err := r.Append(payload); err != nil {
			break
		}
		taken = e.seq
	}
	in.taken[session] = taken
	r.Tell(from, wire.AppendInt(wire.AppendInt(appendHeader(nil, messageTaken, in.term), session), taken))
}
