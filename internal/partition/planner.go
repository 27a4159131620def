package partition

import (
	"math"
	"time"

	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/raft"
)

const (
	// never is the wall time of what does not fall due.
	never = math.MaxInt64
	// noClock is the time by which a leader judges while its clock disagrees. Nothing is due by it but size.
	noClock = math.MinInt64
	// longestSleep keeps a far time from overflowing a timer.
	longestSleep = 24 * time.Hour
	// restPerReplica spaces each partition's orders, so that a node gives about a thousand a second at most.
	restPerReplica = time.Millisecond
)

// A planner is what a leader knows of the orders to come. It is part of the overlay.
type planner struct {
	// deciding is set from when an order is first weighed until it is applied or dropped.
	deciding                            bool
	expireAfter, cleanFrom, forgetAfter raft.Time
	// idlest is a time by which no producer had fallen idle, or zero if it must be found.
	idlest int64
	// forgetting is the offset of the latest Crowded order.
	forgetting Offset
	// paging is set while a page of aborts is on its way.
	paging bool
	// deletedAt is an entry by which the latest deletion was ordered, and tellAt when to tell those who lack it.
	deletedAt raft.Index
	tellAt    raft.Time
	findings
}

// findings are what reading the log has shown, and hold while their basis does.
type findings struct {
	basis basis
	// oldest is the age of the first batch, and sizeDue the total at which it is one too many.
	oldest  age
	sizeDue int64
	// ripeAt is when enough of the dirty records will be past the least lag.
	ripeAt int64
}

type basis struct {
	settings     Settings
	start, clean cut
	cleaned      *cleaned
}

func (p *Partition) basis() basis { return basis{p.settings, p.start, p.clean, p.cleaned} }

// after adds a limit to a wall time.
func after(at, limit int64) int64 {
	if limit < 0 || at > never-limit {
		return never
	}
	return at + limit
}

// plan gives any order that is due, or else sets the timer for the next.
func (p *Partition) plan() {
	o := p.overlay
	if !o.deciding && p.isDue(p.forgettingDue(), o.forgetAfter) {
		p.decide(p.weighForgetting, &o.forgetAfter)
	}
	if o.deciding || p.start.offset == p.end || (p.compacted() && !p.current()) {
		return
	}
	if now := p.basis(); o.basis != now {
		o.findings = findings{basis: now, oldest: p.start.next}
	}
	switch {
	case p.settings.Delete && p.isDue(p.expiryDue(), o.expireAfter):
		p.decide(p.weighExpiry, &o.expireAfter)
	case p.settings.Compact && !p.Cleaning() && p.isDue(p.compactionDue(), max(o.cleanFrom, p.restedAt())):
		p.decide(p.weighCompaction, &o.cleanFrom)
	}
}

// isDue sets the timer if the answer is not yet.
func (p *Partition) isDue(wall int64, notBefore raft.Time) bool {
	e := p.replica.Engine()
	if wall == never {
		return false
	}
	// The other voters' clocks are known only as of their last heartbeat.
	if wall = after(wall, 2*e.Timing().Heartbeat.Milliseconds()); wall > e.UnixMilli() {
		notBefore = max(notBefore, e.Now()+time.Duration(min(wall-e.UnixMilli(), longestSleep.Milliseconds()))*time.Millisecond)
	}
	if notBefore > e.Now() {
		p.wakeAt(notBefore)
	}
	return notBefore <= e.Now()
}

// wakeAt makes sure of a turn no later than at. Unlike Touch, it works from within one.
func (p *Partition) wakeAt(at raft.Time) {
	if e := p.replica.Engine(); p.alarm == nil || at < p.alarmAt {
		p.alarm.Stop()
		p.alarmAt, p.alarm = at, e.After(at-e.Now(), func() {
			p.alarm = nil
			p.replica.Touch()
		})
	}
}

// decide gives the order that weigh finds due, if there is one, and then rests.
// This node's settings may be stale, so the directory must confirm them after
// the time by which they were judged.
func (p *Partition) decide(weigh func(now int64, done func(*Order)), restUntil *raft.Time) {
	r, e, o, judged := p.replica, p.replica.Engine(), p.overlay, p.basis()
	finish := func(rest time.Duration) {
		o.deciding, *restUntil = false, e.Now()+rest
		p.wakeAt(e.Now())
	}
	rest := max(e.Timing().Election, time.Duration(e.Replicas())*restPerReplica)
	stands := func() bool { return p.overlay == o && p.serving() && p.basis() == judged }
	now := int64(noClock)
	if r.ClockAgrees() {
		now = min(e.UnixMilli(), r.MajorityMilli())
	}
	o.deciding = true
	weigh(now, func(order *Order) {
		switch {
		case order == nil && now == noClock:
			finish(rest)
		case order == nil || !stands():
			finish(rest / 4)
		default:
			e.Replica(engine.DirectoryGroup).Barrier(e.Timing().Election, func(err error) {
				if err != nil || !stands() {
					finish(rest / 4)
				} else {
					p.give(*order, func(error) { finish(rest) })
				}
			})
		}
	})
}

// give appends an order, on a leader that serves.
func (p *Partition) give(order Order, done func(error)) {
	if err := p.replica.AppendOrder(order.encode()); err != nil {
		done(errNotAppended)
		return
	}
	if o := p.overlay; (order.Reason == Requested || order.Reason == Expired) && order.cut.offset == o.end {
		o.newest = NoTimestamp
	}
	p.replica.Await(engine.OutcomeFunc(done))
}

// cutAtEnd returns the cut after all that is committed.
func (p *Partition) cutAtEnd() cut {
	return cut{offset: p.end, index: p.replica.Applied(), total: p.total, next: age{newest: NoTimestamp, appended: p.replica.StampMilli()}}
}

// cutBetween returns the cut after the batch that a search passed last, and before the one that it found, if any.
func (p *Partition) cutBetween(passed, found raft.Entry) cut {
	c := p.start
	if passed != nil {
		e := batchIn(passed)
		c.next = age{newest: NoTimestamp, appended: e.tally().appended}
		if c.offset, c.index = e.end(), passed.Index(); passed.Index() > p.clean.index {
			c.total = e.tally().total
		}
	}
	if found != nil {
		c.next = batchIn(found).age()
	}
	return c
}
