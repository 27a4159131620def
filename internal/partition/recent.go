package partition

import (
	"time"

	"github.com/quorlog/quorlog/internal/batch"
	"github.com/quorlog/quorlog/internal/raft"
)

// recentSpan is the least time for which records count as recent.
const recentSpan = 2 * time.Second

// recency remembers where the partition ended at the start of this span, and of the one before.
type recency struct {
	older, newer extent
	since        raft.Time
}

// An extent is how far a partition went, in offsets and in bytes.
type extent struct {
	end   Offset
	total int64
}

// advance is due before each change of the extent, and before older is read.
func (r *recency) advance(now raft.Time, reached extent) {
	switch passed := now - r.since; {
	case passed >= 2*recentSpan:
		*r = recency{older: reached, newer: reached, since: now}
	case passed >= recentSpan:
		*r = recency{older: r.newer, newer: reached, since: now}
	}
}

// lately returns how far the partition went a few seconds ago.
func (p *Partition) lately() extent {
	p.recency.advance(p.replica.Engine().Now(), extent{p.end, p.total})
	return p.recency.older
}

// Recent reports whether this replica applied the record at offset in the last few seconds.
func (p *Partition) Recent(offset Offset) bool { return offset >= p.lately().end }

// Growth returns the bytes a second that the partition has lately gained, or up to three times that.
func (p *Partition) Growth() float64 { return float64(p.total-p.lately().total) / recentSpan.Seconds() }

// Waning reports whether one of the partition's batches may be more than half way to its expiry.
func (p *Partition) Waning(b batch.Batch) bool {
	s := &p.settings
	if !s.Delete {
		return false
	}
	// The batch does not say how many bytes follow it, so that is judged by offsets.
	behind := float64(p.end-Offset(b.BaseOffset())) / float64(max(p.end-p.start.offset, 1))
	return s.RetentionMs >= 0 && b.MaxTimestamp() < p.replica.Engine().UnixMilli()-s.RetentionMs/2 ||
		s.RetentionBytes >= 0 && behind*float64(p.total-p.start.total) > float64(s.RetentionBytes/2)
}
