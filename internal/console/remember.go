package console

import (
	"context"
	"time"
)

// gatherTimeout is how long the other nodes are waited for. One that is down is not waited for at all.
const gatherTimeout = 3 * time.Second

// remember returns gather, run by one caller at a time and not again until its result is older than life.
// So a hundred open pages cost the cluster what one does. Callers share the result, and must not change it.
func remember[T any](life time.Duration, gather func(context.Context) (T, error)) func(context.Context) (T, error) {
	var (
		turn   = make(chan struct{}, 1)
		result T
		err    error
		stale  time.Time
	)
	return func(ctx context.Context) (none T, _ error) {
		select {
		case turn <- struct{}{}:
			defer func() { <-turn }()
		case <-ctx.Done():
			return none, ctx.Err()
		}
		if !time.Now().Before(stale) {
			// The result is for others too, so this caller's leaving must not spoil it.
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), gatherTimeout)
			defer cancel()
			result, err = gather(ctx)
			stale = time.Now().Add(life)
		}
		return result, err
	}
}
