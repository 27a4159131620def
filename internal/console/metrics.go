package console

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/quorlog/quorlog/internal/service"
)

const (
	// A node names only so many topics, and pairs of a group and a topic. One series with empty names sums the rest.
	maxTopicSeries, maxLagSeries = 100, 200
	maxLabelBytes                = 255
	maxScrapes                   = 4
)

// metrics builds each answer afresh, since the names in it depend on who asks.
func metrics(config Config) http.Handler {
	common := prometheus.NewRegistry()
	common.MustRegister(config.Node.Host().Collector(), collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	scraping := make(gate, maxScrapes)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s := &scrape{labels: prometheus.Labels{"node": strconv.Itoa(int(config.Node.ID()))}}
		if err := scraping.pass(r.Context(), func(ctx context.Context) error { return s.gather(ctx, config, viewerOf(r)) }); err != nil {
			fail(w, err)
			return
		}
		own := prometheus.NewRegistry()
		own.MustRegister(s)
		promhttp.HandlerFor(prometheus.Gatherers{common, own}, promhttp.HandlerOpts{}).ServeHTTP(w, r)
	})
}

// A scrape is the broker's metrics at one moment.
type scrape struct {
	labels  prometheus.Labels
	metrics []prometheus.Metric
}

func (s *scrape) Describe(chan<- *prometheus.Desc) {}

func (s *scrape) Collect(out chan<- prometheus.Metric) {
	for _, m := range s.metrics {
		out <- m
	}
}

// family returns what adds a series. A name that ends in _total is a counter's.
func (s *scrape) family(name, help string, labels ...string) func(value float64, labels ...string) {
	desc, kind := prometheus.NewDesc("quorlog_"+name, help, labels, s.labels), prometheus.GaugeValue
	if strings.HasSuffix(name, "_total") {
		kind = prometheus.CounterValue
	}
	return func(value float64, labels ...string) {
		s.metrics = append(s.metrics, prometheus.MustNewConstMetric(desc, kind, value, labels...))
	}
}

func (s *scrape) gather(ctx context.Context, config Config, who viewer) error {
	ctx, cancel := context.WithTimeout(ctx, gatherTimeout)
	defer cancel()
	vitals, err := config.Node.Vitals()
	if err != nil {
		return err
	}
	s.addVitals(vitals)
	s.addTraffic(config.Node.Traffic())
	if config.Credentials != nil {
		s.family("certificate_expiry_timestamp_seconds", "When the node's certificate, or an authority behind it, ends.")(float64(config.Credentials.Expiry().Unix()))
	}
	// If either of these fails it is left out, since the rest is then wanted most.
	if led, err := config.Node.LedExtents(); err == nil {
		s.addTopics(led, who)
	}
	if groups, err := config.Node.ServedGroups(ctx); err == nil {
		s.addGroups(groups, who)
	}
	return nil
}

func (s *scrape) addVitals(v service.Vitals) {
	s.family("topics", "Topics in the cluster.")(float64(v.Topics))
	s.family("partitions", "Partitions in the cluster.")(float64(v.Partitions))
	s.family("partitions_leaderless", "Partitions and coordinators in the cluster of which this node knows no leader.")(float64(v.Leaderless))
	s.family("partitions_under_replicated", "Partitions and coordinators in the cluster that have a leader, and too few replicas in sync.")(float64(v.UnderReplicated))
	s.family("partitions_moving", "Partitions and coordinators in the cluster whose replicas are being moved.")(float64(v.Moving))
	s.family("controller_has_leader", "1 while this node knows a leader of the controller.")(map[bool]float64{true: 1}[v.HasController])
	s.family("replicas_behind", "Replicas on this node that are not in sync, or have no leader.")(float64(v.Behind))
	nodes := s.family("nodes", "Nodes in the cluster, as this one sees them.", "state")
	for state, count := range v.Nodes {
		nodes(float64(count), state)
	}
	if v.DiskBytes > 0 {
		s.family("disk_size_bytes", "The size of the data directory's disk.")(float64(v.DiskBytes))
		s.family("disk_free_bytes", "Free space on the data directory's disk.")(float64(v.FreeBytes))
	}
}

func (s *scrape) addTraffic(t *service.Traffic) {
	s.family("connections", "Open Kafka connections.")(float64(t.Connections.Load()))
	s.family("produced_records_total", "Records acknowledged.")(float64(t.ProducedRecords.Load()))
	s.family("produced_bytes_total", "Batches acknowledged, as compressed.")(float64(t.ProducedBytes.Load()))
	s.family("fetched_bytes_total", "Batches sent to consumers, as compressed.")(float64(t.FetchedBytes.Load()))
	refusals := s.family("produce_errors_total", "Batches that were answered with an error.", "error")
	for reason, count := range t.Refusals {
		refusals(float64(count), reason)
	}
	desc := prometheus.NewDesc("quorlog_request_duration_seconds",
		"Time from a Kafka request's first bytes until its answer is ready. That of a fetch includes its wait for records.", []string{"api"}, s.labels)
	for api, latency := range t.Latencies {
		counts, seconds := latency.Read()
		if counts.Count() == 0 && api != "Produce" && api != "Fetch" {
			continue
		}
		buckets, below := map[float64]uint64{}, uint64(0)
		for i, count := range counts[:service.LatencyBuckets] {
			below += count
			buckets[float64(service.LatencyBound(i))/1e9] = below
		}
		s.metrics = append(s.metrics, prometheus.MustNewConstHistogram(desc, counts.Count(), seconds, buckets, api))
	}
}

func (s *scrape) addTopics(led map[string][]service.Extent, who viewer) {
	sizes := sums{}
	for topic, extents := range led {
		var key names
		if who.seesTopic(topic) {
			key.topic = topic
		}
		for _, extent := range extents {
			sizes[key] += extent.Bytes
		}
	}
	add := s.family("topic_bytes", "The size of the partitions that this node leads. An empty topic stands for all that are not named.", "topic")
	for key, bytes := range sizes.largest(maxTopicSeries) {
		add(float64(bytes), key.topic)
	}
}

func (s *scrape) addGroups(groups []service.GroupProgress, who viewer) {
	lags := sums{}
	for _, g := range groups {
		id := string(g.ID)
		visible, label := who.seesGroup(id), strings.ToValidUTF8(id[:min(len(id), maxLabelBytes)], "\uFFFD")
		for _, t := range g.Topics {
			var key names
			if visible && who.seesTopic(t.Topic) {
				key = names{group: label, topic: t.Topic}
			}
			lags[key] += t.Lag
		}
	}
	s.family("consumer_groups", "Groups that this node coordinates.")(float64(len(groups)))
	add := s.family("consumer_lag_records", "Offsets that a group which this node coordinates has yet to commit. Empty names stand for all that are not named.", "group", "topic")
	for key, lag := range lags.largest(maxLagSeries) {
		add(float64(lag), key.group, key.topic)
	}
}

type names struct{ group, topic string }

type sums map[names]int64

// largest keeps so many names, and adds the rest to the empty ones, which it always has.
func (s sums) largest(count int) sums {
	kept := sums{{}: s[names{}]}
	delete(s, names{})
	for rank, key := range slices.SortedFunc(maps.Keys(s), func(a, b names) int {
		return cmp.Or(cmp.Compare(s[b], s[a]), cmp.Compare(a.group, b.group), cmp.Compare(a.topic, b.topic))
	}) {
		if rank < count {
			kept[key] = s[key]
		} else {
			kept[names{}] += s[key]
		}
	}
	return kept
}
