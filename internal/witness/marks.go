package witness

import (
	"time"

	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/operator"
	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/wire"
)

// Each leader tells every node, replica or not, how far its groups have
// committed. A node that meets a peer anew fetches all the marks that it has.
// So a mark outlives every replica's disk, and no write waits for it.

// restPerMark spaces the news out, to a second for 10,000 busy groups.
const restPerMark = 100 * time.Microsecond

type sharing struct {
	unshared map[raft.GroupID]operator.Mark
	shareAt  raft.Time
	// fetched says, by when the peer came up, on which meeting its marks came.
	fetched map[raft.NodeID]raft.Time
	fetchAt raft.Time
}

func appendMark(b []byte, m operator.Mark) []byte {
	b = wire.AppendInt(wire.AppendBytes(wire.AppendInt(b, m.Group), m.Name), m.End)
	return wire.AppendInt(wire.AppendInt(wire.AppendInt(b, m.Index), m.Term), m.Run)
}

func readMark(r *wire.Reader) operator.Mark {
	return operator.Mark{
		Group: wire.Int[raft.GroupID](r), Name: string(r.Bytes()), End: wire.Int[int64](r),
		Index: wire.Int[raft.Index](r), Term: wire.Int[raft.Term](r), Run: wire.Int[uint32](r),
	}
}

// mark notes how far a replica that leads has come.
func (w *Witness) mark(r *engine.Replica) {
	if r.Err() != nil || r.Leading() == 0 {
		return
	}
	w.hold(r, w.marks[r.ID()])
	m := operator.Mark{Group: r.ID(), Name: r.Name(), End: int64(r.LastData()), Index: r.Applied(), Term: r.Leading(), Run: w.run}
	if p := w.partition(r.ID()); p != nil {
		m.End = int64(p.End())
	}
	if w.raise(m) {
		w.unshared[m.Group] = m
	}
}

func (w *Witness) raise(m operator.Mark) bool {
	if m.End <= w.marks[m.Group].End || w.engine.Directory().IsDeleted(m.Group) {
		return false
	}
	w.marks[m.Group], w.version = m, w.version+1
	return true
}

func (w *Witness) share() {
	e := w.engine
	if len(w.unshared) == 0 || e.Now() < w.shareAt {
		return
	}
	message := w.message(news, sortedMarks(w.unshared))
	w.shareAt = e.Now() + time.Duration(len(w.unshared))*restPerMark
	clear(w.unshared)
	for _, n := range e.Directory().Nodes {
		if _, up := e.UpSince(n.Node); up {
			e.TellWitness(n.Node, message)
		}
	}
}

func (w *Witness) fetchMarks() {
	e := w.engine
	if e.Now() < w.fetchAt {
		return
	}
	for _, n := range e.Directory().Nodes {
		since, up := e.UpSince(n.Node)
		if met, ever := w.fetched[n.Node]; up && (!ever || met != since) {
			w.fetchAt = e.Now() + e.Timing().Election
			e.TellWitness(n.Node, w.message(wantAll, nil))
		}
	}
}

func (w *Witness) learn(marks []operator.Mark) {
	for _, m := range marks {
		if replica := w.engine.Replica(m.Group); replica != nil && replica.Err() == nil && replica.Leading() != 0 {
			w.hold(replica, m)
		}
		w.raise(m)
	}
}
