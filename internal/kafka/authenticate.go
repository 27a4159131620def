package kafka

// SaslHandshake, versions 0 and 1, and SaslAuthenticate, 0 to 2.
//
// The reader does the whole login, so the request after it finds it done. After
// handshake 0 the messages are bare, and a failure only closes the connection.
// No session has a lifetime: it ends when its password or its certificate does.

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/access"
)

const (
	// maxLoginBytes bounds a frame from a client that has yet to log in, and loginSeconds the time that it has.
	maxLoginBytes = 8 << 10
	loginSeconds  = 15
	// revokedSeconds lets a user who changes its own password hear the answer.
	revokedSeconds = 2
)

var (
	errLoginFailed = errors.New("the client failed to log in")
	errRevoked     = errors.New("the user's password has changed or been deleted, or its certificate has ended")
)

// An identity is who a connection's client is, or how far it has come in proving that.
type identity struct {
	// caller is nil until the client has authenticated.
	caller atomic.Pointer[caller]
	// unproven runs while there is no caller, and revoked once its login no longer stands.
	unproven, revoked stopwatch

	// The reader owns these. settled is set once the client can no longer begin a login.
	settled  bool
	exchange access.Exchange
	// readInstead, if set, takes the place of reading a request.
	readInstead func() error
}

// identify runs before the connection's goroutines start.
func (c *connection) identify() {
	switch user, until := c.certificateUser(); {
	case !c.listener.Security.Authenticates():
		c.recognize(access.Anonymous, func() bool { return true })
	case access.CheckUser(user) == nil:
		c.recognize(user, func() bool { return !time.Now().After(until) })
	default:
		c.unproven.start(c.server)
	}
}

func (c *connection) recognize(user string, stands func() bool) {
	c.caller.Store(&caller{Client: access.Client{User: user, Address: c.address()}, stands: stands, guard: c.server.guard, backend: c.backend})
}

func (c *connection) address() netip.Addr { return access.AddressOf(c.socket.RemoteAddr().String()) }

func (c *connection) authenticated() bool { return c.caller.Load() != nil }

// outstayed reports, once a second, whether the client is too slow to log in or its login has ended.
func (c *connection) outstayed(now int64) bool {
	if who := c.caller.Load(); who != nil && c.revoked.since.Load() == 0 && !who.stands() {
		c.revoked.start(c.server)
	}
	return c.unproven.seconds(now) > loginSeconds || c.revoked.seconds(now) >= revokedSeconds
}

// screen runs between a request's prefix and the rest of it, which has taken no memory yet.
func (c *connection) screen(call *call, size int) error {
	switch authenticated := c.authenticated(); {
	case !authenticated && !call.api.rule.beforeLogin:
		return fmt.Errorf("%w: %s came before a login: give the client a user and a password, or a certificate", errBadRequest, call.api.key.Name())
	case !authenticated && size > maxLoginBytes:
		return fmt.Errorf("%w: a request before a login takes at most %d bytes, not %d", errBadRequest, maxLoginBytes, size)
	}
	c.settled = c.settled || !call.api.rule.beforeLogin
	return c.holdProducer(call, size)
}

func (c *connection) mechanisms() (names []string) {
	if !c.listener.Security.TakesSASL() {
		return nil
	}
	for _, mechanism := range access.Mechanisms {
		names = append(names, mechanism.String())
	}
	if c.listener.Security.Encrypts() {
		names = append(names, access.PlainName)
	}
	return names
}

func (c *connection) admitHandshake(call *call) error {
	decoded, err := c.decode(call)
	if err != nil {
		return err
	}
	mechanism := decoded.(*kmsg.SASLHandshakeRequest).Mechanism
	response := &kmsg.SASLHandshakeResponse{SupportedMechanisms: c.mechanisms()}
	switch {
	case c.settled || !c.listener.Security.TakesSASL():
		return c.answerLogin(call, &kmsg.SASLHandshakeResponse{ErrorCode: kerr.IllegalSaslState.Code}, !c.authenticated())
	case !slices.Contains(response.SupportedMechanisms, mechanism):
		response.ErrorCode = kerr.UnsupportedSaslMechanism.Code
	default:
		if c.caller.Swap(nil) != nil { // It has a certificate too.
			c.unproven.start(c.server)
		}
		c.settled, c.exchange = true, c.server.guard.Begin(mechanism, c.address())
		if call.version == 0 {
			c.readInstead = c.readBareMessage
		}
	}
	return c.answerLogin(call, response, response.ErrorCode != 0)
}

func (c *connection) admitAuthenticate(call *call) error {
	decoded, err := c.decode(call)
	if err != nil {
		return err
	}
	response := kmsg.NewPtrSASLAuthenticateResponse()
	if c.exchange == nil && !c.authenticated() {
		return fmt.Errorf("%w: SaslAuthenticate came before SaslHandshake", errBadRequest)
	} else if c.exchange == nil {
		response.ErrorCode, response.ErrorMessage = kerr.IllegalSaslState.Code, new("no login is under way")
		return c.answerLogin(call, response, false)
	}
	if response.SASLAuthBytes, err = c.step(decoded.(*kmsg.SASLAuthenticateRequest).SASLAuthBytes); errors.Is(err, access.ErrBadLogin) {
		response.ErrorCode, response.ErrorMessage = kerr.SaslAuthenticationFailed.Code, new("Authentication failed: "+err.Error())
	} else if err != nil {
		return err // Clients try again after a closed connection, and give up after a failure.
	}
	return c.answerLogin(call, response, response.ErrorCode != 0)
}

// answerLogin ends the connection after a failure, so each guess costs a new one.
func (c *connection) answerLogin(call *call, response kmsg.Response, failed bool) error {
	if failed {
		c.readInstead = func() error { return errLoginFailed }
	}
	return c.enqueueTurn(call, func() error { return c.respond(call, response) })
}

func (c *connection) step(message []byte) ([]byte, error) {
	reply, login, err := c.exchange.Step(c.ctx, message)
	if err != nil {
		return nil, err
	}
	if login != nil {
		c.exchange, c.readInstead = nil, nil
		c.recognize(login.User, func() bool { return c.server.guard.Stands(login) })
		c.unproven.stop()
	}
	return reply, nil
}

func (c *connection) readBareMessage() error {
	var size uint32
	if err := binary.Read(c.input, binary.BigEndian, &size); err != nil {
		return err
	}
	if size > maxLoginBytes {
		return fmt.Errorf("%w: a SASL message takes at most %d bytes", errBadRequest, maxLoginBytes)
	}
	message, err := io.ReadAll(io.LimitReader(c.input, int64(size)))
	if err != nil || len(message) < int(size) {
		return io.ErrUnexpectedEOF
	}
	reply, err := c.step(message)
	if err != nil {
		return err
	}
	return c.enqueueTurn(&call{api: c.server.findAPI(kmsg.SASLHandshake, 0), arrived: time.Since(c.server.born)}, func() error {
		out := c.output()
		out.bytes = kbin.AppendBytes(out.bytes, reply)
		return nil
	})
}
