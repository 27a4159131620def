package secure_test

import (
	"bytes"
	"crypto/tls"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/quorlog/quorlog/internal/secure"
	"github.com/quorlog/quorlog/internal/secure/securetest"
)

// pipes is a listener in memory, for fake time.
type pipes struct {
	conns  chan net.Conn
	closed chan struct{}
}

func (p pipes) Addr() net.Addr { return &net.UnixAddr{} }
func (p pipes) Close() error   { close(p.closed); return nil }

func (p pipes) Accept() (net.Conn, error) {
	select {
	case conn := <-p.conns:
		return conn, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

func (p pipes) dial() net.Conn {
	near, far := net.Pipe()
	p.conns <- far
	return near
}

func listen(t *testing.T) (pipes, net.Listener, *tls.Config) {
	dir := securetest.Dir(t, 1)
	node, sockets, client := load(t, dir, quiet), pipes{make(chan net.Conn), make(chan struct{})}, securetest.Client(t, dir, "")
	client.ServerName = "localhost"
	l := secure.Listen(sockets, secure.ListenerConfig{TLS: func() *tls.Config { return node.Clients(secure.TLS) }, PlainAnswer: "use TLS", Logger: quiet})
	t.Cleanup(func() { l.Close() })
	return sockets, l, client
}

func TestSilentCallersMakeWayAndRunOutOfTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sockets, l, client := listen(t)
		began := time.Now()
		var silent []net.Conn
		for range 512 {
			silent = append(silent, sockets.dial())
		}
		after := func(what string, want time.Duration) {
			if got := time.Since(began); got != want {
				t.Errorf("%s after %v, want %v", what, got, want)
			}
		}
		must(t, tls.Client(sockets.dial(), client).Handshake())
		conn, err := l.Accept()
		must(t, err)
		defer conn.Close()
		_, _ = io.ReadAll(silent[0])
		after("the oldest made way", time.Second)
		_, _ = io.ReadAll(silent[1])
		after("the next was closed", 10*time.Second)
	})
}

func TestAPlainCallerIsToldAndALongHandshakeIsCut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sockets, _, _ := listen(t)
		plain := sockets.dial()
		_, _ = io.WriteString(plain, "GET / HTTP/1.0\r\n\r\n")
		if answer, _ := io.ReadAll(plain); string(answer) != "use TLS" {
			t.Errorf("the answer is %q", answer)
		}

		// crypto/tls by itself would take a chain of 256 KiB.
		dir := securetest.Dir(t, 1, "alice")
		client := securetest.Client(t, dir, "alice")
		own, _ := client.GetClientCertificate(nil)
		own.Certificate = slices.Repeat(own.Certificate, 300)
		_, err := userSeenBy(load(t, dir, quiet).Clients(secure.TLS), client)
		wantError(t, err, "over 64 KiB")
	})
}

// counting counts a socket's writes.
type counting struct {
	net.Conn
	writes int
}

func (c *counting) Write(b []byte) (int, error) {
	c.writes++
	return c.Conn.Write(b)
}

func TestPiecesOfAnySizeArriveInFewWrites(t *testing.T) {
	sockets, l, client := listen(t)
	socket := &counting{Conn: sockets.dial()}
	sender, err := secure.Client(socket, client)
	must(t, err)
	receiver, err := l.Accept()
	must(t, err)

	source := rand.NewChaCha8([32]byte{})
	random, noise := rand.New(source), make([]byte, 2<<20)
	_, _ = source.Read(noise)
	var pieces net.Buffers
	for range 300 {
		size := random.IntN(1 << random.IntN(21))
		pieces = append(pieces, noise[random.IntN(len(noise)-size):][:size])
	}
	want, written := bytes.Join(pieces, nil), make(chan error, 1)
	go func() {
		written <- secure.WriteBuffers(sender, &pieces)
		sender.Close()
	}()
	got, err := io.ReadAll(receiver)
	must(t, err)
	must(t, <-written)
	if !bytes.Equal(got, want) || socket.writes > len(want)/(100<<10) {
		t.Errorf("%d of %d bytes arrived, in %d writes", len(got), len(want), socket.writes)
	}
}
