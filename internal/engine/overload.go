package engine

import (
	"cmp"
	"time"

	"github.com/quorlog/quorlog/internal/raft"
)

// A turn that serves very many groups, or gets little of a processor, can
// outlast the protocol's timeouts. Each timeout would make more work for the
// next turn, and the node would never catch up. So a long turn sends the node's
// heartbeats as it goes, and they state its delay: how much longer than usual
// its groups should wait, on this node and on the others.
//
// Only work sends those heartbeats, so a node that hangs is still found.

const (
	// stepsPerClockReading keeps the clock's cost off the write path.
	stepsPerClockReading = 16
	// maxTurnElections lets peers give up on a turn that never ends.
	maxTurnElections = 10
)

type overload struct {
	// These are of the present turn. It had taken busy by its latest beat, at the wall time beatMilli.
	steps     int
	busy      time.Duration
	beatMilli int64
	// slowUntil is when the delay will have worn off.
	slowUntil raft.Time
}

// delay is raft.TurnsPerAnswer of the longest recent turn, and falls as fast as time passes.
func (e *Engine) delay() time.Duration { return max(e.overload.slowUntil-e.now-e.overload.busy, 0) }

// noteTurn runs as the next turn starts.
func (e *Engine) noteTurn(took time.Duration) {
	if e.overload.busy > 0 {
		for _, l := range e.links {
			l.unread = took
		}
	}
	e.overload = overload{slowUntil: e.overload.slowUntil}
}

// silenceLimit allows for one long turn of each node. The peer's may have a step that sends
// no heartbeat. This node's may have been taken by the peer's reader, or have let the inbox fill.
func (l *link) silenceLimit() time.Duration {
	return l.engine.options.Timing.Election + l.delay/raft.TurnsPerAnswer + l.unread
}

// noteWork is called for each small step of a turn, and never while an item is half written.
func (e *Engine) noteWork() {
	if e.overload.steps++; e.overload.steps%stepsPerClockReading == 0 {
		e.beatIfOverdue()
	}
}

func (e *Engine) beatIfOverdue() {
	o, timing, now := &e.overload, e.options.Timing, e.options.UnixMilli()
	silence := (time.Duration(now-cmp.Or(o.beatMilli, e.UnixMilli())) * time.Millisecond).Abs()
	if silence < timing.Heartbeat || o.busy >= maxTurnElections*timing.Election || e.err != nil {
		return
	}
	// A longer gap was a pause or a step of the wall clock, and says nothing of the next turn.
	o.busy, o.beatMilli = o.busy+min(silence, timing.Election), now
	o.slowUntil = max(o.slowUntil, e.now+o.busy+raft.TurnsPerAnswer*o.busy)
	for _, l := range e.links {
		l.ping()
		l.emit()
	}
}
