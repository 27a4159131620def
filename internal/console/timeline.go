package console

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/access"
	"github.com/quorlog/quorlog/internal/diagnose"
	"github.com/quorlog/quorlog/internal/event"
)

const (
	// verdictLife is longer than a view's, since a check hears of every replica.
	verdictLife = 5 * time.Second
	maxHours    = 366 * 24
	// maxMarks is more than the picture can tell apart.
	maxMarks = 500
)

// A timelinePage has its times in Unix milliseconds, and its lists with the newest first.
type timelinePage struct {
	Hours     int64            `json:"hours"`
	Now       int64            `json:"now"`
	Verdict   diagnose.Verdict `json:"verdict"`
	Summary   string           `json:"summary"`
	Nodes     []int32          `json:"nodes"`
	Silent    []int32          `json:"silent"`
	Incidents []incidentRow    `json:"incidents"`
	// Earlier counts the incidents that are left out.
	Earlier int            `json:"earlier"`
	Marks   []mark         `json:"marks"`
	Events  page[eventRow] `json:"events"`
}

type incidentRow struct {
	diagnose.Incident
	Began int64 `json:"began"`
	Ended int64 `json:"ended"`
}

// A mark is a node's taking some leaderships.
type mark struct {
	Node  int32 `json:"node"`
	At    int64 `json:"at"`
	Count int   `json:"count"`
}

type eventRow struct {
	At   int64  `json:"at"`
	Text string `json:"text"`
}

// gatherVerdict names no topic, since every viewer is shown it.
func (v *views) gatherVerdict(ctx context.Context) (diagnose.Report, error) {
	// A check gives a node that hangs longer than ctx would, and then says that it was silent.
	return diagnose.Check(context.WithoutCancel(ctx), v.node, diagnose.CheckOptions{Hidden: func(string) bool { return true }})
}

func (v *views) timeline(ctx context.Context, who viewer, query url.Values) (any, error) {
	hours, err := number(query, "hours", 1)
	if err = cmp.Or(who.need(kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeCluster, access.ClusterName), err); err != nil {
		return nil, err
	}
	report, err := v.verdict(ctx)
	if err != nil {
		return nil, err
	}
	hours = min(max(hours, 1), maxHours)
	story, err := diagnose.Explain(ctx, v.node, diagnose.ExplainOptions{
		Since: time.Duration(hours) * time.Hour, Hidden: func(topic string) bool { return !who.seesTopic(topic) },
	})
	if err != nil {
		return nil, err
	}
	shown := timelinePage{
		Hours: hours, Now: time.Now().UnixMilli(), Verdict: report.Verdict, Summary: report.Summary,
		Nodes: append(append([]int32{}, report.Answered...), report.Silent...), Silent: story.Silent,
		Incidents: []incidentRow{}, Earlier: max(0, len(story.Incidents)-pageRows), Marks: []mark{},
	}
	slices.Sort(shown.Nodes)
	for _, incident := range slices.Backward(story.Incidents[shown.Earlier:]) {
		incident.Nodes = append([]int32{}, incident.Nodes...) // never null
		shown.Incidents = append(shown.Incidents, incidentRow{incident, incident.Began.UnixMilli(), incident.Ended.UnixMilli()})
	}
	var events []eventRow
	for _, e := range slices.Backward(story.Events) {
		events = append(events, eventRow{At: e.At, Text: e.Text()})
		if e.Kind == event.Elected && len(shown.Marks) < maxMarks {
			shown.Marks = append(shown.Marks, mark{Node: e.Node, At: e.At, Count: max(e.Count, 1)})
		}
	}
	shown.Events, err = pageOf(events, query)
	return shown, err
}
