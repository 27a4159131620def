package transport

import (
	"cmp"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/secure"
	"github.com/quorlog/quorlog/internal/secure/securetest"
)

// withCertificate has a node show the certificate in path, and trust the authority in dir.
func withCertificate(t *testing.T, dir, path string) func(*Config) {
	config, err := secure.ClientConfig(filepath.Join(dir, secure.AuthorityFile), path, "")
	if err != nil {
		t.Fatal(err)
	}
	if path != "" {
		own, _ := config.GetClientCertificate(nil)
		config.Certificates = []tls.Certificate{*own}
	}
	return func(cfg *Config) { cfg.TLS = func() *tls.Config { return config } }
}

// withTLS has a node show its own certificate.
func withTLS(t *testing.T, dir string) func(*Config) {
	return func(cfg *Config) { withCertificate(t, dir, filepath.Join(dir, secure.NodeFile(int(cfg.Self))))(cfg) }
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
	ours, other := securetest.Dir(t, 3, "admin", secure.NodeName(1)), securetest.Dir(t, 1)
	showing := func(dir, file string) func(*Config) { return withCertificate(t, ours, filepath.Join(dir, file)) }
	for name, c := range map[string]struct {
		node1 func(*Config)
		// What node 2 says when it is dialled, and when it dials.
		dialled, dialling string
	}{
		"no TLS":                 {func(*Config) {}, "does not use TLS and this node does", "not a Quorlog peer"},
		"another authority":      {showing(other, "node-1.pem"), "unknown authority", "unknown authority"},
		"no certificate":         {withCertificate(t, ours, ""), "didn't provide a certificate", "tls: "},
		"a client's":             {showing(ours, "client-admin.pem"), "is not node 1's", "wanted to match node-1"},
		"a client named as node": {showing(ours, secure.ClientFile(secure.NodeName(1))), "is not node 1's", "Common Name"},
		"another node's":         {showing(ours, "node-3.pem"), "is not node 1's", "not node-1"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a, dialled, dialling := startNode(t, 1, c.node1), startNode(t, 2, withTLS(t, ours)), startNode(t, 2, withTLS(t, ours))
			a.list(dialled)
			dialled.awaitWarning(c.dialled)
			dialling.list(a)
			dialling.awaitWarning(c.dialling)
			wantNeverConnected(t, a, dialled, dialling)
		})
	}
}

func TestSilentCallersDoNotKeepAPeerOut(t *testing.T) {
	t.Parallel()
	a, b := startNode(t, 1), startNode(t, 2)
	var first net.Conn
	for range maxHandshakes {
		conn, err := net.Dial("tcp", b.cfg.Advertise)
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		first = cmp.Or(first, conn)
	}
	connect(a, b)
	if _, err := first.Read(make([]byte, 1)); !errors.Is(err, io.EOF) || strings.Contains(b.logged(), "timeout") {
		t.Errorf("the oldest caller read %v, and should have made way before its time was up:\n%s", err, b.logged())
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
