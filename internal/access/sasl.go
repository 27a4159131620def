package access

import (
	"context"
	"crypto/hmac"
	"crypto/subtle"
	"encoding/base64"
	"net/netip"
	"strings"

	"github.com/xdg-go/scram"
)

// PlainName is the SASL mechanism that sends the password itself, and so needs TLS.
const PlainName = "PLAIN"

// An Exchange is the server's side of one SASL login.
type Exchange interface {
	// Step answers a client's message. The Login is set once it has proved who it is.
	// An error ends the exchange, and never quotes the client.
	Step(ctx context.Context, message []byte) (reply []byte, _ *Login, _ error)
}

// Begin returns nil if the mechanism is unknown.
func (g *Guard) Begin(mechanism string, from netip.Addr) Exchange {
	if mechanism == PlainName {
		return plainExchange{g, from}
	}
	for _, m := range Mechanisms {
		if m.String() == mechanism {
			return &scramExchange{guard: g, from: from, mechanism: m}
		}
	}
	return nil
}

type plainExchange struct {
	guard *Guard
	from  netip.Addr
}

func (e plainExchange) Step(ctx context.Context, message []byte) ([]byte, *Login, error) {
	fields := strings.Split(string(message), "\x00")
	if len(fields) != 3 || !actsAsItself(fields[0], fields[1]) {
		return nil, nil, e.guard.refuse(Client{Address: e.from}, ErrBadLogin)
	}
	login, err := e.guard.CheckPassword(ctx, Client{strings.Clone(fields[1]), e.from}, fields[2])
	return nil, login, err
}

func actsAsItself(authorizationID, user string) bool {
	return authorizationID == "" || authorizationID == user
}

type scramExchange struct {
	guard     *Guard
	from      netip.Addr
	mechanism Mechanism

	conversation             *scram.ServerConversation
	verifier                 *Verifier
	clientFirst, serverFirst string
}

func (e *scramExchange) Step(ctx context.Context, message []byte) (reply []byte, _ *Login, _ error) {
	if e.conversation == nil {
		reply, err := e.challenge(ctx, string(message))
		return reply, nil, err
	}
	client := Client{e.conversation.Username(), e.from}
	login, err := e.guard.attempt(ctx, client, func() (*Login, error) {
		serverFinal, proved := e.verify(string(message))
		// A decoy does not stand, nor does a password that has changed since the challenge.
		if login := (&Login{client.User, e.mechanism, e.verifier.StoredKey}); proved && e.guard.Stands(login) {
			reply = []byte(serverFinal)
			return login, nil
		}
		return nil, ErrBadLogin
	})
	return reply, login, err
}

func (e *scramExchange) challenge(ctx context.Context, clientFirst string) ([]byte, error) {
	if err := e.guard.Refresh(ctx); err != nil {
		return nil, err
	}
	server, err := scram.HashGeneratorFcn(e.mechanism.hash).NewServer(func(user string) (scram.StoredCredentials, error) {
		v := e.guard.credentialOrDecoy(user, e.mechanism).Verifier
		e.verifier = v
		return scram.StoredCredentials{KeyFactors: scram.KeyFactors{Salt: string(v.Salt), Iters: int(v.Iterations)}, StoredKey: v.StoredKey, ServerKey: v.ServerKey}, nil
	})
	if err != nil {
		return nil, err
	}
	e.conversation, e.clientFirst = server.NewConversation(), clientFirst
	if e.serverFirst, err = e.conversation.Step(clientFirst); err != nil || !actsAsItself(e.conversation.AuthzID(), e.conversation.Username()) {
		return nil, e.guard.refuse(Client{Address: e.from}, ErrBadLogin)
	}
	return []byte(e.serverFirst), nil
}

func (e *scramExchange) verify(clientFinal string) (serverFinal string, proved bool) {
	// The library has checked the form of the first two messages.
	first := strings.SplitN(e.clientFirst, ",", 5)
	nonce, _, _ := strings.Cut(strings.TrimPrefix(e.serverFirst, "r="), ",")
	// librdkafka before 2.6.1 puts its own nonce before the agreed one. Kafka lets it, and the library does not.
	stuttered := "c=biws," + first[3] + nonce
	encoded, stutters := strings.CutPrefix(clientFinal, stuttered+",p=")
	if !stutters || !strings.HasPrefix(e.clientFirst, "n,,") {
		serverFinal, err := e.conversation.Step(clientFinal)
		return serverFinal, err == nil && e.conversation.Valid()
	}
	transcript := strings.Join([]string{strings.TrimPrefix(e.clientFirst, "n,,"), e.serverFirst, stuttered}, ",")
	clientKey := e.mechanism.sign(e.verifier.StoredKey, transcript)
	proof, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || len(proof) != len(clientKey) {
		return "", false
	}
	subtle.XORBytes(clientKey, clientKey, proof)
	serverFinal = "v=" + base64.StdEncoding.EncodeToString(e.mechanism.sign(e.verifier.ServerKey, transcript))
	return serverFinal, hmac.Equal(e.mechanism.digest(clientKey), e.verifier.StoredKey)
}
