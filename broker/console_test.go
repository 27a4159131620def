package broker_test

import (
	"bytes"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/quorlog/quorlog/broker"
	"github.com/quorlog/quorlog/internal/secure/securetest"
)

func TestNoPortOfASecuredNodeIsOpen(t *testing.T) {
	t.Parallel()
	const password = "hunter2"
	certs := securetest.Dir(t, 1, "admin", "scraper", "bob")
	address, taken := freeAddress(t)
	must(t, taken.Close())
	var log bytes.Buffer
	b, err := broker.Open(broker.Config{
		InMemory: true, Certs: certs, HTTP: address, Admin: broker.Admin{Password: password},
		Listeners: []broker.Listener{{Name: "local", Listen: "127.0.0.1:0", Security: broker.SecurityNone}},
		Logger:    slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug})),
	})
	must(t, err)
	defer b.Close()

	admin, err := kadm.NewOptClient(kgo.SeedBrokers(b.Addr()), kgo.DialTLSConfig(securetest.Client(t, certs, "admin")))
	must(t, err)
	defer admin.Close()
	_, err = admin.CreateACLs(t.Context(), kadm.NewACLs().Allow("User:scraper").Clusters().ResourcePatternType(kadm.ACLPatternLiteral).Operations(kadm.OpDescribe))
	must(t, err)
	anonymous, err := kadm.NewOptClient(kgo.SeedBrokers(b.ListenerAddr("local")))
	must(t, err)
	defer anonymous.Close()
	if _, err := anonymous.CreateTopic(t.Context(), 1, 1, nil, "t"); err == nil || !strings.Contains(err.Error(), kerr.TopicAuthorizationFailed.Message) {
		t.Errorf("the open listener gave %v", err)
	}

	for _, c := range []struct {
		certificate, start, path string
		status                   int
		text                     string
	}{
		{"", "http://", "/healthz", 400, "use https://"},
		{"", "https://", "/healthz", 200, "ok"},
		{"", "https://", "/readyz", 200, "ok"},
		{"", "https://", "/metrics", 401, ""},
		{"", "https://", "/debug/pprof/heap", 401, ""},
		{"", "https://", "/healthz/../debug/pprof/", 401, ""},
		{"", "https://", "/unknown", 401, ""},
		{"", "https://admin:" + password + "@", "/metrics", 200, "quorlog_certificate_expiry_timestamp_seconds"},
		{"admin", "https://admin:" + password + "x@", "/metrics", 401, ""},
		{"admin", "https://", "/debug/pprof/", 200, "heap"},
		{"scraper", "https://", "/metrics", 200, "go_goroutines"},
		{"scraper", "https://", "/debug/pprof/heap", 403, "ALTER"},
		{"scraper", "https://", "/%64ebug/pprof/heap", 403, "ALTER"},
		{"bob", "https://", "/metrics", 403, "DESCRIBE"},
	} {
		browser := http.Client{Transport: &http.Transport{TLSClientConfig: securetest.Client(t, certs, c.certificate), DisableKeepAlives: true}}
		response, err := browser.Get(c.start + address + c.path)
		must(t, err)
		body, _ := io.ReadAll(response.Body)
		if response.Body.Close(); response.StatusCode != c.status || !strings.Contains(string(body), c.text) || strings.Contains(string(body), password) {
			t.Errorf("%+v gave %s: %.200s", c, response.Status, body)
		}
	}
	must(t, b.Close())
	if text := log.String(); !strings.Contains(text, "the client does not use TLS") || strings.Contains(text, password) {
		t.Errorf("the log is:\n%s", text)
	}
}

func TestNodeThatRestartsWithNoControllerServesItsUsersAndAnEmptyOneNobody(t *testing.T) {
	t.Parallel()
	var addresses [4]string
	for i := range addresses {
		var taken io.Closer
		addresses[i], taken = freeAddress(t)
		must(t, taken.Close())
	}
	open := func(id int, dir string, admin broker.Admin) *broker.Broker {
		b, err := broker.Open(broker.Config{ID: id, Dir: dir, InMemory: dir == "", Peers: map[int]string{1: addresses[0], 2: addresses[1]}, HTTP: addresses[1+id], Admin: admin, Insecure: true})
		must(t, err)
		t.Cleanup(func() { b.Close() })
		return b
	}
	logIn := func(b *broker.Broker) {
		t.Helper()
		client, err := kgo.NewClient(kgo.SeedBrokers(b.Addr()), kgo.SASL(scram.Auth{User: "admin", Pass: "first"}.AsSha256Mechanism()))
		must(t, err)
		defer client.Close()
		must(t, client.Ping(t.Context()))
	}
	wantStatus := func(id, want int) {
		t.Helper()
		response, err := http.Get("http://admin:first@" + addresses[1+id] + "/metrics")
		must(t, err)
		if response.Body.Close(); response.StatusCode != want {
			t.Errorf("node %d gave %s", id, response.Status)
		}
	}
	dir, first := t.TempDir(), broker.Admin{Password: "first"}
	one, two := open(1, dir, first), open(2, "", first)
	logIn(one)
	must(t, errors.Join(one.Close(), two.Close()))

	one = open(1, dir, broker.Admin{Password: "second", Reset: "today"}) // which needs the controller
	open(2, "", first)
	wantStatus(2, http.StatusServiceUnavailable)
	logIn(one)
	wantStatus(1, http.StatusOK)
}
