package group

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/quorlog/quorlog/internal/coordinator"
	"github.com/quorlog/quorlog/internal/wire"
)

const (
	sweepInterval = time.Minute
	// sweepStep is about how many groups and offsets one turn looks at.
	sweepStep = 20_000
	// maxExpiries keeps one group's order within an entry. The rest wait for the next sweep.
	maxExpiries = 100_000
	// emptyLife is how long a group with neither members nor offsets is kept.
	emptyLife = 10 * time.Minute
)

func (c *Coordinator) scheduleSweep() {
	c.overlay.sweeper = c.node.engine.After(min(sweepInterval, c.node.options.Retention/4), func() {
		if c.desk.Serving() {
			coordinator.Groups.Spread(c.replica)
			c.sweep(slices.Sorted(maps.Keys(c.groups)))
		}
	})
}

// sweep orders the removal of what has expired, and of deleted topics' offsets.
func (c *Coordinator) sweep(ids []string) {
	if !c.desk.Serving() {
		return
	}
	for work := 0; len(ids) > 0 && work < sweepStep && c.replica.Accepting() == nil; ids = ids[1:] {
		if committed := c.groups[ids[0]]; committed != nil {
			work += 1 + committed.offsetBytes/offsetCostBytes
			g := c.open(ids[0])
			if g.exists {
				g.expire(committed)
			}
			g.conclude()
		}
	}
	if len(ids) > 0 {
		c.overlay.sweeper = c.node.engine.After(c.node.engine.Timing().Heartbeat, func() { c.sweep(ids) })
		return
	}
	c.scheduleSweep()
}

// expire keeps an offset while its topic is in use, and then for the retention
// after the later of its commit and the last member's leaving.
func (g *live) expire(committed *group) {
	c := g.coordinator
	now, retention := c.wallTime(), c.node.options.Retention.Milliseconds()
	if h := g.header; h.phase == empty && h.protocolType != "" && h.emptySince == undated && now != undated {
		h.emptySince = now
		g.setHeader(h)
	}
	inUse := sync.OnceValue(g.topicsInUse)
	canAge := now != undated && !g.inFlight() // or else an offset may be newer than it looks
	var doomed []partition
	kept, needsDate := len(committed.pending) > 0, false
	for id, offsets := range committed.offsets {
		topic := c.node.topics.Topic("", id)
		for index, o := range offsets {
			due := canAge && o.since != undated && now-max(o.since, g.emptySince) >= cmp.Or(o.keep, retention)
			if topic == nil || (due && !inUse()(topic)) {
				doomed = append(doomed, partition{id, index})
			} else {
				kept, needsDate = true, needsDate || o.since == undated
			}
		}
	}
	if !kept && g.idle() && now != undated && now-g.emptySince >= min(emptyLife.Milliseconds(), retention) {
		g.erase()
		return
	}
	slices.SortFunc(doomed, partition.compare)
	for topic, indexes := range byTopic(doomed[:min(len(doomed), maxExpiries)]) {
		g.dropOffsets(topic, indexes)
	}
	if needsDate && now != undated {
		g.overlay.records = wire.AppendInt(append(g.overlay.records, recordDate), now)
	}
}
