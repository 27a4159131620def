package partition

import (
	"math"
	"time"

	"github.com/quorlog/quorlog/internal/raft"
)

// rewriteBytesPerSecond bounds how often a snapshot is rewritten, whatever the settings ask.
const rewriteBytesPerSecond = 16 << 20

// restedAt returns when the latest compaction is long enough ago for its size.
func (p *Partition) restedAt() raft.Time {
	return p.loadedAt + time.Duration(p.cleanBytes()/(rewriteBytesPerSecond/1000))*time.Millisecond
}

func (p *Partition) cleanBytes() int64 {
	if !p.compacted() {
		return 0
	}
	return p.cleaned.total
}

// worthwhileBytes returns how much must be dirty to make up MinDirtyRatio.
func (p *Partition) worthwhileBytes() int64 {
	clean, ratio := float64(p.cleanBytes()), p.settings.MinDirtyRatio
	switch {
	case clean == 0:
		return 1
	case ratio >= 1:
		return never
	default:
		return int64(min(max(math.Ceil(clean*ratio/(1-ratio)), 1), never/2))
	}
}

// dirtyDue returns when the dirty records may be worth compacting, and when they must be regardless.
func (p *Partition) dirtyDue() (worthwhile, overdue int64) {
	s, dirty, stable := p.settings, p.dirty(), p.stable()
	if dirty.offset >= stable.end {
		return never, never
	}
	bytes, since := stable.total-dirty.total, p.appendedBy(dirty.next)
	cleanable := after(since, max(s.MinCompactionLagMs, 0))
	overdue = max(after(since, s.MaxCompactionLagMs), cleanable)
	switch {
	case bytes < p.worthwhileBytes():
		return never, overdue
	case s.SegmentBytes >= 0 && bytes >= s.SegmentBytes:
		return max(cleanable, p.overlay.ripeAt), overdue
	default:
		return max(cleanable, p.overlay.ripeAt, after(since, s.SegmentMs)), overdue
	}
}

// noteFinished records that the records between two offsets have been compacted here for the first time.
func (p *Partition) noteFinished(from, end Offset) {
	finished := map[Offset]raft.Time{}
	for _, c := range p.cleanings {
		if from < c.end && c.end <= end {
			finished[c.end] = p.replica.Engine().Now()
		} else if at, known := p.finished[c.end]; known {
			finished[c.end] = at
		}
	}
	p.finished = finished
}

// horizon returns when a cleaning's tombstones may go. Their time runs from when
// it ended here, since until then a consumer could read the values that they delete.
func (p *Partition) horizon(c cleaning) int64 {
	if at, known := p.finished[c.end]; known {
		e := p.replica.Engine()
		c.at = max(c.at, e.UnixMilli()-(e.Now()-at).Milliseconds())
	}
	return after(c.at, p.settings.DeleteRetentionMs)
}

// tombstonesDue returns when the first tombstone has been compacted for DeleteRetentionMs.
func (p *Partition) tombstonesDue() int64 {
	if first := p.cleaned.firstTombstone; p.compacted() && first != noTombstone {
		for _, c := range p.cleanings {
			if c.end > first {
				return p.horizon(c)
			}
		}
	}
	return never
}

func (p *Partition) compactionDue() int64 {
	worthwhile, overdue := p.dirtyDue()
	return min(worthwhile, overdue, p.tombstonesDue())
}

func (p *Partition) weighCompaction(now int64, done func(*Order)) {
	order, tombstones := &Order{Reason: Compaction, At: now, cut: p.clean}, p.tombstonesDue() <= now
	for _, c := range p.cleanings {
		if p.horizon(c) <= now {
			order.TombstonesBefore = c.end
		}
	}
	leaveDirty := func() {
		if tombstones {
			done(order)
		} else {
			done(nil)
		}
	}
	worthwhile, overdue := p.dirtyDue()
	if min(worthwhile, overdue) > now {
		leaveDirty()
		return
	}
	o, dirty, needed, lag := p.overlay, p.dirty(), p.worthwhileBytes(), p.settings.MinCompactionLagMs
	stable := p.cutAtStable()
	if lag <= 0 {
		order.cut = stable
		done(order)
		return
	}
	p.searchNear(dirty.index+1, func(_ raft.Entry, e batchEntry) (reached, exact bool) {
		return e.end() > stable.offset || after(p.appendedBy(e.tally().age), lag) > now, false
	}, func(passed, found raft.Entry, err error) {
		if c := p.cutBetween(passed, found); err == nil && passed != nil && (overdue <= now || tombstones || c.total-dirty.total >= needed) {
			order.cut = c
			done(order)
			return
		}
		p.searchNear(dirty.index+1, func(_ raft.Entry, e batchEntry) (reached, exact bool) {
			return e.tally().total-dirty.total >= needed, false
		}, func(_, found raft.Entry, _ error) {
			if found != nil {
				o.ripeAt = after(p.appendedBy(batchIn(found).tally().age), lag)
			}
			leaveDirty()
		})
	})
}
