package witness

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/quorlog/quorlog/internal/controller"
	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/operator"
	"github.com/quorlog/quorlog/internal/raft"
)

// New records take the place of lost ones, and marks rise past them. So a loss
// is reported to the controller as soon as it can be seen, and remembered there.

// MaxReported keeps a report well within an entry of the directory.
const MaxReported = 4096

type reporting struct {
	// noticed are the losses that a leader has found, until the controller has them.
	noticed controller.Losses
	// recovered is set once the controller has all that this node knows of the latest recovery.
	recovered bool
	asking    bool
}

// followEra sets aside the marks that a recovery has overtaken. It reports whether the node is in a cluster.
func (w *Witness) followEra() bool {
	e := w.engine
	if e.Cluster() == 0 || (w.cluster == e.Cluster() && w.era == e.Era()) {
		return e.Cluster() != 0
	}
	recovery, survived := e.Recovery()
	w.frozen = nil
	if !survived || w.cluster != e.Cluster() {
		clear(w.marks)
	}
	for _, id := range slices.Sorted(maps.Keys(w.marks)) {
		if recovery.Touched(id) {
			w.frozen = append(w.frozen, w.marks[id].Last())
			delete(w.marks, id)
		}
	}
	clear(w.unshared)
	clear(w.fetched)
	w.cluster, w.era, w.recovered, w.version = e.Cluster(), e.Era(), false, w.version+1
	return true
}

// hold holds a leader to the other marks: it must have begun its term with all that
// they vouch for, and they must agree. If not, a majority's disks have gone back in time.
func (w *Witness) hold(r *engine.Replica, own operator.Mark) {
	var others Trail
	var ifStillLeading []controller.Loss
	for _, m := range w.marks[own.Group] {
		if m.Reign == own.Reign {
			continue
		}
		others = append(others, m)
		switch loss := LossOf(m, w.era, own.Began); {
		case !loss.Certain() || w.isKnown(loss):
		case m.Term <= own.Term:
			w.noticed.Add(loss)
		default: // It has been deposed, unless a majority that has forgotten the later term still follows it.
			ifStillLeading = append(ifStillLeading, loss)
		}
	}
	if w.noticed.Add(others.Overlaps(w.era)...); len(ifStillLeading) > 0 {
		r.Barrier(w.engine.Timing().Election, func(err error) {
			if err == nil && r.Leading() == own.Term {
				w.noticed.Add(ifStillLeading...)
			}
		})
	}
}

func (w *Witness) isKnown(l controller.Loss) bool {
	_, news := w.controller.Losses().Merged(l)
	return !news
}

// ofRecovery returns what this node knows of the latest recovery's losses, and whether it has yet to learn more.
func (w *Witness) ofRecovery() (_ controller.Losses, pending bool) {
	e, d, losses := w.engine, w.engine.Directory(), controller.Losses{}
	recovery, survived := e.Recovery()
	if !survived || w.recovered {
		return losses, false
	}
	if !e.Ready() {
		return losses, true
	}
	add := func(group raft.GroupID, name string, from, end int64) {
		losses.Add(controller.Loss{Group: group, Name: name, Era: w.era, Recovery: true, From: from, End: end})
	}
	for group, name := range d.Recovered.Emptied {
		add(group, name, 0, 0)
	}
	for group, at := range recovery.Successions() {
		r, from := e.Replica(group), int64(at.Index-1)
		if r == nil || r.Err() != nil { // a survivor that has a replica will say
			continue
		}
		if p := w.partition(group); p != nil && r.Applied() >= at.Index {
			from = int64(p.EndBefore(at.Term))
		} else if p != nil {
			from, pending = -1, true
		}
		add(group, r.Name(), from, 0)
	}
	for _, m := range w.frozen {
		_, emptied := d.Recovered.Emptied[m.Group]
		switch {
		case d.IsDeleted(m.Group) && !emptied:
		case recovery.Held(m.Group):
			add(m.Group, m.Name, -1, m.End)
		default:
			add(m.Group, m.Name, 0, m.End)
		}
	}
	return losses, pending
}

// unreported returns the losses that are news to this node's copy of the controller.
func (w *Witness) unreported() []controller.Loss {
	losses, pending := w.ofRecovery()
	news := slices.DeleteFunc(losses.Sorted(), w.isKnown)
	w.recovered = !pending && len(news) == 0
	for key, l := range maps.All(w.noticed) {
		if w.isKnown(l) {
			delete(w.noticed, key)
		}
	}
	return append(news, w.noticed.Sorted()...)
}

func (w *Witness) report() {
	if w.asking || (w.recovered && len(w.noticed) == 0) {
		return
	}
	if e, news := w.engine, w.unreported(); len(news) > 0 {
		w.asking = true
		e.Ask(controller.Request{Losses: news[:min(len(news), MaxReported)]}, e.Limits().WriteTimeout, func(json.RawMessage, error) {
			w.asking = false // what is still news is reported again
		})
	}
}
