package txn

import (
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/coordinator"
	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/raft"
)

// A backup needs a while in which no transaction commits, and every earlier commit has all its markers. Two
// equal counts prove that there was one. A pause only makes that likely, so it need not outlive a term.

// MaxPause is when a pause ends by itself.
const MaxPause = 5 * time.Second

// pausing is a leader's part in that.
type pausing struct {
	// commits are those decided in this term.
	commits int64
	// pauseTimer is set during a pause, which paused wait out.
	pauseTimer *engine.Timer
	resumeAt   raft.Time
	paused     []func(*kerr.Error)
}

// CountCommits gives a number that changes with each commit in the cluster, and with each of the
// coordinators' terms. Every participant has the markers of the commits that it counts.
func (n *Node) CountCommits(done func(int64, *kerr.Error)) {
	n.askEveryCoordinator(question{kind: askCount}, done)
}

// PauseCommits is CountCommits, and has producers' orders to end wait from then on. It prolongs no pause that is under way.
func (n *Node) PauseCommits(done func(int64, *kerr.Error)) {
	n.askEveryCoordinator(question{kind: askPause}, done)
}

// ResumeCommits is CountCommits, and then ends a pause.
func (n *Node) ResumeCommits(done func(int64, *kerr.Error)) {
	n.askEveryCoordinator(question{kind: askResume}, done)
}

func (c *Coordinator) count(kind questionKind, done reply) {
	e, o := c.node.engine, c.overlay
	count, left := int64(c.replica.Leading())<<32+o.commits, 1
	var failure *kerr.Error
	marked := func(err *kerr.Error) {
		if err != nil {
			failure = err
		}
		switch left--; {
		case left > 0:
		case failure != nil:
			done(0, failure)
		default:
			c.desk.Confirm(false, engine.OutcomeFunc(func(err error) { done(count, coordinator.Verdict(nil, err)) }))
		}
	}
	for _, id := range slices.Sorted(maps.Keys(o.accounts)) {
		if t := o.accounts[id]; t.marker.commit {
			left++
			t.whenMarked(marked)
		}
	}
	switch marked(nil); {
	case kind == askResume:
		o.resume(nil)
	case kind == askPause && o.pauseTimer == nil:
		o.resumeAt, o.pauseTimer = e.Now()+MaxPause, e.After(MaxPause, func() { o.resume(nil) })
	}
}

func (p *pausing) resume(err *kerr.Error) {
	paused := p.paused
	p.pauseTimer.Stop()
	p.pauseTimer, p.paused = nil, nil
	for _, resume := range paused {
		resume(err)
	}
}

// whenResumed keeps the pause from timing the transaction out.
func (t *live) whenResumed(resume func(*kerr.Error)) {
	t.deadline, t.overlay.paused = max(t.deadline, t.overlay.resumeAt+pulse), append(t.overlay.paused, resume)
}
