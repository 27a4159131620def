package quorlog_test

import (
	"context"
	"crypto/tls"
	"net"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/quorlog/quorlog"
	"github.com/quorlog/quorlog/internal/secure/securetest"
)

// loopbackConfigs returns a cluster's configs, with listeners on free ports and no storage yet.
func loopbackConfigs(t testing.TB, size int) []quorlog.Config {
	configs, peers := make([]quorlog.Config, size), map[int]string{}
	for i := range configs {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		check(t, err)
		configs[i], peers[i+1] = quorlog.Config{ID: i + 1, Peers: peers, Listener: listener}, listener.Addr().String()
	}
	return configs
}

func openMember(t testing.TB, config quorlog.Config, machine quorlog.StateMachine) (*quorlog.Node, *quorlog.Group) {
	t.Helper()
	node, err := quorlog.Open(config)
	check(t, err)
	t.Cleanup(func() { check(t, node.Close()) })
	group, err := node.Group("g", machine)
	check(t, err)
	return node, group
}

// ownTLS is how a program that keeps its certificates elsewhere sets a node up.
func ownTLS(t *testing.T, authorityDir, file string) *tls.Config {
	config := securetest.Client(t, authorityDir, "")
	pair, err := tls.LoadX509KeyPair(file, file)
	check(t, err)
	config.Certificates = []tls.Certificate{pair}
	return config
}

func TestTLSAdmitsOnlyTrustedNodes(t *testing.T) {
	t.Parallel()
	trusted, configs := securetest.Dir(t, 4, "admin"), loopbackConfigs(t, 3)
	delete(configs[0].Peers, 3)
	var groups []*quorlog.Group
	for _, config := range configs[:2] {
		config.InMemory, config.Certs = true, trusted
		_, group := openMember(t, config, &list{})
		groups = append(groups, group)
	}
	for _, group := range groups {
		_, err := group.Propose(t.Context(), nil)
		check(t, err)
	}

	late := configs[2]
	late.InMemory, late.TLS = true, ownTLS(t, trusted, filepath.Join(trusted, "client-admin.pem"))
	stranger, _ := openMember(t, late, &list{})
	ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
	defer cancel()
	expectError(t, stranger.Ready(ctx), context.DeadlineExceeded)
	late.Listener, late.Listen, late.ID, late.TLS = nil, "127.0.0.1:0", 4, ownTLS(t, trusted, filepath.Join(trusted, "node-4.pem"))
	friend, _ := openMember(t, late, &list{})
	check(t, friend.Ready(t.Context()))
}

// An exposed listener only claims to be beyond loopback.
type exposed struct{ *listener }

func (exposed) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv4(192, 0, 2, 1), Port: 1} }

func TestAListenerBeyondLoopbackNeedsTLSOrConsent(t *testing.T) {
	t.Parallel()
	open := func(config quorlog.Config) error {
		l := exposed{(&network{listeners: map[string]*listener{}}).listen("")}
		config.ID, config.InMemory, config.Listener, config.Peers = 1, true, l, map[int]string{1: address(1)}
		node, err := quorlog.Open(config)
		if err == nil {
			err = node.Close()
		}
		<-l.closed
		return err
	}
	expectText(t, open(quorlog.Config{}), "set Config.Certs")
	check(t, open(quorlog.Config{Insecure: true}))
	check(t, open(quorlog.Config{Certs: securetest.Dir(t, 1)}))
	expectText(t, open(quorlog.Config{TLS: &tls.Config{}}), "has no RootCAs")
	expectText(t, open(quorlog.Config{Certs: t.TempDir()}), "has no ca.crt")
}

func TestABadConfigIsRefusedWithItsRemedy(t *testing.T) {
	t.Parallel()
	for why, config := range map[string]quorlog.Config{
		"set Config.Dir to":      {ID: 1},
		"not both":               {ID: 1, InMemory: true, Dir: t.TempDir()},
		"Config.ID":              {InMemory: true},
		"write HOST:PORT":        {ID: 1, InMemory: true, Peers: map[int]string{1: "nowhere"}},
		"is not in Config.Peers": {ID: 2, InMemory: true, Peers: map[int]string{1: address(1)}},
		"needs Config.Peers":     {ID: 1, InMemory: true, Listen: "127.0.0.1:0"},
		"must be at least":       {ID: 1, InMemory: true, ElectionTimeout: 5},
	} {
		_, err := quorlog.Open(config)
		expectText(t, err, why)
	}
}

func TestANodeKeepsItsDirectoryAndItsMetricsUntilClose(t *testing.T) {
	t.Parallel()
	registry := prometheus.NewRegistry()
	config := quorlog.Config{ID: 1, Dir: t.TempDir(), Registerer: registry}
	_, err := quorlog.Recover(t.Context(), config, quorlog.Recovery{Survivors: []int{2}})
	expectText(t, err, "nothing to recover")
	for _, want := range []string{"1", "2"} {
		node, group := openMember(t, config, &list{})
		if result, err := group.Propose(t.Context(), nil); err != nil || string(result) != want {
			t.Fatalf("got %q, %v; want %s", result, err, want)
		}
		if families, err := registry.Gather(); err != nil || len(families) == 0 {
			t.Fatalf("gathered %d metrics, %v", len(families), err)
		}
		_, err = quorlog.Recover(t.Context(), config, quorlog.Recovery{Survivors: []int{2}})
		expectText(t, err, "in use")
		check(t, node.Close())
	}
	_, err = quorlog.Recover(t.Context(), config, quorlog.Recovery{Survivors: []int{2}})
	expectText(t, err, "must be among the survivors")
}

func TestTheLibraryCompilesNoKafkaCode(t *testing.T) {
	t.Parallel()
	packages, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	if check(t, err); !strings.Contains(string(packages), "internal/engine") {
		t.Fatalf("go list gave %s", packages)
	}
	for name := range strings.Lines(string(packages)) {
		for _, kafka := range []string{"franz-go", "kafka", "quorlog/broker", "internal/batch", "internal/partition", "internal/controller"} {
			if strings.Contains(name, kafka) {
				t.Errorf("the library imports %s", name)
			}
		}
	}
}
