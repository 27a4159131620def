package webtest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/quorlog/quorlog/broker"
)

const markup = `<img src=x onerror="document.title='run'">&amp;?#%`

func TestTheConsoleInABrowser(t *testing.T) {
	t.Parallel()
	s := openShop(t, broker.ClusterConfig{Topics: []broker.Topic{{Name: "audit"}, {Name: "clicks", Partitions: 120}, {Name: "payments", Partitions: 12}}})
	client := s.connect()
	must(t, client.ProduceSync(t.Context(),
		&kgo.Record{Topic: "audit", Key: []byte(markup), Value: []byte("<script>" + markup), Headers: []kgo.RecordHeader{{Key: markup, Value: []byte(markup)}}},
		&kgo.Record{Topic: "audit", Value: []byte{0xca, 0xfe, 0}},
		&kgo.Record{Topic: "audit", Key: []byte("long"), Value: []byte(strings.Repeat("long", 100_000))},
	).FirstErr())
	var offsets kadm.Offsets
	offsets.AddOffset("audit", 0, 1, -1)
	must(t, kadm.NewClient(client).CommitAllOffsets(t.Context(), markup+"\xff", offsets))

	b := openBrowser(t)
	b.do(chromedp.Navigate("http://" + s.HTTPAddrs()[0]))
	b.await("Every node is up and in sync", "Nodes up 3 of 3", "Partitions 139", s.Addrs()[2]+" north")
	eventually(t, func() error {
		if lines := evaluate[int](b, `[...document.querySelectorAll(".line")].filter((line) => line.getBBox().height > 0).length`); lines != 5 {
			return fmt.Errorf("the charts have %d lines that move", lines)
		}
		return nil
	})

	browseTopics(b)
	browseRecords(b)
	browseGroups(b)
	watchANodeStop(b, s)
}

func TestABrowserLogsInWithAPassword(t *testing.T) {
	t.Parallel()
	cluster, err := broker.Start(broker.ClusterConfig{HTTP: []string{"127.0.0.1:0"}, Admin: broker.Admin{Password: "tea-for-two"}})
	must(t, err)
	defer cluster.Close()
	b := openBrowser(t)
	b.do(chromedp.Navigate("http://admin:tea-for-two@" + cluster.HTTPAddrs()[0]))
	b.await("Seen from node 1 as admin")
	b.follow("Topics")
	b.typeInto("[type=search]", "x")
	b.await("No topic matches")
}

func browseTopics(b browser) {
	b.follow("Topics")
	b.await("audit in sync 1 3 3", "clicks in sync 120")
	b.look("topics")
	b.typeInto("[type=search]", "CLI")
	b.do(chromedp.WaitNotPresent(chromedp.Search("//a[.='audit']")))
	if !evaluate[bool](b, `document.activeElement.value === "CLI"`) {
		b.t.Error("the search box lost its focus or its text")
	}
	b.follow("clicks")
	b.await("Page 1 of 3")
	b.follow("Last")
	b.await("Page 3 of 3", " 119 node ")
	b.do(chromedp.Reload())
	b.await("Page 3 of 3")
}

func browseRecords(b browser) {
	b.follow("Topics")
	b.follow("orders")
	b.await("retention.ms=86400000")
	b.follow("Browse records")
	b.await(`"item":"tea"`, "source: till")
	b.look("records")
	b.follow("Oldest")
	b.do(chromedp.WaitVisible(chromedp.Search("//tr[last()]/td[1][.='0']")))
	b.typeInto("[name=offset]", "7\r")
	b.do(chromedp.WaitVisible(chromedp.Search("//tr[last()]/td[1][.='7']")))

	b.follow("Topics")
	b.follow("audit")
	b.follow("Browse records")
	b.await(markup+" <script>"+markup+" "+markup+": "+markup, "null hex ca fe 00", "391 KiB in all")
	b.wantNoMarkup()
	b.look("odd-records")
}

func browseGroups(b browser) {
	b.follow("Groups")
	b.await("billing Stable orders 1", markup+"\uFFFD Empty audit 0 2")
	b.wantNoMarkup()
	b.look("groups")
	b.do(chromedp.Click(chromedp.CSS("td a")))
	b.await("Groups / "+markup, "audit 0 – 1 3 2")
	b.wantNoMarkup()
	b.follow("Groups")
	b.follow("billing")
	b.await("orders 5 invoicer at ")
	b.look("group")
}

func (b browser) wantNoMarkup() {
	b.t.Helper()
	if evaluate[bool](b, `document.querySelector("main img, main script") !== null`) {
		b.t.Error("a user's text has become markup")
	}
}

func watchANodeStop(b browser, s shop) {
	b.follow("Cluster")
	b.await("Every node is up and in sync")
	b.look("cluster")
	must(b.t, s.Stop(3))
	b.await("Node 3 is ", "Nodes up 2 of 3", "Under-replicated 139")
	b.look("cluster-degraded")
	b.follow("139")
	b.follow("orders")
	b.await("3 · down, ", " writes behind")
	b.look("topic")
	must(b.t, s.Restart(3))
	b.await("Health in sync")

	b.follow("Timeline")
	b.await("Data: intact.", "shutdown on node 3", "Node 3 started")
	b.do(chromedp.WaitVisible(chromedp.CSS(".lanes .span")), chromedp.WaitVisible(chromedp.CSS(".lanes .mark")))
	b.look("timeline")

	must(b.t, s.Stop(1))
	b.await("This node does not answer")
	must(b.t, s.Restart(1))
	b.await("Live")
}
