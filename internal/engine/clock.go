package engine

import (
	"slices"
	"time"
)

const (
	// MaxClockSkew is how far apart two wall clocks may be and still agree.
	MaxClockSkew = 10 * time.Second
	// clockStepMilli is the change of the wall clock, against the monotonic one, that counts as a step.
	clockStepMilli = 1000
)

// wallClock is the time of day, which only a leader's decisions may depend on.
type wallClock struct {
	unixMilli int64
	// origin is the wall time at the monotonic clock's zero, as of the latest step.
	origin int64
}

// readWallClock runs once a turn, so that a time cannot change between being
// checked and being used. After a step, timers set for a time of day are wrong,
// so every replica gets a turn.
func (e *Engine) readWallClock() {
	c := &e.wall
	c.unixMilli = e.options.UnixMilli()
	if origin := c.unixMilli - e.now.Milliseconds(); max(origin-c.origin, c.origin-origin) > clockStepMilli {
		e.events.Shift(origin - c.origin)
		c.origin = origin
		for _, r := range e.ordered {
			r.Touch()
		}
	}
}

// UnixMilli returns this node's wall time in the present turn. It is for
// leaders' decisions only, and may jump either way.
func (e *Engine) UnixMilli() int64 { return e.wall.unixMilli }

// voterClocks appends the last known wall time of each voter that is up, and returns the size of a majority.
func (r *Replica) voterClocks(clocks []int64) (_ []int64, majority int) {
	e, voters := r.engine, r.raft.Config().Voters
	for _, m := range voters {
		if m == e.self {
			clocks = append(clocks, e.UnixMilli())
		} else if l := e.findLink(m.Node); l != nil && l.up && e.now-l.heard <= e.options.Timing.Election {
			clocks = append(clocks, l.unixMilli)
		}
	}
	return clocks, len(voters)/2 + 1
}

// ClockAgrees reports whether this node's wall clock is within MaxClockSkew of
// a majority of the voters'. No expiry may be ordered otherwise.
func (r *Replica) ClockAgrees() bool {
	var room [8]int64
	clocks, majority := r.voterClocks(room[:0])
	return agreeing(clocks, r.engine.UnixMilli()) >= majority
}

func agreeing(clocks []int64, with int64) (count int) {
	for _, clock := range clocks {
		if max(clock-with, with-clock) <= MaxClockSkew.Milliseconds() {
			count++
		}
	}
	return count
}

// StampMilli returns the time to put in an entry, where a wrong one would
// outlive its leader: this node's own, unless it is seen to be outvoted. If no
// majority agrees it is the latest of them, since that can only delay a removal.
func (r *Replica) StampMilli() int64 {
	var room [8]int64
	clocks, majority := r.voterClocks(room[:0])
	own, common := r.engine.UnixMilli(), r.MajorityMilli()
	switch {
	case own >= common && agreeing(clocks, own) >= majority:
		return own
	case agreeing(clocks, common) >= majority:
		return common
	default:
		return slices.Max(append(clocks, own))
	}
}

// Disproves reports whether a time in an entry is known to be wrong: it lies
// ahead of this node's clock, and other voters' clocks bear that one out.
func (r *Replica) Disproves(stamp int64) bool {
	return stamp > r.engine.UnixMilli()+2*MaxClockSkew.Milliseconds() && len(r.raft.Config().Voters) > 1 && r.ClockAgrees()
}

// MajorityMilli returns the latest wall time that a majority of the voters are
// known to have reached, which trails by up to a heartbeat. With too few of
// them up, it returns this node's own.
func (r *Replica) MajorityMilli() int64 {
	var room [8]int64
	clocks, majority := r.voterClocks(room[:0])
	if len(clocks) < majority {
		return r.engine.UnixMilli()
	}
	slices.Sort(clocks)
	return clocks[len(clocks)-majority]
}

// checkClock runs at each tick.
func (l *link) checkClock() {
	if skew := time.Duration(l.unixMilli-l.engine.UnixMilli()) * time.Millisecond; l.up && skew.Abs() > MaxClockSkew {
		l.warn("a peer's clock differs from this node's, and the one that is wrong expires nothing: set the clocks", "ahead", skew)
	}
}
