package secure

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/quorlog/quorlog/internal/lograte"
)

const (
	handshakeTimeout = 10 * time.Second
	maxHandshakes    = 512
)

// Alert is a fatal TLS alert. Kafka's clients take it, in place of a response, as a sign that the port wants TLS.
const Alert = "\x15\x03\x03\x00\x02\x02\x28"

// ListenerConfig says how a listener shakes hands.
type ListenerConfig struct {
	// TLS is asked at each handshake.
	TLS func() *tls.Config
	// PlainAnswer is sent to a caller that does not use TLS.
	PlainAnswer string
	Logger      *slog.Logger
}

type listener struct {
	net.Listener
	config     ListenerConfig
	arrivals   chan arrival
	ctx        context.Context
	stop       context.CancelFunc
	goroutines sync.WaitGroup
	// failures is bounded, since anyone can make a handshake fail.
	failures *lograte.Log
}

type arrival struct {
	conn net.Conn
	err  error
}

// Listen returns a listener whose connections have already shaken hands, each
// as a *Conn. Handshakes are bounded in time, size and number.
func Listen(sockets net.Listener, config ListenerConfig) net.Listener {
	l := &listener{Listener: sockets, config: config, arrivals: make(chan arrival), failures: lograte.New(config.Logger, 1)}
	l.ctx, l.stop = context.WithCancel(context.Background())
	l.goroutines.Go(l.admit)
	return l
}

func (l *listener) admit() {
	lobby := NewLobby(maxHandshakes)
	for l.ctx.Err() == nil {
		socket, err := l.Listener.Accept()
		if err != nil {
			l.deliver(arrival{err: err}) // Accept's caller decides when to try again.
			continue
		}
		leave := lobby.Enter(socket)
		l.goroutines.Go(func() {
			defer leave()
			if conn, err := l.greet(socket); err != nil || !l.deliver(arrival{conn: conn}) {
				_ = socket.Close()
			}
		})
	}
}

func (l *listener) deliver(a arrival) bool {
	select {
	case l.arrivals <- a:
		return true
	case <-l.ctx.Done():
		return false
	}
}

func (l *listener) greet(socket net.Conn) (*Conn, error) {
	defer context.AfterFunc(l.ctx, func() { _ = socket.Close() })()
	_ = socket.SetDeadline(time.Now().Add(handshakeTimeout))
	conn, err := Server(socket, l.config.TLS())
	if err == nil {
		return conn, socket.SetDeadline(time.Time{})
	}
	where := []any{"address", l.Addr(), "client", socket.RemoteAddr()}
	switch {
	case IsNetworkError(err):
		l.config.Logger.Debug("a TLS handshake failed", append(where, "reason", err)...)
		return nil, err
	case IsPlain(err):
		_, _ = io.WriteString(socket, l.config.PlainAnswer)
		l.failures.Warn("the client does not use TLS, and this port takes nothing else", where...)
	default:
		l.failures.Warn("a TLS handshake failed", append(where, "reason", err)...)
	}
	Linger(socket)
	return nil, err
}

// Linger gives a refused caller a moment to read why. Closing a socket that has
// unread bytes resets it, and the caller may then see only that.
func Linger(socket net.Conn) {
	if half, ok := socket.(interface{ CloseWrite() error }); ok && half.CloseWrite() == nil {
		_ = socket.SetReadDeadline(time.Now().Add(lobbyGrace))
		_, _ = io.CopyN(io.Discard, socket, maxHandshakeBytes)
	}
}

// IsPlain reports whether a handshake failed because the other end does not speak TLS.
func IsPlain(err error) bool {
	header, ok := errors.AsType[tls.RecordHeaderError](err)
	return ok && header.Conn != nil
}

// IsHello reports whether a connection's first bytes begin a TLS handshake.
func IsHello(first []byte) bool { return bytes.HasPrefix(first, []byte{0x16, 0x03}) }

// IsNetworkError reports whether err came from the network, and not from TLS over it.
func IsNetworkError(err error) bool {
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op.Op == "read" || op.Op == "write" // TLS alerts have other operations
	}
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.ErrClosedPipe)
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case a := <-l.arrivals:
		return a.conn, a.err
	case <-l.ctx.Done():
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error {
	l.stop()
	err := l.Listener.Close()
	l.goroutines.Wait()
	return err
}
