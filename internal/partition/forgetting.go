package partition

import (
	"math"
	"slices"

	"github.com/quorlog/quorlog/internal/batch"
)

const (
	// sweepsPerExpiry bounds how often a leader orders idle producers forgotten: every ten minutes, for a day.
	sweepsPerExpiry = 144
	// maxStrangers bounds what a leader remembers of batches that it has not taken.
	maxStrangers = 1024
)

// forget drops the producers that are idle and have no open transaction.
func (ps *producers) forget(idle func(*producer) bool) {
	for id, p := range ps.byID {
		if !p.open && idle(&p) {
			delete(ps.byID, id)
			ps.forgottenBelow = max(ps.forgottenBelow, min(id, math.MaxInt64-1)+1)
		}
	}
}

// shed forgets the tenth that have been idle longest, if there are too many.
// It depends on the log alone, so every replica forgets the same producers.
func (ps *producers) shed(limit int) {
	if len(ps.byID) <= limit {
		return
	}
	lasts := make([]Offset, 0, len(ps.byID))
	for _, p := range ps.byID {
		if !p.open {
			lasts = append(lasts, p.last)
		}
	}
	if slices.Sort(lasts); len(lasts) > 0 {
		newest := lasts[min(limit/10, len(lasts)-1)]
		ps.forget(func(p *producer) bool { return p.last <= newest })
	}
}

// forgettingDue returns a wall time before which no producer need be forgotten.
func (p *Partition) forgettingDue() int64 {
	o, expiry := p.overlay, p.limits.ProducerExpiryMs
	if len(p.producers.byID) == len(p.open) {
		return never
	}
	if o.idlest == 0 {
		o.idlest = p.idlest()
	}
	return after(o.idlest, expiry+expiry/sweepsPerExpiry)
}

// idlest returns the time since which a producer that could be forgotten has been idle at most.
func (p *Partition) idlest() int64 {
	since := p.appended
	for _, known := range p.producers.byID {
		if !known.open {
			since = min(since, known.lastAt)
		}
	}
	return since
}

func (p *Partition) weighForgetting(now int64, done func(*Order)) {
	p.overlay.idlest = 0
	if after(p.idlest(), p.limits.ProducerExpiryMs) > now {
		done(nil)
		return
	}
	done(&Order{Reason: Idle, At: now, IdleSince: now - p.limits.ProducerExpiryMs})
}

// A stranger is the earliest batch that a leader has seen from a producer that it may have forgotten.
type stranger struct {
	epoch    int16
	sequence int32
}

// mayResume reports whether a producer that is not known may go on from b. It
// may not if an earlier batch was turned away, which the client would then take for written.
func (p *Partition) mayResume(b batch.Batch) bool {
	o, id := p.overlay, b.ProducerID()
	if id >= p.producers.forgottenBelow {
		return false
	}
	if seen, is := o.strangers[id]; is && seen.epoch == b.ProducerEpoch() && seen.sequence < b.BaseSequence() {
		return false
	}
	if o.strangers == nil || len(o.strangers) >= maxStrangers {
		o.strangers = map[int64]stranger{}
	}
	o.strangers[id] = stranger{epoch: b.ProducerEpoch(), sequence: b.BaseSequence()}
	return true
}
