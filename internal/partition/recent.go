package partition

import (
	"time"

	"github.com/quorlog/quorlog/internal/raft"
)

// recentSpan is the least time for which records count as recent.
const recentSpan = 2 * time.Second

// recency remembers where the partition ended at the start of this span, and of the one before.
type recency struct {
	older, newer Offset
	since        raft.Time
}

// advance is due before each change of end, and before older is read.
func (r *recency) advance(now raft.Time, end Offset) {
	switch passed := now - r.since; {
	case passed >= 2*recentSpan:
		*r = recency{older: end, newer: end, since: now}
	case passed >= recentSpan:
		*r = recency{older: r.newer, newer: end, since: now}
	}
}

// Recent reports whether this replica applied the record at offset in the last few seconds.
func (p *Partition) Recent(offset Offset) bool {
	p.recency.advance(p.replica.Engine().Now(), p.end)
	return offset >= p.recency.older
}
