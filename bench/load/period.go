package load

import (
	"context"
	"time"
)

// period is the measured time.
type period struct{ from, until time.Time }

func (s Spec) measuredFromNow() period {
	from := time.Now().Add(s.LeadIn)
	return period{from, from.Add(s.Duration)}
}

func (p period) holds(t time.Time) bool { return !t.Before(p.from) && t.Before(p.until) }

// await calls do when the period begins.
func (p period) await(ctx context.Context, do func(context.Context) error) error {
	select {
	case <-time.After(time.Until(p.from)):
		return do(ctx)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
