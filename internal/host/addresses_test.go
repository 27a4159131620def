package host

import (
	"errors"
	"net"
	"testing"
)

// named is an address of a listener that is not the standard library's.
type named string

func (n named) Network() string { return "quic" }
func (n named) String() string  { return string(n) }

func TestOnlyLoopbackNeedsNoAuthentication(t *testing.T) {
	// None of these is bound, since the check comes first.
	for _, address := range []string{":0", "0.0.0.0:0", "[::]:0", "[::ffff:0.0.0.0]:0", "192.0.2.1:0", "[2001:db8::1]:0", "[fe80::1%lo]:0"} {
		if _, err := Listen(address, false); !errors.Is(err, ErrNotLoopback) {
			t.Errorf("listening on %s gave %v", address, err)
		}
		if CheckLoopback(named(address)) == nil {
			t.Errorf("%s passes for loopback", address)
		}
	}
	for _, address := range []net.Addr{named("127.0.0.1:1"), named("127.9.9.9:1"), named("[::1]:1"), named("[::ffff:127.0.0.1]:1"), &net.UnixAddr{Name: "/a/socket"}} {
		if err := CheckLoopback(address); err != nil {
			t.Errorf("%s gave %v", address, err)
		}
	}
}
