package broker_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/goleak"

	"github.com/quorlog/quorlog/broker"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T, config broker.ClusterConfig) *broker.Cluster {
	t.Helper()
	cluster, err := broker.Start(config)
	must(t, err)
	t.Cleanup(func() { must(t, cluster.Close()) })
	return cluster
}

func connect(t *testing.T, addresses []string, options ...kgo.Opt) (*kgo.Client, context.Context) {
	t.Helper()
	options = append(options, kgo.SeedBrokers(addresses...), kgo.MetadataMinAge(10*time.Millisecond), kgo.ProducerLinger(0))
	client, err := kgo.NewClient(options...)
	must(t, err)
	t.Cleanup(client.Close)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return client, ctx
}

func write(t *testing.T, addresses []string, value string) {
	t.Helper()
	client, ctx := connect(t, addresses)
	must(t, client.ProduceSync(ctx, &kgo.Record{Topic: "events", Value: []byte(value)}).FirstErr())
}

func wantValues(t *testing.T, addresses []string, want ...string) {
	t.Helper()
	client, ctx := connect(t, addresses, kgo.ConsumeTopics("events"))
	var got []string
	for len(got) < len(want) {
		fetches := client.PollFetches(ctx)
		must(t, fetches.Err())
		fetches.EachRecord(func(r *kgo.Record) { got = append(got, string(r.Value)) })
	}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Fatalf("read %q, want %q", got, want)
	}
}

var events = []broker.Topic{{Name: "events"}}

func TestRecordsOutliveEachNodesRestart(t *testing.T) {
	cluster := start(t, broker.ClusterConfig{Nodes: 3, Topics: events})
	for id := 1; id <= 3; id++ {
		must(t, cluster.Stop(id))
		write(t, cluster.Addrs(), fmt.Sprint("without ", id))
		must(t, cluster.Restart(id))
	}
	wantValues(t, cluster.Addrs(), "without 1", "without 2", "without 3")
}

func TestClusterOnDiskStartsAgainWithItsTopics(t *testing.T) {
	config := broker.ClusterConfig{Nodes: 3, Dir: t.TempDir(), Topics: events}
	first := start(t, config)
	write(t, first.Addrs(), "kept")
	must(t, first.Close())
	wantValues(t, start(t, config).Addrs(), "kept")
}

func TestIsolatedLeaderIsReplacedAndCatchesUp(t *testing.T) {
	cluster := start(t, broker.ClusterConfig{Nodes: 3, Topics: events})
	client, ctx := connect(t, cluster.Addrs())
	partition := func() kadm.PartitionDetail {
		metadata, err := kadm.NewClient(client).Metadata(ctx, "events")
		must(t, err)
		return metadata.Topics["events"].Partitions[0]
	}
	leader := int(partition().Leader)
	cluster.Isolate(leader)
	write(t, cluster.Addrs()[leader%3:][:1], "during")
	cluster.Heal(leader)
	for p := partition(); len(p.ISR) < 3 || p.LeaderEpoch < 2; p = partition() {
		must(t, ctx.Err())
	}
	wantValues(t, cluster.Addrs(), "during")
}

func freeAddress(t *testing.T) (string, net.Listener) {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener.Addr().String(), listener
}

func TestBadConfigIsRefusedWithItsCause(t *testing.T) {
	taken, _ := freeAddress(t)
	for want, config := range map[string]broker.Config{
		"a node's id is a number":     {ID: -1},
		"node 3 is not among":         {ID: 3, Peers: map[int]string{1: "127.0.0.1:1", 2: "127.0.0.1:2"}},
		"both have the address":       {Peers: map[int]string{1: "127.0.0.1:1", 2: "127.0.0.1:1"}},
		"write HOST:PORT":             {Advertise: "localhost"},
		"needs the list of its peers": {PeerListen: "127.0.0.1:0"},
		"set either Config.Dir":       {Dir: t.TempDir()},
	} {
		config.InMemory = true
		if _, err := broker.Open(config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v gave %v, want %q", config, err, want)
		}
	}
	if _, err := broker.Open(broker.Config{}); err == nil || !strings.Contains(err.Error(), "set either Config.Dir") {
		t.Errorf("no directory gave %v", err)
	}
	var refusal *broker.ListenError
	if _, err := broker.Open(broker.Config{InMemory: true, HTTP: taken}); !errors.As(err, &refusal) || refusal.Role != "HTTP" || !errors.Is(err, syscall.EADDRINUSE) {
		t.Errorf("a port in use gave %v", err)
	}
	if _, err := broker.Start(broker.ClusterConfig{Topics: []broker.Topic{{Name: "a b"}}}); err == nil || !strings.Contains(err.Error(), "not a topic name") {
		t.Errorf("a bad topic gave %v", err)
	}
}

func TestMemberOfAClusterRefusesToStartAlone(t *testing.T) {
	dir := t.TempDir()
	must(t, start(t, broker.ClusterConfig{Nodes: 3, Dir: dir}).Close())
	if _, err := broker.Open(broker.Config{Dir: dir + "/node-1"}); err == nil || !strings.Contains(err.Error(), "list of peers") {
		t.Fatalf("got %v", err)
	}
	if _, err := broker.Start(broker.ClusterConfig{Nodes: 2, Dir: dir}); err == nil || !strings.Contains(err.Error(), "more than 2 nodes") {
		t.Fatalf("leaving a node out gave %v", err)
	}
}

func TestHTTPTellsAliveFromReady(t *testing.T) {
	web, listener := freeAddress(t)
	absent, _ := freeAddress(t)
	must(t, listener.Close())
	node, err := broker.Open(broker.Config{InMemory: true, HTTP: web, PeerListen: "127.0.0.1:0", Peers: map[int]string{1: "127.0.0.1:1", 2: absent}})
	must(t, err)
	defer func() { must(t, node.Close()) }()
	for path, want := range map[string]string{
		"/healthz": "200 ok",
		"/readyz":  "503 the node has not joined",
		"/metrics": `quorlog_peers_up{node="1"} 0`,
	} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+web+path, nil)
		must(t, err)
		request.Close = true
		response, err := http.DefaultClient.Do(request)
		must(t, err)
		body, err := io.ReadAll(response.Body)
		must(t, errors.Join(err, response.Body.Close()))
		if got := fmt.Sprint(response.StatusCode, " ", string(body)); !strings.Contains(got, want) {
			t.Errorf("%s gave %q, want %q", path, got, want)
		}
	}
}

func TestHTTPAnswersToTheNamesThatTheNodeWasGiven(t *testing.T) {
	web, listener := freeAddress(t)
	must(t, listener.Close())
	node, err := broker.Open(broker.Config{InMemory: true, HTTP: web, Advertise: "kafka-0.shop.test:9092", HTTPHosts: []string{"Proxy.test"}})
	must(t, err)
	defer func() { must(t, node.Close()) }()
	for host, want := range map[string]int{"kafka-0.shop.test:9644": 200, "kafka-0": 200, "proxy.test:443": 200, "shop.test": 403, "kafka-0.shop": 403} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+web+"/metrics", nil)
		must(t, err)
		request.Host, request.Close = host, true
		response, err := http.DefaultClient.Do(request)
		must(t, err)
		if response.Body.Close(); response.StatusCode != want {
			t.Errorf("%s gave %s", host, response.Status)
		}
	}
}

func BenchmarkStartOneNodeWithATopic(b *testing.B) {
	for b.Loop() {
		cluster, err := broker.Start(broker.ClusterConfig{Topics: events})
		if err != nil || cluster.Close() != nil {
			b.Fatal(err)
		}
	}
}
