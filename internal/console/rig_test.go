package console_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/goleak"

	"github.com/quorlog/quorlog/broker"
	"github.com/quorlog/quorlog/internal/secure/securetest"
)

const patience = 30 * time.Second

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A rig is a cluster whose every node serves HTTP. With certificates, its client is the administrator.
type rig struct {
	*broker.Cluster
	t      testing.TB
	ctx    context.Context
	certs  string
	client *kgo.Client
	admin  *kadm.Client
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t testing.TB, config broker.ClusterConfig) *rig {
	config.HTTP = slices.Repeat([]string{"127.0.0.1:0"}, max(config.Nodes, 1))
	cluster, err := broker.Start(config)
	must(t, err)
	t.Cleanup(func() { must(t, cluster.Close()) })
	ctx, cancel := context.WithTimeout(t.Context(), 2*patience)
	t.Cleanup(cancel)
	r := &rig{Cluster: cluster, t: t, ctx: ctx, certs: config.Certs}
	r.client = r.connect()
	r.admin = kadm.NewClient(r.client)
	return r
}

func (r *rig) tls(user string) *tls.Config {
	if r.certs == "" {
		return nil
	}
	return securetest.Client(r.t, r.certs, user)
}

func (r *rig) connect(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(r.Addrs()...), kgo.DialTLSConfig(r.tls("admin")),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0), kgo.MetadataMinAge(50*time.Millisecond))...)
	must(r.t, err)
	r.t.Cleanup(client.Close)
	return client
}

func (r *rig) fill(topic string, partition int32, count int) {
	r.t.Helper()
	records := make([]*kgo.Record, count)
	for i := range records {
		records[i] = &kgo.Record{Topic: topic, Partition: partition, Value: fmt.Append(nil, topic, "-value-", i)}
	}
	must(r.t, r.client.ProduceSync(r.ctx, records...).FirstErr())
}

func (r *rig) commit(group, topic string, offset int64) {
	r.t.Helper()
	var offsets kadm.Offsets
	offsets.AddOffset(topic, 0, offset, -1)
	must(r.t, r.admin.CommitAllOffsets(r.ctx, group, offsets))
}

// A visitor asks one node for pages. Each answer is its status, a space and its body.
type visitor struct {
	*rig
	base    string
	browser *http.Client
	headers map[string]string
}

func (r *rig) visit(node int, user string) visitor {
	scheme := map[bool]string{false: "http://", true: "https://"}[r.certs != ""]
	transport := &http.Transport{TLSClientConfig: r.tls(user), DisableKeepAlives: true}
	return visitor{rig: r, base: scheme + r.HTTPAddrs()[node-1], browser: &http.Client{Transport: transport}}
}

func (v visitor) get(path string) string {
	v.t.Helper()
	request, err := http.NewRequestWithContext(v.ctx, http.MethodGet, v.base+path, nil)
	must(v.t, err)
	for name, value := range v.headers {
		request.Header.Set(name, value)
	}
	request.Host = v.headers["Host"]
	response, err := v.browser.Do(request)
	must(v.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(v.t, err)
	return fmt.Sprint(response.StatusCode, " ", string(body))
}

// await returns the page once it has all the texts, since figures may be a second old.
func (v visitor) await(path string, texts ...string) string {
	v.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(50 * time.Millisecond) {
		got := v.get(path)
		missing := slices.IndexFunc(texts, func(text string) bool { return !strings.Contains(got, text) })
		if missing < 0 {
			return got
		} else if time.Now().After(deadline) {
			v.t.Fatalf("%s lacks %s: %.3000s", path, texts[missing], got)
		}
	}
}

// metrics returns every node's, joined.
func (r *rig) metrics(user string) (all string) {
	for i := range r.HTTPAddrs() {
		all += r.visit(i+1, user).await("/metrics", "200 #")
	}
	return all
}
