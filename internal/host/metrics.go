package host

import (
	"context"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/quorlog/quorlog/internal/engine"
)

type metric struct {
	name, help string
	kind       prometheus.ValueType
	value      func(engine.Stats) float64
}

var metrics = []metric{
	{"replicas", "Replicas that the node hosts, the directory's included.", prometheus.GaugeValue,
		func(s engine.Stats) float64 { return float64(s.Replicas) }},
	{"replicas_leading", "Replicas that lead their group.", prometheus.GaugeValue,
		func(s engine.Stats) float64 { return float64(s.Leading) }},
	{"replicas_quiet", "Replicas that are idle, and send no heartbeats.", prometheus.GaugeValue,
		func(s engine.Stats) float64 { return float64(s.Quiet) }},
	{"peers_up", "Other nodes that have been heard within the election timeout.", prometheus.GaugeValue,
		func(s engine.Stats) float64 { return float64(s.PeersUp) }},
	{"cache_bytes", "Durable entries held in memory.", prometheus.GaugeValue,
		func(s engine.Stats) float64 { return float64(s.CacheBytes) }},
	{"disk_backlog_bytes", "Entries waiting to be synced.", prometheus.GaugeValue,
		func(s engine.Stats) float64 { return float64(s.BacklogBytes) }},
	{"replicas_damaged", "Replicas whose stored data is damaged and not yet repaired.", prometheus.GaugeValue,
		func(s engine.Stats) float64 { return float64(s.Damaged) }},
	{"disk_full", "1 while the disk is too full to take data.", prometheus.GaugeValue,
		func(s engine.Stats) float64 { return map[bool]float64{true: 1}[s.DiskFull] }},
	{"repairs_total", "Times that a damaged replica has been made whole.", prometheus.CounterValue,
		func(s engine.Stats) float64 { return float64(s.Repairs) }},
	{"elections_won_total", "Elections that the node has won.", prometheus.CounterValue,
		func(s engine.Stats) float64 { return float64(s.ElectionsWon) }},
	{"applied_bytes_total", "Committed entries applied.", prometheus.CounterValue,
		func(s engine.Stats) float64 { return float64(s.AppliedBytes) }},
	{"snapshots_taken_total", "Snapshots that the node has taken.", prometheus.CounterValue,
		func(s engine.Stats) float64 { return float64(s.SnapshotsTaken) }},
	{"snapshots_installed_total", "Snapshots that the node has received from leaders.", prometheus.CounterValue,
		func(s engine.Stats) float64 { return float64(s.SnapshotsInstalled) }},
}

type collector struct {
	host  *Host
	descs []*prometheus.Desc
}

// Collector returns the node's metrics, labelled with its id.
func (h *Host) Collector() prometheus.Collector {
	c, labels := &collector{host: h}, prometheus.Labels{"node": strconv.Itoa(int(h.engine.Self().Node))}
	for _, m := range metrics {
		c.descs = append(c.descs, prometheus.NewDesc("quorlog_"+m.name, m.help, nil, labels))
	}
	return c
}

func (c *collector) Describe(descs chan<- *prometheus.Desc) {
	for _, desc := range c.descs {
		descs <- desc
	}
}

func (c *collector) Collect(values chan<- prometheus.Metric) {
	var stats engine.Stats
	err := c.host.Call(context.Background(), func(done func(error)) {
		stats = c.host.engine.Stats()
		done(nil)
	})
	if err != nil {
		return
	}
	for i, m := range metrics {
		values <- prometheus.MustNewConstMetric(c.descs[i], m.kind, m.value(stats))
	}
}
