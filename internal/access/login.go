package access

import (
	"context"
	"crypto/hmac"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/quorlog/quorlog/internal/pause"
)

const (
	// failureDelay is when a failure is answered. It hides how long the check took.
	failureDelay = 300 * time.Millisecond
	// failuresPerSecond is how often one address may guess at one user's password.
	failuresPerSecond = 5
	longestLoginWait  = 10 * time.Second
	// hashingRest is how many times as long as a wrong password took nobody's is
	// hashed. So wrong passwords cannot take more than a fifth of one processor.
	hashingRest = 4
)

// ErrBadLogin does not say which was wrong. Any other error of a login is no verdict on the password.
var ErrBadLogin = errors.New("wrong user name or password")

// CheckPassword checks a password that came in the clear, as with SASL PLAIN or in the
// console. A right one is hashed only once, so a caller need not remember the answer.
func (g *Guard) CheckPassword(ctx context.Context, client Client, password string) (*Login, error) {
	ctx, cancel := context.WithTimeout(ctx, longestLoginWait)
	defer cancel()
	if err := g.Refresh(ctx); err != nil {
		return nil, err
	}
	return g.attempt(ctx, client, func() (*Login, error) {
		credential := g.credentialOrDecoy(client.User, plain)
		login := &Login{client.User, plain, credential.Verifier.StoredKey}
		proof := SHA256.sign(g.provenKey, string(login.storedKey)+password)
		if known, _ := g.proven.Load(client.User); known != nil && hmac.Equal(known.([]byte), proof) {
			return login, nil
		}
		if err := g.hashAndCompare(ctx, credential, password); err != nil {
			return nil, err
		}
		g.proven.Store(client.User, proof)
		return login, nil
	})
}

func (g *Guard) hashAndCompare(ctx context.Context, c Credential, password string) error {
	select {
	case g.hashing <- struct{}{}:
	case <-ctx.Done():
		return fmt.Errorf("too many passwords are waiting to be checked: %w", ctx.Err())
	}
	began := time.Now()
	salted, err := saltWith(c.Mechanism, password, c.Verifier.Salt, c.Verifier.Iterations)
	if err == nil && hmac.Equal(salted.verifier().StoredKey, c.Verifier.StoredKey) {
		<-g.hashing
		return nil
	}
	time.AfterFunc(hashingRest*time.Since(began), func() { <-g.hashing })
	return ErrBadLogin
}

// attempt slows guessing. A delay after a failure would not be enough: a guesser need not wait for it.
func (g *Guard) attempt(ctx context.Context, client Client, check func() (*Login, error)) (*Login, error) {
	client.User = strings.Clone(client.User[:min(len(client.User), maxNameBytes+1)])
	count := func(failures float64) time.Duration {
		// With no room for more, an address answers for all its guesses, in one of 256 buckets.
		shared := Client{User: string(client.Address.As16()[15])}
		return g.failures.take(draw[Client]{key: client, shared: shared, rate: failuresPerSecond, amount: failures})
	}
	if err := holdWhile(ctx, longestLoginWait, func() time.Duration { return count(0) }); err != nil {
		return nil, err
	}
	answerAt := time.Now().Add(failureDelay)
	login, err := check()
	if err != nil {
		count(1)
		err = g.refuse(client, err)
		_ = pause.For(ctx, time.Until(answerAt)) // The answer is the same.
	}
	return login, err
}

// refuse logs a login that has failed. A name that is no user's is left out: it may be a password in the wrong place.
func (g *Guard) refuse(client Client, cause error) error {
	g.mutex.RLock()
	if g.credential(client.User, plain).Verifier == nil {
		client.User = "(unknown)"
	}
	g.mutex.RUnlock()
	g.log.Info("refused a login", "user", client.User, "client", client.Address, "cause", cause)
	return cause
}
