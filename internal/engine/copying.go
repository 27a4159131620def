package engine

import (
	"slices"
	"time"

	"github.com/quorlog/quorlog/internal/raft"
)

// What a leader sends to a learner that has yet to catch up is a copy. All of a
// node's copies, of logs and of snapshots, share one rate, which falls while the
// node takes writes. Nodes that copy to the same one share that rate too.
// What the group writes meanwhile is not counted, or a busy one
// would never be caught up with. The directory is not held back.
//
// While no node takes writes, a copy is not counted either so long as little is
// in flight. It then goes as fast as it is acknowledged, and builds no queue.

const (
	// While it takes writes, a node copies at the greater of these fractions of its limit and of the writes' rate.
	busyLimitFraction, busyWritesFraction = 4, 8
	// Writes below this fraction of the limit do not count. The entries that begin a move would else slow it.
	idleWritesFraction = 1 << 13
	maxCopyReads       = 2
	// copierElections is how long, in election timeouts, a node counts as a copier after its last piece.
	copierElections = 3
	// writerElections is how long, in election timeouts, a node counts as taking writes after the last.
	writerElections = 1
)

// copyQueue rations a node's copies.
type copyQueue struct {
	sendAfter raft.Time
	timer     Timer
	reading   int
	// waiting wait for their turn, and parked for a learner's node to take more.
	waiting, parked []*Replica
	// writeRate is the bytes a second that the node has lately applied. It had applied appliedBytes at the last tick.
	writeRate, appliedBytes uint64
	// copiers is how many nodes have lately sent this one copies.
	copiers int
	// writingUntil is until when the node counts as taking writes, for groups that it leads.
	writingUntil raft.Time
}

// linkCopies keeps to this node's share of what a peer takes.
type linkCopies struct {
	// copiers is the peer's count, and writing says that it takes writes.
	copiers   int
	writing   bool
	sendAfter raft.Time
	// arriving is until when the peer counts as one of this node's copiers.
	arriving raft.Time
	// acknowledged is the entry bytes that have left the peer's window since the last tick, and in the two before.
	acknowledged [3]int
	// behind wait for the peer to acknowledge more, and next is the one whose turn it is. That lasts until it
	// sends, or those that something else holds back could pass the turn around for ever.
	behind []*Replica
	next   *Replica
}

// copying is a replica's part in that.
type copying struct {
	waiting, parked, behind bool
	// credit is the bytes that the group has written since it had learners, which each learner gets free.
	credit int
}

// Room returns how many bytes of copies the node's disk can take. Below zero it
// is sent none, well before it would refuse its own groups' writes.
func (e *Engine) Room() int64 { return e.store.SpareBytes() }

func (r *Replica) copiesTo(m raft.Member) bool {
	return r.id != DirectoryGroup && slices.Contains(r.raft.Config().Learners, m) && !r.raft.CaughtUp(m)
}

func (r *Replica) copyMustWait(l *link) bool {
	q, c := &r.engine.copies, &r.copying
	switch {
	case !r.copiesTo(l.member()):
		return false
	case l.tight || (c.credit <= 0 && l.refusesCopies()):
		if !c.parked {
			c.parked, q.parked = true, append(q.parked, r)
		}
	case c.credit > 0:
		return false
	case l.swamped() || (len(l.copies.behind) > 0 && l.copies.next != r):
		if !c.behind {
			c.behind, l.copies.behind = true, append(l.copies.behind, r)
		}
	case r.engine.mayCopy():
		return false
	case !c.waiting:
		c.waiting, q.waiting = true, append(q.waiting, r)
	}
	return true
}

// swamped keeps the queue at a slow link or disk to what that has cleared in the last two or
// three ticks. Writers may fill the window themselves, so beside them copies go by their rate alone.
func (l *link) swamped() bool {
	e, lately := l.engine, &l.copies.acknowledged
	return l.inFlight > max(lately[0]+lately[1]+lately[2], e.limits.BatchBytes/2) && (!e.busy() || e.clusterIdle())
}

// copiesFreely reports whether more bytes may go to the peer outside the rate.
func (l *link) copiesFreely(bytes int) bool {
	e := l.engine
	for _, each := range e.links {
		bytes += each.inFlight
	}
	return bytes*max(l.copies.copiers, 1) <= e.limits.IdleCopyBytes && e.clusterIdle()
}

func (e *Engine) busy() bool {
	return e.copies.writeRate > uint64(e.limits.SnapshotBytesPerSecond)/idleWritesFraction
}

func (e *Engine) takesWrites() bool { return e.now < e.copies.writingUntil }

func (e *Engine) clusterIdle() bool {
	return !e.takesWrites() && !slices.ContainsFunc(e.links, func(l *link) bool { return l.up && l.copies.writing })
}

// refusesCopies allows for a heartbeat, since what it holds back waits for the next tick.
func (l *link) refusesCopies() bool {
	return l.tight || l.copies.sendAfter > l.engine.now+l.engine.options.Timing.Heartbeat
}

func (r *Replica) noteCopier(l *link) {
	if e := r.engine; r.id != DirectoryGroup && !r.raft.Config().IsVoter(e.self) {
		l.copies.arriving = e.now + copierElections*e.options.Timing.Election
	}
}

func (e *Engine) mayCopy() bool {
	return e.now >= e.copies.sendAfter && e.copies.reading < maxCopyReads
}

// beginCopyRead keeps many groups from all starting to read before any has been charged.
func (r *Replica) beginCopyRead(to raft.Member) (end func()) {
	if !r.copiesTo(to) {
		return func() {}
	}
	q := &r.engine.copies
	q.reading++
	return func() { q.reading-- }
}

func (r *Replica) creditCopies(bytes int) {
	c, e := &r.copying, r.engine
	if r.lastData == r.applied && r.id != DirectoryGroup && r.raft.Role() == raft.Leader {
		e.copies.writingUntil = e.now + writerElections*e.options.Timing.Election
	}
	if c.credit = min(c.credit+bytes, r.engine.limits.WindowBytes); r.raft.Role() != raft.Leader || len(r.raft.Config().Learners) == 0 {
		c.credit = -r.engine.limits.BatchBytes // Any credit sends a whole batch, so the first must be earned.
	}
}

func (r *Replica) chargeCopy(l *link, bytes int) {
	l.copies.next = nil
	if c := &r.copying; c.credit > 0 {
		c.credit -= bytes/len(r.raft.Config().Learners) + 1
	} else if !l.copiesFreely(bytes) {
		l.spendCopyTime(bytes, true)
	}
}

func (l *link) spendCopyTime(bytes int, yielding bool) {
	e := l.engine
	q, rate := &e.copies, uint64(e.limits.SnapshotBytesPerSecond)
	if yielding && e.busy() {
		rate = min(rate, max(rate/busyLimitFraction, q.writeRate/busyWritesFraction, 1))
	}
	spent := time.Duration(bytes) * time.Second / time.Duration(rate)
	if q.sendAfter = max(q.sendAfter, e.now) + spent; yielding && l.copies.copiers > 1 {
		l.copies.sendAfter = max(l.copies.sendAfter, e.now) + spent*time.Duration(min(l.copies.copiers, len(e.links)))
	}
}

// resumeCopy gives a turn to the replica that has waited longest, if it may now
// copy, and reports whether there was one.
func (e *Engine) resumeCopy() bool {
	for _, l := range e.links {
		if c := &l.copies; len(c.behind) > 0 && !l.swamped() {
			c.next, c.behind[0], c.behind = c.behind[0], nil, c.behind[1:]
			c.next.copying.behind = false
			c.next.Touch()
			return true
		}
	}
	q := &e.copies
	if len(q.waiting) == 0 {
		return false
	}
	if !e.mayCopy() {
		if e.now < q.sendAfter {
			q.timer.fire = func() {} // the turn is enough
			e.schedule(&q.timer, q.sendAfter)
		}
		return false
	}
	r := q.waiting[0]
	q.waiting[0], q.waiting, r.copying.waiting = nil, q.waiting[1:], false
	r.Touch()
	return true
}

// paceCopies runs at each tick.
func (e *Engine) paceCopies() {
	q := &e.copies
	latest := (e.stats.AppliedBytes - q.appliedBytes) * uint64(time.Second/e.options.Timing.Heartbeat)
	q.writeRate, q.appliedBytes = (q.writeRate+latest)/2, e.stats.AppliedBytes
	for _, r := range q.parked {
		r.copying.parked = false
		r.Touch()
	}
	q.parked, q.copiers = nil, 0
	for _, l := range e.links {
		l.copies.next = nil // or it would keep a deleted group's machine alive
		lately := &l.copies.acknowledged
		if *lately = [...]int{0, lately[0], lately[1]}; l.copies.arriving > e.now {
			q.copiers++
		}
	}
}

func (r *Replica) percentCopied() int {
	percent, log, config := 100, r.raft.Log(), r.raft.Config()
	for _, node := range r.engine.directory.Groups[r.id].Joining() {
		var members [8]raft.MemberStatus
		copied := 0
		for _, m := range r.raft.AppendMembers(members[:0]) {
			if m.Node == node && config.IsVoter(m.Member) {
				copied = 100
			} else if m.Node == node && m.Match > log.Base.Index {
				copied = int(100 * (m.Match - log.Base.Index) / (log.Last - log.Base.Index))
			}
		}
		percent = min(percent, copied)
	}
	return percent
}
