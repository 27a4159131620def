package chaos

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/quorlog/quorlog/internal/pause"
)

// patience bounds every wait for the cluster.
const patience = time.Minute

// retryInterval paces clients' retries, and waits on a condition.
const retryInterval = 20 * time.Millisecond

// Eventually repeats attempt until it succeeds. If ctx ends first, it returns
// the last error that the end itself did not cause.
func Eventually(ctx context.Context, attempt func() error) error {
	var last error
	for {
		err := attempt()
		if err == nil {
			return nil
		}
		if last == nil || ctx.Err() == nil {
			last = err
		}
		if pause.For(ctx, retryInterval) != nil {
			return last
		}
	}
}

// within bounds a wait for the cluster, and names it in the error.
func within(ctx context.Context, what string, do func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err := do(ctx)
	switch {
	case err == nil:
		return nil
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return fmt.Errorf("%s took more than %v: %w", what, patience, err)
	default:
		return fmt.Errorf("%s: %w", what, err)
	}
}

// persist repeats an attempt that an outage may fail.
func persist(ctx context.Context, what string, attempt func(context.Context) error) error {
	return within(ctx, what, func(ctx context.Context) error { return Eventually(ctx, func() error { return attempt(ctx) }) })
}
