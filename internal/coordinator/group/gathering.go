package group

import (
	"time"

	"github.com/quorlog/quorlog/internal/raft"
)

const (
	minLull, maxLull = 100 * time.Millisecond, time.Second
	// lullGaps is how many of the longest gap between arrivals make a lull.
	lullGaps     = 4
	maxGathering = 5 * time.Second
)

// A gathering holds a rebalance back while members keep arriving, so that a
// crowd costs one rebalance and a lone member hardly waits. The slower they
// come, the longer it waits for the next.
type gathering struct {
	begun       bool
	first, last raft.Time
	longestGap  time.Duration
}

func (g *gathering) arrive(now raft.Time) {
	if now >= g.ends() {
		*g = gathering{begun: true, first: now, last: now}
	}
	g.longestGap, g.last = max(g.longestGap, now-g.last), now
}

func (g *gathering) ends() raft.Time {
	if !g.begun {
		return 0
	}
	return min(g.last+min(max(lullGaps*g.longestGap, minLull), maxLull), g.first+maxGathering)
}
