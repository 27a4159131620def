//go:build unix

package localcluster

import (
	"errors"
	"io"
	"net"
	"os"
	"syscall"
	"testing"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// connected returns a proxy, and the two ends of a connection through it.
func connected(t *testing.T) (p *proxy, caller, callee net.Conn) {
	t.Helper()
	target, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { target.Close() })
	p, err = startProxy(target.Addr().String())
	must(t, err)
	t.Cleanup(p.close)
	caller, err = net.Dial("tcp", p.listener.Addr().String())
	must(t, err)
	callee, err = target.Accept()
	must(t, err)
	for _, end := range []net.Conn{caller, callee} {
		t.Cleanup(func() { end.Close() })
		must(t, end.SetDeadline(time.Now().Add(time.Minute)))
	}
	return p, caller, callee
}

func TestSilentLinkHoldsBytesAndCloseUntilItOpens(t *testing.T) {
	p, caller, callee := connected(t)
	p.set(Silent)
	_, err := io.WriteString(caller, "late")
	must(t, errors.Join(err, caller.Close()))
	must(t, callee.SetDeadline(time.Now().Add(50*time.Millisecond)))
	if n, err := callee.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("read %d bytes and %v through a silent link", n, err)
	}
	p.set(Open)
	must(t, callee.SetDeadline(time.Now().Add(time.Minute)))
	if got, err := io.ReadAll(callee); string(got) != "late" || err != nil {
		t.Errorf("read %q and %v once it opened", got, err)
	}
}

func TestResettingLinkResetsOldAndNewConnections(t *testing.T) {
	p, caller, _ := connected(t)
	p.set(Resetting)
	if _, err := caller.Read(make([]byte, 1)); !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("the old connection got %v", err)
	}
	fresh, err := net.Dial("tcp", p.listener.Addr().String())
	if err == nil {
		defer fresh.Close()
		must(t, fresh.SetDeadline(time.Now().Add(time.Minute)))
		_, err = fresh.Read(make([]byte, 1))
	}
	if !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("a new connection got %v", err)
	}
}
