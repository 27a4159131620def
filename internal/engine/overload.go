package engine

import (
	"cmp"
	"time"

	"github.com/quorlog/quorlog/internal/raft"
)

// A turn that serves very many groups, or gets little of a processor, can
// outlast the protocol's timeouts. Each timeout would make more work for the
// next turn, and the node would never catch up. So a long turn sends the node's
// heartbeats as it goes, and counts as one heartbeat on the groups' clock.
//
// Only work sends those heartbeats, and links are judged by the true clock, so
// a node that hangs is still found after one election timeout.

const (
	// stepsPerClockReading keeps the clock's cost off the write path.
	stepsPerClockReading = 16
	// maxBeatsInTurn lets peers give up on a turn that never ends.
	maxBeatsInTurn = 100
)

type overload struct {
	// These are of the present turn. Its latest beat was at the wall time beatMilli.
	steps, beats int
	beatMilli    int64
	// excused is how far the groups' clock is behind the node's. It is whole
	// heartbeats, so that theirs and the node's go on sharing packets.
	excused time.Duration
}

// RaftNow returns the time of the present turn on the groups' clock.
func (e *Engine) RaftNow() raft.Time { return e.now - e.overload.excused }

// fromRaftTime returns the soonest that the groups' clock can reach a time.
func (e *Engine) fromRaftTime(at raft.Time) raft.Time {
	if at == raft.Never {
		return at
	}
	return at + e.overload.excused
}

// excuseLongTurn runs as the next turn starts.
func (e *Engine) excuseLongTurn(began raft.Time) {
	o, interval := &e.overload, e.options.Timing.Heartbeat
	if o.beats > 0 {
		o.excused += max(e.now.Truncate(interval)-began.Truncate(interval)-interval, 0)
	}
	*o = overload{excused: o.excused}
}

// noteWork is called for each small step of a turn, and never while an item is half written.
func (e *Engine) noteWork() {
	if e.overload.steps++; e.overload.steps%stepsPerClockReading == 0 {
		e.beatIfOverdue()
	}
}

func (e *Engine) beatIfOverdue() {
	o, now := &e.overload, e.options.UnixMilli()
	silence := time.Duration(now-cmp.Or(o.beatMilli, e.UnixMilli())) * time.Millisecond
	if silence.Abs() < e.options.Timing.Heartbeat || o.beats == maxBeatsInTurn || e.err != nil {
		return
	}
	o.beats, o.beatMilli = o.beats+1, now
	for _, l := range e.links {
		l.ping()
		l.emit()
	}
}
