package engine

import "github.com/quorlog/quorlog/internal/raft"

// With Options.EagerCommit, followers hear of a commit soon. A busy leader's next
// append tells them for nothing, so a message of its own waits a moment for
// that, unless a follower is known to be waiting.

// commitDelaysPerHeartbeat sets that moment: 2 ms by default.
const commitDelaysPerHeartbeat = 50

// commitQueue holds the leaders whose followers may not have heard of a commit.
type commitQueue struct {
	owing []*Replica
	timer Timer
}

// commitNews is one leader's part in that.
type commitNews struct {
	// awaited is what some follower waits to hear of, and told the commit when they were last told.
	awaited, told raft.Index
	queued        bool
}

// expediteCommit has followers told at once of each commit, as far as the log now goes.
func (r *Replica) expediteCommit() { r.news.awaited = r.raft.Log().Last }

func (r *Replica) spreadCommit() {
	e, news := r.engine, &r.news
	switch {
	case !e.options.EagerCommit || !r.raft.OwesCommit():
	case news.told < news.awaited:
		news.told = r.raft.Commit()
		r.raft.ShareCommit()
	case !news.queued:
		news.queued, e.commits.owing = true, append(e.commits.owing, r)
		e.schedule(&e.commits.timer, e.now+e.options.Timing.Heartbeat/commitDelaysPerHeartbeat)
	}
}

func (q *commitQueue) share() {
	for _, r := range q.owing {
		if r.news.queued = false; r.err == nil {
			r.raft.ShareCommit()
		}
	}
	clear(q.owing)
	q.owing = q.owing[:0]
}
