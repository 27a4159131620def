package quorlog

import (
	"sync"
	"sync/atomic"

	"github.com/quorlog/quorlog/internal/command"
)

// enoughBytes of commands are worth a sync of their own, which can then overlap the copying of the next.
const enoughBytes = 256 << 10

// A gathering holds new proposals back while callers that were just answered have
// yet to run, since their next commands can then share one packet and one sync.
// Otherwise the first of them would start a round alone, and the rest would wait
// for it. It waits only for goroutines that are ready to run, never for a timer.
type gathering struct {
	// post has the engine's goroutine call admit.
	post func()
	// waking counts the callers whose proposals have ended, and who have yet to run.
	waking atomic.Int32
	bytes  atomic.Int64
	// due is set while there are proposals for which nobody has called post.
	due atomic.Bool

	mu     sync.Mutex
	staged []*command.Replica
}

// add notes a staged command, which may be the first that its replica has yet to admit.
func (g *gathering) add(r *command.Replica, first bool, bytes int) {
	g.bytes.Add(int64(bytes))
	if first {
		g.mu.Lock()
		g.staged = append(g.staged, r)
		g.mu.Unlock()
		g.due.Store(true)
	}
	g.postIfComplete()
}

func (g *gathering) woke() {
	g.waking.Add(-1)
	g.postIfComplete()
}

func (g *gathering) complete() bool { return g.waking.Load() == 0 || g.bytes.Load() >= enoughBytes }

func (g *gathering) postIfComplete() {
	if g.complete() && g.due.CompareAndSwap(true, false) {
		g.post()
	}
}

func (g *gathering) admit() {
	if !g.complete() { // the engine was still waking callers
		g.due.Store(true)
		g.postIfComplete()
		return
	}
	g.bytes.Store(0)
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, r := range g.staged {
		r.Admit()
	}
	clear(g.staged)
	g.staged = g.staged[:0]
}
