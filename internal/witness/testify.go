package witness

import (
	"maps"
	"slices"

	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/event"
	"github.com/quorlog/quorlog/internal/operator"
	"github.com/quorlog/quorlog/internal/partition"
	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/store"
)

// maxDamage bounds the stretches that a replica lists.
const maxDamage = 64

// Testify gives done this node's own testimony.
func (w *Witness) Testify(asked operator.Inquiry, done func(operator.Testimony)) {
	e := w.engine
	t := &operator.Testimony{Member: e.Self(), Cluster: e.Cluster(), Era: e.Era(), Now: e.UnixMilli(), DiskFull: e.DiskFull(), Unopened: e.HasUnopened()}
	t.Branch, t.Rivals = e.Branch(), e.Rivals()
	for _, n := range e.Directory().Nodes {
		t.Nodes = append(t.Nodes, operator.Contact{ID: int32(n.Node)})
	}
	if asked.Events {
		t.Events = e.Events()
	}
	if w.followEra() && asked.Marks {
		t.Marks = w.allMarks()
	}
	if asked.Events || asked.Replicas {
		t.Losses = append(w.controller.Losses().Sorted(), w.unreported()...)
	}
	waiting := 1
	finish := func() {
		if waiting--; waiting == 0 {
			done(*t)
		}
	}
	await := func() func() {
		waiting++
		return finish
	}
	if e.Replica(engine.DirectoryGroup) != nil {
		if t.Age = e.DirectoryAge(); asked.Groups || asked.Replicas {
			w.listGroups(t)
		}
		if asked.Replicas {
			w.describeReplicas(t, await)
		}
	}
	t.Digests = make([]operator.Digest, min(len(asked.Spans), operator.MaxSpans))
	w.digestAll(asked.Spans, t.Digests, e.Now()+maxReading, await())
	finish()
}

func (w *Witness) listGroups(t *operator.Testimony) {
	d := w.engine.Directory()
	controllers := d.EveryNode().Voters
	t.Groups = append(make([]operator.Group, 0, len(d.Groups)+1), operator.Group{Name: event.Metadata, Hosts: controllers, Voters: len(controllers)})
	for _, id := range slices.Sorted(maps.Keys(d.Groups)) {
		g := d.Groups[id]
		t.Groups = append(t.Groups, operator.Group{ID: id, Name: g.Name, Hosts: slices.Concat(g.Voters, g.Learners, g.Leaving), Voters: len(g.Voters)})
	}
}

func (w *Witness) describeReplicas(t *operator.Testimony, await func() func()) {
	t.Replicas = make([]operator.Replica, 0, len(t.Groups)) // so that none moves while it is filled in
	for _, g := range t.Groups {
		if r := w.engine.Replica(g.ID); r != nil {
			t.Replicas = append(t.Replicas, operator.Replica{})
			w.describe(r, &t.Replicas[len(t.Replicas)-1], await)
		}
	}
}

func (w *Witness) describe(r *engine.Replica, state *operator.Replica, await func() func()) {
	protocol, damage := r.Raft(), r.Damage()
	log, config, known := protocol.Log(), protocol.Config(), w.engine.Leadership(r.ID())
	*state = operator.Replica{
		Group: r.ID(), Voters: config.Voters, Outgoing: config.Outgoing, Last: log.End(), End: int64(log.Last), Bytes: r.Bytes(),
		Commit:          raft.Position{Term: log.TermAt(protocol.Commit()), Index: protocol.Commit()},
		SnapshotDamaged: damage.Snapshot, Stopped: r.Err() != nil,
	}
	if r.Err() == nil && r.Leading() != 0 {
		state.Leads, state.InSync = r.Leading(), known.InSync
	}
	spans := damage.Entries[:min(len(damage.Entries), maxDamage)]
	for _, span := range spans {
		state.Damage = append(state.Damage, operator.Damage{From: span.From, Through: span.Through})
	}
	p := w.partition(r.ID())
	if p == nil {
		return
	}
	for i := range state.Damage {
		d, done := &state.Damage[i], await()
		p.OffsetsIn(store.Span{From: d.From, Through: d.Through}, func(first, end partition.Offset) {
			d.First, d.End = int64(first), int64(end)
			done()
		})
	}
	if state.End = int64(p.End()); known.Leader == 0 {
		done := await()
		p.LogEnd(func(end partition.Offset, _ error) { // after an error it is the committed end
			state.End = int64(end)
			done()
		})
	}
}
