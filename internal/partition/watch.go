package partition

import "github.com/quorlog/quorlog/internal/engine"

// A Watcher waits for a partition's records.
type Watcher interface {
	// Moved tells that the partition has grown by some bytes, or that its start
	// has moved. If stale is set, the replica may no longer be the one to read.
	// It must not start or stop a Watch.
	Moved(bytes int, stale bool)
}

// A Watch ties a Watcher to one partition at a time. Its zero value is stopped.
type Watch struct {
	watcher  Watcher
	audience *audience
	slot     int
	stable   bool
}

// An audience is a partition's watches, and what they have yet to be told.
type audience struct {
	watches                  []*Watch
	newBytes, newStableBytes int
	trimmed                  bool
	// doubt is set while a follower is watched, since nothing tells it that it is cut off.
	doubt *engine.Timer
}

// Start has watcher told of each change to p. A follower says that it is
// stale within an election timeout of each call. If stable is set, bytes count
// only once they are before the last stable offset.
func (w *Watch) Start(p *Partition, watcher Watcher, stable bool) {
	a := &p.audience
	if w.audience != a {
		w.Stop()
		*w = Watch{watcher: watcher, audience: a, slot: len(a.watches)}
		a.watches = append(a.watches, w)
	}
	w.stable = stable
	if e := p.replica.Engine(); !p.serving() && a.doubt == nil {
		a.doubt = e.After(e.Timing().Election, func() {
			a.doubt = nil
			a.tell(true)
		})
	}
}

// Stop undoes Start.
func (w *Watch) Stop() {
	if a := w.audience; a != nil {
		last := len(a.watches) - 1
		moved := a.watches[last]
		a.watches[w.slot], moved.slot = moved, w.slot
		a.watches[last], a.watches = nil, a.watches[:last]
		*w = Watch{}
	}
}

func (a *audience) tell(stale bool) {
	if a.newBytes == 0 && !a.trimmed && !stale {
		return
	}
	for _, w := range a.watches {
		if w.stable {
			w.watcher.Moved(a.newStableBytes, stale)
		} else {
			w.watcher.Moved(a.newBytes, stale)
		}
	}
	a.newBytes, a.newStableBytes, a.trimmed = 0, 0, false
}
