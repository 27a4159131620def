package engine

import (
	"slices"

	"github.com/quorlog/quorlog/internal/raft"
)

// A handover waits for a stopping node's groups to take other leaders.
type handover struct {
	leading []*Replica
	timer   *Timer
}

// Shutdown hands over each leadership that another voter can take, waiting at
// most an election timeout, and then stops the node. Err then returns ErrStopped.
func (e *Engine) Shutdown() {
	if e.err != nil || e.handover != nil {
		return
	}
	e.handover = &handover{timer: e.After(e.options.Timing.Election, e.Stop)}
	for _, r := range e.ordered {
		if r.Transfer(0) == nil {
			e.handover.leading = append(e.handover.leading, r)
		}
	}
	e.changed = true
}

// Stop stops the node at once. Err then returns ErrStopped.
func (e *Engine) Stop() { e.stop(ErrStopped) }

func (e *Engine) continueHandover() {
	if h := e.handover; h != nil && e.err == nil {
		h.leading = slices.DeleteFunc(h.leading, func(r *Replica) bool { return r.raft.Role() != raft.Leader })
		if len(h.leading) == 0 {
			h.timer.Stop()
			e.Stop()
		}
	}
}

func (e *Engine) fail(err error) {
	if e.err == nil {
		e.logger.Error("node stopped", "cause", err)
		e.stop(err)
	}
}

func (e *Engine) stop(cause error) {
	if e.err != nil {
		return
	}
	e.err, e.changed = cause, true
	for _, r := range e.ordered {
		if r.err == nil {
			r.raft.SaveCommit()
		}
		r.stop(cause)
	}
	e.directory.retry()
	e.callWatchers()
}

// Close closes the store. The node must have stopped, and its jobs ended.
func (e *Engine) Close() error { return e.store.Close() }
