package broker

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"strings"
	"testing"

	"github.com/quorlog/quorlog/internal/secure/securetest"
)

func TestAPortBeyondLoopbackNeedsTLSOrConsent(t *testing.T) {
	// No machine has this address, so one that the rule lets by still fails to bind.
	const far = "203.0.113.254:1"
	certs := securetest.Dir(t, 1)
	for _, c := range []struct {
		role   string
		config Config
		// unsecured stays without TLS when the node has certificates.
		unsecured bool
	}{
		{"Kafka", Config{Listen: far}, false},
		{"Kafka", Config{Listeners: []Listener{{Name: "outside", Listen: far}}}, false},
		{"Kafka", Config{Listen: far, Security: SecurityNone}, true},
		{"Kafka", Config{Listeners: []Listener{{Name: "outside", Listen: far, Security: SecuritySASL}}}, true},
		{"peer", Config{Peers: map[int]string{1: far}}, false},
		{"HTTP", Config{HTTP: far}, false},
	} {
		secured, insecure := c.config, c.config
		secured.Certs, insecure.Insecure = certs, true
		for config, refused := range map[*Config]bool{&c.config: true, &secured: c.unsecured, &insecure: false} {
			config.InMemory = true
			b, err := Open(*config)
			if err == nil {
				b.Close()
			}
			if listen, _ := errors.AsType[*ListenError](err); errors.Is(err, ErrExposed) != refused || err != nil && (listen == nil || listen.Role != c.role) {
				t.Errorf("%+v gave %v", *config, err)
			}
		}
	}
}

func TestANodeWithUsersHasNoOpenPeerPortWithoutConsent(t *testing.T) {
	alone := Config{Admin: Admin{Password: "secret"}}
	open := alone
	open.Peers, open.PeerListen = map[int]string{1: "127.0.0.1:1"}, anyPort
	secured, insecure, aside := open, open, open
	secured.Certs, secured.Security, insecure.Insecure = securetest.Dir(t, 1), SecuritySASL, true
	aside.Admin, aside.Listeners = Admin{}, []Listener{{Name: "users", Listen: anyPort, Security: SecuritySASL}}
	for config, want := range map[*Config]error{&alone: nil, &open: ErrOpenToPeers, &aside: ErrOpenToPeers, &secured: nil, &insecure: nil} {
		config.InMemory = true
		b, err := Open(*config)
		if err == nil {
			b.Close()
		}
		if !errors.Is(err, want) {
			t.Errorf("%+v gave %v, want %v", *config, err, want)
		}
	}
}

// A logWatch calls seen for each line that has the words.
type logWatch struct {
	words string
	seen  func()
}

func (w logWatch) Write(line []byte) (int, error) {
	if strings.Contains(string(line), w.words) {
		w.seen()
	}
	return len(line), nil
}

func TestNoOtherNodeJoinsAClusterInOneProcessThatHasUsers(t *testing.T) {
	t.Parallel()
	ctx, refused := context.WithTimeout(t.Context(), startTimeout)
	defer refused()
	logger := slog.New(slog.NewTextHandler(logWatch{"the other end does not use TLS", refused}, nil))
	cluster, err := Start(ClusterConfig{Nodes: 2, Admin: Admin{Password: "secret"}, Logger: logger})
	if err != nil {
		t.Fatal(err)
	}
	defer cluster.Close()
	stranger, err := Open(Config{InMemory: true, ID: 3, Peers: cluster.members[0].config.Peers, PeerListen: anyPort, Security: SecurityNone})
	if err != nil {
		t.Fatal(err)
	}
	defer stranger.Close()
	if err := stranger.Ready(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("a node that knows no password was not refused: %v", err)
	}
}

func TestBadListenersAreRefused(t *testing.T) {
	for want, listener := range map[string]Listener{
		"cannot name a listener": {Name: "a b", Listen: anyPort},
		"already has a listener": {Name: "Default", Listen: anyPort},
		"has no address":         {Name: "a"},
		"no kind of security":    {Name: "a", Listen: anyPort, Security: "ssl"},
		"needs Config.Certs":     {Name: "a", Listen: anyPort, Security: SecurityTLSSASL},
		"need one to dial":       {Name: "a", Listen: anyPort, Advertise: "0.0.0.0:1"},
	} {
		if _, err := Open(Config{InMemory: true, Listeners: []Listener{listener}}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v gave %v, want %q", listener, err, want)
		}
	}
}

// everywhere only claims to listen on all addresses.
type everywhere struct{ net.Listener }

func (everywhere) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv6unspecified, Port: 9092} }

func TestAListenerOnAllAddressesAdvertisesThePeerHost(t *testing.T) {
	ports := sockets{kafka: []net.Listener{everywhere{}}, listeners: []Listener{{Name: "a", Listen: ":9092"}}, peer: everywhere{}}
	if endpoints, err := ports.endpoints("one.test:9701"); err != nil || endpoints[0].Address() != "one.test:9092" {
		t.Errorf("got %v, %v", endpoints, err)
	}
	if _, err := ports.endpoints(""); !errors.Is(err, ErrNotAdvertised) {
		t.Errorf("a node with no peers gave %v", err)
	}
	if _, err := ports.peerAddress(Config{ID: 4, PeerListen: ":9701"}); !errors.Is(err, ErrNotAdvertised) {
		t.Errorf("a node that joins gave %v", err)
	}
}
