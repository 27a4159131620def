package transport

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/quorlog/quorlog/internal/raft"
)

// newAuthority returns a certificate for 127.0.0.1 that is its own authority.
func newAuthority(t *testing.T) tls.Certificate {
	t.Helper()
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		t.Fatal(err)
	}
	leaf, err := x509.ParseCertificate(der)
	if err != nil {
		t.Fatal(err)
	}
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private, Leaf: leaf}
}

func withTLS(own tls.Certificate, trusted ...tls.Certificate) func(*Config) {
	roots := x509.NewCertPool()
	for _, c := range append(trusted, own) {
		roots.AddCert(c.Leaf)
	}
	return func(cfg *Config) { cfg.TLS = &tls.Config{Certificates: []tls.Certificate{own}, RootCAs: roots} }
}

func wantNeverConnected(t *testing.T, nodes ...*node) {
	t.Helper()
	for _, n := range nodes {
		if slices.ContainsFunc(n.history(), func(e string) bool { return !strings.HasPrefix(e, "lost") }) {
			t.Errorf("node %d saw %q", n.cfg.Self, n.history())
		}
	}
}

func TestWrongNodeIsRefused(t *testing.T) {
	a, c := startNode(t, 1), startNode(t, 3)
	a.SetPeers(map[raft.NodeID]string{2: c.cfg.Advertise})
	a.awaitWarning("node 3 answers where node 2 should be")
	c.awaitWarning("node 1 looks for node 2 here, but this is node 3")
	wantNeverConnected(t, a, c)
}

func TestAnotherClusterIsRefused(t *testing.T) {
	a, b := startNode(t, 1), startNode(t, 2)
	a.SetCluster(0xa)
	b.SetCluster(0xb)
	a.list(b)
	a.awaitWarning("node 2 belongs to cluster 000000000000000b")
	b.awaitWarning("node 1 belongs to cluster 000000000000000a")
	wantNeverConnected(t, a, b)
}

func TestFoundingKeepsConnectionsUnlessTheClustersDiffer(t *testing.T) {
	a, b, c := startNode(t, 1), startNode(t, 2), startNode(t, 3)
	connect(a, b)
	connect(c, b)
	a.SetCluster(0xa)
	a.Send(2, text("to an empty node"))
	b.awaitFrames(1)

	b.SetCluster(0xa)
	c.SetCluster(0xc)
	c.Send(2, text("from another cluster"))
	b.awaitWarning("node 3 belongs to cluster 000000000000000c")
	a.Send(2, text("to a founded node"))
	if got := b.awaitFrames(2); string(got[1]) != "to a founded node" {
		t.Errorf("got %q", got)
	}
	if slices.Contains(b.history(), "lost 1") {
		t.Errorf("founding broke a connection: %q", b.history())
	}
}

func TestDiallingAnotherKindOfServerIsExplained(t *testing.T) {
	web := httptest.NewServer(http.NotFoundHandler())
	defer web.Close()
	// A Kafka port hangs up on a length that it does not like.
	kafka := listen(t)
	go func() {
		for {
			conn, err := kafka.Accept()
			if err != nil {
				return
			}
			_, _ = conn.Read(make([]byte, 4))
			conn.Close()
		}
	}()
	for _, l := range []net.Listener{web.Listener, kafka} {
		a := startNode(t, 1)
		a.SetPeers(map[raft.NodeID]string{2: l.Addr().String()})
		a.awaitWarning("not a Quorlog peer")
		wantNeverConnected(t, a)
	}
}

func TestBadCallersAreClosedWithOneWarning(t *testing.T) {
	greeting := string(hello{from: 2, to: 1}.encode())
	for name, c := range map[string]struct{ sends, warning string }{
		"a Kafka client":  {"\x00\x00\x00\x0a\x00\x12\x00\x00\x00\x00\x00\x01\xff\xff", "not a Quorlog peer"},
		"another format":  {magic + "\x00\x09", "speaks peer format 9"},
		"node zero":       {string(hello{to: 1}.encode()), "not a Quorlog peer"},
		"the same id":     {string(hello{from: 1, to: 1}.encode()), "another node also has id 1"},
		"a long address":  {greeting[:len(greeting)-2] + "\xff\xff", "not a Quorlog peer"},
		"too big a frame": {greeting + "\x04\x00\x00\x01", "claims 67108865 bytes"},
	} {
		t.Run(name, func(t *testing.T) {
			a := startNode(t, 1)
			for range 3 {
				conn, err := net.Dial("tcp", a.cfg.Advertise)
				if err != nil {
					t.Fatal(err)
				}
				_, _ = io.WriteString(conn, c.sends)
				_, _ = io.Copy(io.Discard, conn)
				conn.Close()
			}
			a.awaitWarning(c.warning)
			a.Close()
			if n := strings.Count(a.logged(), "WARN"); n != 1 {
				t.Errorf("got %d warnings:\n%s", n, a.logged())
			}
			wantNeverConnected(t, a)
		})
	}
}

func TestTLSIsMutual(t *testing.T) {
	ours, other := newAuthority(t), newAuthority(t)
	for name, c := range map[string]struct {
		caller  func(*Config)
		warning string
	}{
		"no TLS":            {func(*Config) {}, "does not look like a TLS handshake"},
		"another authority": {withTLS(other, ours), "certificate"},
		"no certificate":    {func(cfg *Config) { withTLS(ours)(cfg); cfg.TLS.Certificates = nil }, "didn't provide a certificate"},
	} {
		t.Run(name, func(t *testing.T) {
			caller, b := startNode(t, 1, c.caller), startNode(t, 2, withTLS(ours))
			caller.list(b)
			b.awaitWarning(c.warning)
			wantNeverConnected(t, caller, b)
		})
	}
}

func TestPeersThatSwappedAddressesAreDialledWhereTheySayTheyAre(t *testing.T) {
	a, b, c := startNode(t, 1), startNode(t, 2), startNode(t, 3)
	a.SetPeers(map[raft.NodeID]string{2: c.cfg.Advertise, 3: b.cfg.Advertise})
	b.list(a)
	c.list(a)
	a.awaitEvent("connected 2", 1)
	a.awaitEvent("connected 3", 1)
}
