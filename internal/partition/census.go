package partition

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/raft"
)

const (
	// producerCostBytes estimates a producer's memory, with its share of a map's spare room.
	producerCostBytes = 320
	// censusSamples is about how many producers are sorted to find how old the oldest are.
	censusSamples = 4096
	// censusRest is the pause for each producer that was looked at. It keeps looking to a small share of the engine's time.
	censusRest = 2 * time.Microsecond
)

// A Census bounds the producers that all of one node's replicas remember. Replicas must
// forget alike, so it drops none itself: it asks each leader, here or elsewhere, for an order.
type Census struct {
	engine       *engine.Engine
	ask          func(partition raft.GroupID, before Offset)
	counts       map[*Partition]int
	total, limit int
	resting      bool
}

// NewCensus takes a function that has a partition's leader call Forget, or fails to.
func NewCensus(e *engine.Engine, maxBytes int, ask func(partition raft.GroupID, before Offset)) *Census {
	return &Census{engine: e, ask: ask, counts: map[*Partition]int{}, limit: maxBytes / producerCostBytes}
}

// Enrol has a census count the replica's producers.
func (p *Partition) Enrol(c *Census) { p.census = c }

func (c *Census) count(p *Partition) {
	if c == nil {
		return
	}
	count := len(p.producers.byID) - len(p.open) // The coordinators bound those, which must not crowd out the rest.
	if p.replica.Err() != nil {
		count = 0
	}
	if c.total += count - c.counts[p]; count == 0 {
		delete(c.counts, p)
	} else {
		c.counts[p] = count
	}
	if c.total > c.limit && !c.resting {
		c.resting = true
		c.engine.After(0, c.thin)
	}
}

// thin asks for those that have been idle longest to be forgotten, until a tenth of the room is free.
func (c *Census) thin() {
	if c.resting = c.total > c.limit; !c.resting {
		return
	}
	c.engine.After(c.engine.Timing().Heartbeat+time.Duration(c.total)*censusRest, c.thin)
	stride := uint64(1 + c.total/censusSamples)
	var times []int64
	for p := range c.counts {
		for id, known := range p.producers.byID {
			const scatter = 0x9e3779b97f4a7c15 // Ids and offsets may rise in step.
			if !known.open && ((uint64(id)<<20+uint64(known.last)+uint64(p.replica.ID())<<40)*scatter>>32)%stride == 0 {
				times = append(times, known.lastAt)
			}
		}
	}
	if slices.Sort(times); len(times) == 0 {
		return
	}
	newest := times[min((c.total-c.limit+c.limit/10)/int(stride), len(times)-1)]
	for _, p := range slices.SortedFunc(maps.Keys(c.counts), func(a, b *Partition) int { return cmp.Compare(a.replica.ID(), b.replica.ID()) }) {
		if before := p.producers.endOfIdle(func(lastAt int64) bool { return lastAt <= newest }); before > 0 {
			c.ask(p.replica.ID(), before)
		}
	}
}
