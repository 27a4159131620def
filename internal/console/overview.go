package console

import (
	"context"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/quorlog/quorlog/internal/operator"
	"github.com/quorlog/quorlog/internal/service"
)

// controllerTimeout keeps the page lively while the controller has no leader.
const controllerTimeout = 500 * time.Millisecond

type report struct {
	Vitals      service.Vitals
	Connections int64
	Samples     []service.Sample
}

var reportQuery = service.NewQuery("console-report", func(s *service.Service, _ context.Context, _ struct{}) (report, error) {
	vitals, err := s.Vitals()
	return report{Vitals: vitals, Connections: s.Traffic().Connections.Load(), Samples: s.Traffic().Samples()}, err
})

type nodesView struct {
	// Controller is zero if it has no leader.
	Controller int32     `json:"controller"`
	Nodes      []nodeRow `json:"nodes"`
	// Moves is the first page of the Moving.
	Moves  []operator.Move `json:"moves"`
	Moving int             `json:"moving"`
	// Traffic has a moment for each second, the newest last.
	Traffic []moment `json:"traffic"`
}

type nodeRow struct {
	operator.Node
	// Report is nil if the node did not answer.
	Report *nodeReport `json:"report"`
}

type nodeReport struct {
	Behind        int   `json:"behind"`
	Damaged       int   `json:"damaged"`
	DiskFull      bool  `json:"disk_full"`
	DiskBytes     int64 `json:"disk_bytes"`
	FreeBytes     int64 `json:"free_bytes"`
	UptimeSeconds int64 `json:"uptime_seconds"`
	Connections   int64 `json:"connections"`
}

// A moment has rates for each second, and the times of produces in milliseconds, which are zero if there were none.
type moment struct {
	Records  float64 `json:"records"`
	BytesIn  float64 `json:"bytes_in"`
	BytesOut float64 `json:"bytes_out"`
	Median   float64 `json:"p50"`
	Tail     float64 `json:"p99"`
}

func (v *views) gatherNodes(ctx context.Context) (nodesView, error) {
	var reports map[int32]report
	var asking sync.WaitGroup
	asking.Go(func() { reports = reportQuery.AskAll(ctx, v.node, struct{}{}) })
	soon, cancel := context.WithTimeout(ctx, controllerTimeout)
	defer cancel()
	nodes, _ := v.node.DescribeNodes(soon, operator.None{}) // with no controller it gives this node's view
	asking.Wait()
	view := nodesView{Controller: nodes.Controller, Nodes: []nodeRow{}, Moves: nodes.Moves, Traffic: mergeTraffic(reports)}
	for _, node := range nodes.Nodes {
		row := nodeRow{Node: node}
		if r, answered := reports[node.ID]; answered {
			row.Report = &nodeReport{
				Behind: r.Vitals.Behind, Damaged: r.Vitals.Damaged, DiskFull: r.Vitals.DiskFull, DiskBytes: r.Vitals.DiskBytes,
				FreeBytes: r.Vitals.FreeBytes, UptimeSeconds: int64(r.Vitals.Uptime.Seconds()), Connections: r.Connections,
			}
		}
		view.Nodes = append(view.Nodes, row)
	}
	return view, nil
}

// mergeTraffic lines the nodes' samples up by their age, so that their clocks need not agree.
func mergeTraffic(reports map[int32]report) []moment {
	longest := 0
	for _, r := range reports {
		longest = max(longest, len(r.Samples))
	}
	moments := make([]moment, longest)
	for i := range moments {
		m := &moments[i]
		var produces service.Histogram
		for _, r := range reports {
			if at := i - (longest - len(r.Samples)); at >= 0 {
				sample := &r.Samples[at]
				m.Records += float64(sample.ProducedRecords) / sample.Seconds
				m.BytesIn += float64(sample.ProducedBytes) / sample.Seconds
				m.BytesOut += float64(sample.FetchedBytes) / sample.Seconds
				for bucket, count := range sample.Produces {
					produces[bucket] += count
				}
			}
		}
		m.Median, m.Tail = produces.Quantile(0.5).Seconds()*1000, produces.Quantile(0.99).Seconds()*1000
	}
	return moments
}

type overview struct {
	Node int32  `json:"node"`
	User string `json:"user"`
	// Topics and the tally are of those that the viewer may see.
	Topics int `json:"topics"`
	tally
	// Cluster is nil unless the viewer may describe it.
	Cluster *nodesView `json:"cluster"`
}

func (v *views) overview(ctx context.Context, who viewer, _ url.Values) (any, error) {
	topics, err := v.topics(ctx)
	if err != nil {
		return nil, err
	}
	o := overview{Node: v.node.ID(), User: who.User}
	for _, topic := range topics {
		if who.seesTopic(topic.Name) {
			o.Topics++
			o.add(topic.tally)
		}
	}
	if !who.seesCluster() {
		return o, nil
	}
	cluster, err := v.nodes(ctx)
	moves := cluster.Moves
	cluster.Moves, cluster.Moving, o.Cluster = []operator.Move{}, len(moves), &cluster
	for _, move := range moves {
		if len(cluster.Moves) < pageRows && who.seesRaftGroup(move.Group) {
			cluster.Moves = append(cluster.Moves, move)
		}
	}
	return o, err
}

// seesRaftGroup takes TOPIC/PARTITION, or the name of a coordinator or the controller.
func (v viewer) seesRaftGroup(name string) bool {
	topic, _, isPartition := strings.Cut(name, "/")
	return !isPartition || v.seesTopic(topic)
}
