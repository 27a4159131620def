package console_test

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/quorlog/quorlog/broker"
)

func TestRecordsArePagedByOffsetAndTime(t *testing.T) {
	t.Parallel()
	r := start(t, broker.ClusterConfig{Topics: []broker.Topic{{Name: "t"}}})
	records := make([]*kgo.Record, 120)
	for i := range records {
		records[i] = &kgo.Record{Topic: "t", Timestamp: time.UnixMilli(1000 + int64(i))}
	}
	must(t, r.client.ProduceSync(r.ctx, records...).FirstErr())
	for query, want := range map[string]string{
		"":           `"previous":"20","from":"70","next":"120","records":[{"offset":"70",`,
		"offset=3":   `"previous":"0","from":"3","next":"53","records":[{"offset":"3",`,
		"time=1100":  `"from":"100","next":"120","records":[{"offset":"100","unix_milli":1100,`,
		"time=99999": `"from":"120","next":"120","records":[]`,
	} {
		r.visit(1, "").await("/api/records?topic=t&"+query, want)
	}
}

func TestRecordsAreShownAsTheyAre(t *testing.T) {
	t.Parallel()
	r := start(t, broker.ClusterConfig{Topics: []broker.Topic{{Name: "t"}}})
	must(t, r.client.ProduceSync(r.ctx,
		&kgo.Record{Topic: "t", Key: []byte{}, Headers: []kgo.RecordHeader{{Key: "trace"}}},
		&kgo.Record{Topic: "t", Key: []byte("\x1b[2J"), Value: []byte{0xff, 0}},
		&kgo.Record{Topic: "t", Value: []byte(strings.Repeat("€", 100_000))},
	).FirstErr())
	got := r.visit(1, "").await("/api/records?topic=t",
		`"key":{"text":"","bytes":0,"binary":false,"clipped":false},"value":null,"headers":[[{"text":"trace",`,
		`"text":"1b5b324a"`, `"text":"ff00","bytes":2,"binary":true`, `€","bytes":300000,"binary":false,"clipped":true`)
	if len(got) > 10_000 {
		t.Errorf("the page has %d bytes", len(got))
	}
}

func TestRecordsOfTransactionsShowTheirFate(t *testing.T) {
	t.Parallel()
	r := start(t, broker.ClusterConfig{Topics: []broker.Topic{{Name: "t"}}})
	client := r.connect(kgo.TransactionalID("till"))
	for _, value := range []string{"kept", "dropped", "open"} {
		must(t, client.BeginTransaction())
		must(t, client.ProduceSync(r.ctx, &kgo.Record{Topic: "t", Value: []byte(value)}).FirstErr())
		if value != "open" {
			must(t, client.EndTransaction(r.ctx, value == "kept"))
		}
	}
	var fates []string
	for _, rest := range strings.Split(r.visit(1, "").await("/api/records?topic=t", `"end":"5"`), `"fate":"`)[1:] {
		fates = append(fates, rest[:strings.Index(rest, `"`)])
	}
	if got := strings.Join(fates, ","); got != ",commit marker,aborted,abort marker,pending" {
		t.Errorf("got %s", got)
	}
}
