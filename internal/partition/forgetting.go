package partition

import (
	"maps"
	"math"
	"slices"
)

// sweepsPerExpiry bounds how often a leader orders idle producers forgotten: every ten minutes, for a day.
const sweepsPerExpiry = 144

// Forgotten says which producers a partition has forgotten.
type Forgotten struct {
	// Before is after all that they wrote, and Below above their ids.
	Before Offset
	Below  int64
}

// Forgotten returns the zero value if the partition remembers every producer.
func (p *Partition) Forgotten() Forgotten { return p.producers.forgotten }

// forget drops the producers that have written nothing from an offset on, unless they have a transaction open.
func (ps *producers) forget(idle Forgotten) {
	for id, p := range ps.byID {
		if !p.open && p.last < idle.Before {
			delete(ps.byID, id)
			idle.Below = max(idle.Below, min(id, math.MaxInt64-1)+1)
		}
	}
	kept := make(map[int64]producer, len(ps.byID)) // A map never shrinks, nor does its clone.
	maps.Copy(kept, ps.byID)
	ps.byID = kept
	ps.forgotten = Forgotten{Before: max(ps.forgotten.Before, idle.Before), Below: max(ps.forgotten.Below, idle.Below)}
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
		ps.forget(Forgotten{Before: lasts[min(limit/10, len(lasts)-1)] + 1})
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

// idlest returns the earliest time at which a producer that could be forgotten last wrote.
func (p *Partition) idlest() int64 {
	since := p.appended
	for _, known := range p.producers.byID {
		if !known.open {
			since = min(since, known.lastAt)
		}
	}
	return since
}

// endOfIdle returns the offset after all that the idle producers have written, judging each by when it last did.
func (ps *producers) endOfIdle(isIdle func(lastAt int64) bool) (before Offset) {
	for _, known := range ps.byID {
		if !known.open && isIdle(known.lastAt) {
			before = max(before, known.last+1)
		}
	}
	return before
}

// Forget has a leader order that the producers be forgotten which have written nothing from an offset on.
func (p *Partition) Forget(before Offset) {
	if o := p.overlay; p.serving() && before > max(p.producers.forgotten.Before, o.forgetting) && before <= p.end {
		o.forgetting = before
		p.give(Order{Reason: Crowded, cut: cut{offset: before}}, func(error) {})
	}
}

func (p *Partition) weighForgetting(now int64, done func(*Order)) {
	before := p.producers.endOfIdle(func(lastAt int64) bool {
		return after(p.appendedBy(age{appended: lastAt}), p.limits.ProducerExpiryMs) <= now
	})
	if p.overlay.idlest = 0; before == 0 {
		done(nil)
	} else {
		done(&Order{Reason: Idle, At: now, cut: cut{offset: before}})
	}
}
