package access

import (
	"context"
	"time"
)

// An Allowance is one client's use of a quota, which it may share with others.
type Allowance struct {
	guard          *Guard
	user, clientID string
	flow           Flow
}

// MaxClientIDBytes is how much of a client id can bear on a quota.
const MaxClientIDBytes = maxNameBytes + 1

// Allowance returns that of a client. It follows later changes of the quotas.
func (g *Guard) Allowance(user string, clientID []byte, flow Flow) Allowance {
	return Allowance{g, user, string(clientID[:min(len(clientID), MaxClientIDBytes)]), flow}
}

// longestHold is past any client's patience, so nobody is still waiting by then.
const longestHold = time.Minute

// Await holds a client until it is within its quota, and then counts bytes.
func (a Allowance) Await(ctx context.Context, bytes int) error {
	return holdWhile(ctx, longestHold, func() time.Duration { return a.take(bytes, true) })
}

// Spend counts bytes, and returns how long the client should now wait.
func (a Allowance) Spend(bytes int) time.Duration { return a.take(bytes, false) }

// Rate returns the quota in bytes a second, or zero if there is none.
func (a Allowance) Rate() float64 { return a.guard.quotaFor(a.user, a.clientID, a.flow).Rate }

func (a Allowance) take(bytes int, unlessOwing bool) time.Duration {
	quota := a.guard.quotaFor(a.user, a.clientID, a.flow)
	if quota.Rate == 0 {
		return 0
	}
	own := quota.key()
	if own.User.Match == Default {
		own.User = Part{Exact, a.user}
	}
	if own.ClientID.Match == Default {
		own.ClientID = Part{Exact, a.clientID}
	}
	return a.guard.traffic.take(draw[quotaKey]{own, quota.key(), quota.Rate, float64(bytes), unlessOwing})
}
