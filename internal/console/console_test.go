package console_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/quorlog/quorlog/broker"
	"github.com/quorlog/quorlog/internal/secure/securetest"
)

func TestAnyNodeShowsTheWholeCluster(t *testing.T) {
	t.Parallel()
	r := start(t, broker.ClusterConfig{Nodes: 3})
	_, err := r.admin.CreateTopic(r.ctx, 3, 1, map[string]*string{"retention.ms": new("-1")}, "orders")
	must(t, err)
	for partition := range int32(3) {
		r.fill("orders", partition, 10)
	}
	r.commit("bill\xffing", "orders", 4)
	for node := 1; node <= 3; node++ {
		v := r.visit(node, "")
		v.await("/api/topics", `"name":"orders"`, `"offsets":30`)
		v.await("/api/topic?topic=orders", `"leader":1`, `"leader":2`, `"leader":3`, `"retention.ms":"-1"`)
		v.await("/api/groups", `"escaped":"bill%FFing"`, `"lag":6,`, `"whole":true`)
		v.await("/api/group?group=bill%FFing", `"committed":"4","end":"10","lag":6`)
		for partition := range 3 {
			v.await(fmt.Sprint("/api/records?topic=orders&partition=", partition), "orders-value-9")
		}
		if got := v.await("/api/overview", `"traffic":[{`); strings.Count(got, "uptime_seconds") != 3 {
			t.Errorf("not every node reported: %s", got)
		}
	}
}

func TestAConsumerThatHasNeverCommittedHasLag(t *testing.T) {
	t.Parallel()
	r := start(t, broker.ClusterConfig{Topics: []broker.Topic{{Name: "orders"}}})
	r.fill("orders", 0, 7)
	for kind, options := range map[string][]kgo.Opt{
		"classic": nil, "consumer": {kgo.ServerSideBalancer()},
	} {
		r.connect(append(options, kgo.ConsumerGroup(kind), kgo.ConsumeTopics("orders"), kgo.DisableAutoCommit(), kgo.ClientID("till"))...)
		r.visit(1, "").await("/api/group?group="+kind, `"kind":"`+kind, `"committed":"-1","end":"7","lag":7,"member":"till at 127.0.0.1"`)
	}
}

func TestReadyMeansCaughtUpAndAliveDoesNot(t *testing.T) {
	t.Parallel()
	r := start(t, broker.ClusterConfig{Nodes: 3, Topics: []broker.Topic{{Name: "orders"}}})
	first, third := r.visit(1, ""), r.visit(3, "")
	third.await("/readyz", "200 ok")
	r.Isolate(3)
	third.await("/readyz", "503 the node has not caught up")
	third.await("/healthz", "200 ok")
	third.await("/api/overview", `"controller":0`)
	first.await("/api/topic?topic=orders", `"under_replicated":1`, `"node":3,"in_sync":false,"offline":true`)
	first.await("/metrics", `quorlog_partitions_under_replicated{node="1"} 1`, `quorlog_nodes{node="1",state="up"} 2`)
	first.await("/readyz", "200 ok")
	first.await("/api/timeline", `"silent":[3]`, `"ongoing":true`)
	r.Heal(3)
	third.await("/readyz", "200 ok")

	// The controller outlives one node, and a partition with two replicas does not.
	_, err := r.admin.CreateTopic(r.ctx, 3, 2, nil, "secret")
	must(t, err)
	must(t, r.Stop(2))
	if got := first.await("/readyz", "503 ", "replicas are behind"); strings.Contains(got, "secret") {
		t.Errorf("a probe was told a name: %s", got)
	}
}

func TestAForeignHostIsRefusedExceptByProbes(t *testing.T) {
	t.Parallel()
	v := start(t, broker.ClusterConfig{}).visit(1, "")
	for host, status := range map[string]string{
		"LocalHost.:9644": "200", "quorlog.localhost": "200", "[::1]:9644": "200", "10.1.2.3": "200", "host.docker.internal:9644": "200",
		"rebound.example": "403", "localhost.example:9644": "403", "127.0.0.1.example": "403", "notlocalhost": "403",
	} {
		v.headers = map[string]string{"Host": host}
		for path, want := range map[string]string{
			"/": status, "/api/topics": status, "/metrics": status, "/debug/pprof/": status, "/healthz": "200", "/readyz": "200",
		} {
			if got := v.get(path); !strings.HasPrefix(got, want) {
				t.Errorf("%s at %s gave %.100s", path, host, got)
			}
		}
	}
	v.headers = map[string]string{"Sec-Fetch-Site": "cross-site"}
	v.await("/", "200 <!doctype")
	v.await("/debug/pprof/", "403 another site")

	response, err := http.Head(v.base)
	must(t, err)
	defer http.DefaultClient.CloseIdleConnections()
	if response.Body.Close(); !strings.HasPrefix(response.Header.Get("Content-Security-Policy"), "default-src 'none'") {
		t.Errorf("the headers are %v", response.Header)
	}
}

func TestAUserSeesOnlyWhatItsACLsAllow(t *testing.T) {
	t.Parallel()
	r := start(t, broker.ClusterConfig{
		Certs: securetest.Dir(t, 1, "admin", "reader", "watcher"), Topics: []broker.Topic{{Name: "orders"}, {Name: "secret"}},
	})
	r.fill("orders", 0, 3)
	r.fill("secret", 0, 500)
	r.commit("billing", "orders", 1)
	r.commit("billing", "secret", 0)
	r.commit("secretive", "orders", 0)
	for _, acls := range []*kadm.ACLBuilder{
		kadm.NewACLs().Allow("User:reader").Topics("orders").Operations(kadm.OpRead),
		kadm.NewACLs().Allow("User:watcher").Clusters().Topics("orders").Groups("billing").Operations(kadm.OpDescribe),
	} {
		_, err := r.admin.CreateACLs(r.ctx, acls.ResourcePatternType(kadm.ACLPatternLiteral))
		must(t, err)
	}
	r.visit(1, "admin").await("/api/groups", "secretive", `"lag":502,`)
	r.visit(1, "admin").await("/api/timeline", "secret/0")
	r.visit(1, "admin").await("/metrics", `group="billing",node="1",topic="secret"} 500`)
	for _, c := range []struct{ user, path, want string }{
		{"", "/", "401 "},
		{"", "/api/topics", "401 "},
		{"reader", "/", "200 "},
		{"reader", "/metrics", "403 "},
		{"reader", "/api/overview", `"topics":1,"partitions":1,`},
		{"reader", "/api/overview", `"cluster":null`},
		{"reader", "/api/topics", `"total":1,`},
		{"reader", "/api/topics?search=sec", `"total":0,`},
		{"reader", "/api/topic?topic=orders", `"readable":true,"configs":null`},
		{"reader", "/api/topic?topic=secret", "403 "},
		{"reader", "/api/topic?topic=absent", "403 "},
		{"reader", "/api/records?topic=orders", "orders-value-2"},
		{"reader", "/api/records?topic=secret", "403 "},
		{"reader", "/api/groups", `"total":0,`},
		{"reader", "/api/group?group=billing", "403 "},
		{"reader", "/api/timeline", "403 "},
		{"watcher", "/api/timeline", "was elected in"},
		{"watcher", "/api/overview", `"controller":1`},
		{"watcher", "/api/records?topic=orders", "403 this needs an ACL that allows READ"},
		{"watcher", "/api/groups", `"topics":["orders"],"lag":2,`},
		{"watcher", "/api/group?group=billing", `"total":1,`},
		{"watcher", "/metrics", `quorlog_consumer_lag_records{group="billing",node="1",topic="orders"} 2`},
	} {
		if got := r.visit(1, c.user).await(c.path, c.want); strings.Contains(got, "secret") {
			t.Errorf("%+v was shown a hidden name: %s", c, got)
		}
	}
}

func TestBadParametersAreNamed(t *testing.T) {
	t.Parallel()
	v := start(t, broker.ClusterConfig{Topics: []broker.Topic{{Name: "orders", Partitions: 120}}}).visit(1, "")
	for path, want := range map[string]string{
		"topic?topic=orders&page=2":                       `"rows":[{"partition":50,`,
		"topic?topic=orders&page=9223372036854775807":     `"total":120,"page":3,"pages":3`,
		"topic?topic=orders&page=-1":                      "400 the page must be",
		"topic?topic=absent":                              `404 there is no topic "absent"`,
		"group?group=absent":                              `404 there is no group "absent"`,
		"records?topic=orders&partition=4294967296":       "404 the topic's partitions are 0 to 119",
		"records?topic=orders&offset=x":                   "400 the offset must be",
		"records?topic=orders&offset=9223372036854775807": `"records":[]`,
		"topics?search=+ORD":                              `"total":1,`,
	} {
		if got := v.get("/api/" + path); !strings.Contains(got, want) {
			t.Errorf("%s gave %.200s, want %s", path, got, want)
		}
	}
}

// BenchmarkPagesAt10000Partitions times each page once its figures have gone stale.
func BenchmarkPagesAt10000Partitions(b *testing.B) {
	topics := []broker.Topic{{Name: "wide", Partitions: 5000}}
	for i := range 1000 {
		topics = append(topics, broker.Topic{Name: fmt.Sprint("topic-", i), Partitions: 5})
	}
	r := start(b, broker.ClusterConfig{Nodes: 3, Topics: topics})
	r.fill("wide", 4999, 1000)
	for i := range 1000 {
		r.commit(fmt.Sprint("group-", i), fmt.Sprint("topic-", i), 0)
	}
	v := r.visit(1, "")
	v.await("/readyz", "200 ok")
	for _, path := range []string{
		"/api/overview", "/api/topics?search=99", "/api/topic?topic=wide&page=100", "/api/groups?sort=lag",
		"/api/records?topic=wide&partition=4999", "/api/timeline", "/metrics", "/readyz",
	} {
		b.Run(strings.TrimPrefix(strings.Split(path, "?")[0][1:], "api/"), func(b *testing.B) {
			var got string
			for b.Loop() {
				b.StopTimer()
				if time.Sleep(1100 * time.Millisecond); path == "/api/timeline" {
					time.Sleep(4 * time.Second)
				}
				b.StartTimer()
				got = v.await(path, "200 ")
			}
			b.ReportMetric(float64(len(got)), "bytes")
		})
	}
}
