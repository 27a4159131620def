package console_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/quorlog/quorlog/broker"
)

// sum adds up the series whose lines begin so.
func sum(metrics, prefix string) (total float64, series int) {
	for line := range strings.Lines(metrics) {
		if strings.HasPrefix(line, prefix) {
			value, _ := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndex(line, " "):]), 64)
			total, series = total+value, series+1
		}
	}
	return total, series
}

func TestMetricsCountTrafficAndLagOnce(t *testing.T) {
	t.Parallel()
	r := start(t, broker.ClusterConfig{Nodes: 3, Topics: []broker.Topic{{Name: "orders"},
		{Name: "keyed", Configs: map[string]string{"cleanup.policy": "compact"}}}})
	r.fill("orders", 0, 25)
	if r.client.ProduceSync(r.ctx, &kgo.Record{Topic: "keyed"}).FirstErr() == nil {
		t.Fatal("a record with no key was taken")
	}
	r.commit("a \"group\"\n\xff", "orders", 5)
	must(t, r.connect(kgo.ConsumeTopics("orders")).PollFetches(r.ctx).Err())
	metrics := r.metrics("")
	produced, _ := sum(metrics, "quorlog_produced_bytes_total")
	for prefix, want := range map[string]float64{
		"quorlog_produced_records_total":                      25,
		"quorlog_fetched_bytes_total":                         max(produced, 1),
		`quorlog_produce_errors_total{error="INVALID_RECORD"`: 1,
		`quorlog_consumer_lag_records{group="a \"group\"\n`:   20,
		"quorlog_consumer_groups":                             1,
		`quorlog_request_duration_seconds_count{api="OffsetC`: 1,
	} {
		if got, _ := sum(metrics, prefix); got != want {
			t.Errorf("%s is %v, want %v", prefix, got, want)
		}
	}
	problems, err := promlint.New(strings.NewReader(r.visit(1, "").get("/metrics")[len("200 "):])).Lint()
	if must(t, err); len(problems) > 0 {
		t.Errorf("%+v", problems)
	}
}

func TestMetricsNameOnlyTheLargestAndSumTheRest(t *testing.T) {
	t.Parallel()
	const groups = 230
	var topics []broker.Topic
	for i := range 120 {
		topics = append(topics, broker.Topic{Name: fmt.Sprint("t", i)})
	}
	r := start(t, broker.ClusterConfig{Topics: topics})
	r.fill("t99", 0, groups)
	for i := range groups {
		r.commit(fmt.Sprint("g", i), "t99", int64(i))
	}
	metrics := r.visit(1, "").await("/metrics", `{group="g0",node="1",topic="t99"} 230`, `{group="",node="1",topic=""} 465`, `quorlog_topic_bytes{node="1",topic="t99"}`)
	if lag, series := sum(metrics, "quorlog_consumer_lag_records"); lag != groups*(groups+1)/2 || series != 201 {
		t.Errorf("%d series have a lag of %v", series, lag)
	}
	if _, series := sum(metrics, "quorlog_topic_bytes"); series != 101 {
		t.Errorf("topics have %d series", series)
	}
}
