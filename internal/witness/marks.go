package witness

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/quorlog/quorlog/internal/controller"
	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/operator"
	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/wire"
)

// Each leader tells every node, replica or not, how far its groups have
// committed. A node that meets a peer anew fetches all the marks that it has.
// So a mark outlives every replica's disk, and no write waits for it.

const (
	// restPerMark spaces the news out, to a second for 10,000 busy groups.
	restPerMark = 100 * time.Microsecond
	// The groups share maxMarks, within these bounds for each.
	maxMarks, minTrail, maxTrail = 1 << 16, 4, 64
)

type sharing struct {
	unshared map[raft.GroupID]operator.Mark
	shareAt  raft.Time
	// fetched says, by when the peer came up, on which meeting its marks came.
	fetched map[raft.NodeID]raft.Time
	fetchAt raft.Time
	// metAll says that, as of the last tick, every other node is up and its marks have come.
	metAll bool
}

// appendMarks names a group only in the first of its marks, since a name can be most of one.
func appendMarks(b []byte, marks []operator.Mark) []byte {
	var last operator.Mark
	return wire.AppendList(b, marks, func(b []byte, m operator.Mark) []byte {
		name := m.Name
		if m.Group == last.Group && name == last.Name {
			name = ""
		}
		last = m
		b = wire.AppendInt(wire.AppendInt(wire.AppendBytes(wire.AppendInt(b, m.Group), name), m.Began), m.End)
		return wire.AppendInt(wire.AppendInt(wire.AppendInt(b, m.Index), m.Term), m.Run)
	})
}

func readMarks(r *wire.Reader) []operator.Mark {
	var last operator.Mark
	return wire.List(r, func(r *wire.Reader) operator.Mark {
		last = operator.Mark{
			Group: wire.Int[raft.GroupID](r), Name: cmp.Or(string(r.Bytes()), last.Name), Began: wire.Int[int64](r), End: wire.Int[int64](r),
			Index: wire.Int[raft.Index](r), Reign: controller.Reign{Term: wire.Int[raft.Term](r), Run: wire.Int[uint32](r)},
		}
		return last
	})
}

// markOf returns how far a replica that leads has come.
func (w *Witness) markOf(r *engine.Replica) operator.Mark {
	m := operator.Mark{Group: r.ID(), Name: r.Name(), Index: r.Applied(), Reign: controller.Reign{Term: r.Leading(), Run: w.run}}
	if p := w.partition(r.ID()); p != nil {
		m.Began, m.End = int64(p.EndBefore(m.Term)), int64(p.End())
	} else {
		m.Began, m.End = int64(r.Raft().TermStart()-1), int64(r.LastData())
	}
	return m
}

func leads(r *engine.Replica) bool { return r != nil && r.Err() == nil && r.Leading() != 0 }

func (w *Witness) mark(r *engine.Replica) {
	if !leads(r) {
		return
	}
	m := w.markOf(r)
	if w.raise(m) {
		w.unshared[m.Group] = m
	}
	w.hold(r, m)
}

func (w *Witness) raise(m operator.Mark) bool {
	t := w.marks[m.Group]
	if t.Discount(w.controller.Losses(), w.era); w.engine.Directory().IsDeleted(m.Group) || !t.Add(m) {
		return false
	}
	w.marks[m.Group], w.version = w.shortened(t), w.version+1
	return true
}

// shortened drops the marks that can prove nothing more. A node that is away may
// have one that overlaps any of them, most likely the first after it left.
func (w *Witness) shortened(t Trail) Trail {
	if t.Discount(w.controller.Losses(), w.era); len(t) > 1 && w.metAll && len(t.Overlaps(w.era)) == 0 {
		kept, term := t.Last(), w.engine.Leadership(t[0].Group).Term
		for _, m := range t {
			if hasWritten(m) {
				kept = m
			}
		}
		t = slices.DeleteFunc(t, func(m operator.Mark) bool { return m.End < kept.End && m.Term < term })
	}
	if most := min(max(maxMarks/max(len(w.marks), 1), minTrail), maxTrail); len(t) > most {
		t = slices.Delete(t, most/2, len(t)-most/2)
	}
	return t
}

func (w *Witness) share() {
	e := w.engine
	if len(w.unshared) == 0 || e.Now() < w.shareAt {
		return
	}
	message := w.message(news, slices.SortedFunc(maps.Values(w.unshared), func(a, b operator.Mark) int { return cmp.Compare(a.Group, b.Group) }))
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
	due := e.Now() >= w.fetchAt
	w.metAll = e.Ready()
	for _, n := range e.Directory().Nodes {
		since, up := e.UpSince(n.Node)
		if met, ever := w.fetched[n.Node]; n.Node == e.Self().Node || (up && ever && met == since) {
			continue
		}
		if w.metAll = false; up && due {
			w.fetchAt = e.Now() + e.Timing().Election
			e.TellWitness(n.Node, w.message(wantAll, nil))
		}
	}
}

func (w *Witness) learn(marks []operator.Mark) {
	for i, m := range marks {
		w.raise(m)
		if r := w.engine.Replica(m.Group); leads(r) && (i+1 == len(marks) || marks[i+1].Group != m.Group) {
			w.hold(r, w.markOf(r))
		}
	}
}
