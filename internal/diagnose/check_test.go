package diagnose

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/event"
	"github.com/quorlog/quorlog/internal/operator"
	"github.com/quorlog/quorlog/internal/raft"
)

// A scripted cluster is three nodes that agree on ten entries of the metadata and of t/0, until a test amends what they say.
type scripted func(asked operator.Inquiry, t *operator.Testimony)

func (amend scripted) Testify(_ context.Context, asked operator.Inquiry) (operator.Testimony, *kerr.Error) {
	nodes, voters, at := []raft.NodeID{1, 2, 3}, []raft.Member{{Node: 1}, {Node: 2}, {Node: 3}}, raft.Position{Term: 1, Index: 10}
	t := operator.Testimony{
		Member: voters[max(asked.Node, 1)-1], Cluster: 1, Now: time.Now().UnixMilli(), Nodes: []operator.Contact{{ID: 1}, {ID: 2}, {ID: 3}},
		Groups: []operator.Group{{Name: event.Metadata, Hosts: nodes}, {ID: 1, Name: "t/0", Hosts: nodes}},
	}
	for _, g := range t.Groups {
		r := operator.Replica{Group: g.ID, Voters: voters, Last: at, Commit: at, End: 10}
		if t.Node == 1 {
			r.Leads, r.InSync = 1, nodes
		}
		t.Replicas = append(t.Replicas, r)
	}
	for _, span := range asked.Spans {
		t.Digests = append(t.Digests, operator.Digest{Through: min(span.From+4, span.Through), First: int64(span.From - 1), End: int64(span.From + 4)})
	}
	amend(asked, &t)
	return t, nil
}

func TestADeepCheckNamesTheReplicaThatDiffers(t *testing.T) {
	var done, total int64
	report, err := Check(t.Context(), scripted(func(asked operator.Inquiry, t *operator.Testimony) {
		for i, span := range asked.Spans {
			if t.Node == 3 && span.Group == 1 && span.From == 6 {
				t.Digests[i].Sum++
			}
		}
	}), CheckOptions{Deep: true, Progress: func(d, t int64) { done, total = d, t }})
	if err != nil || report.Verdict != Lost || done != 20 || total != 20 {
		t.Fatalf("after %d of %d: %+v, %v", done, total, report, err)
	}
	if f := report.Findings[0]; !slices.Equal(f.Nodes, []int32{3}) || len(f.Partitions) != 1 || *f.Partitions[0].From != 5 || *f.Partitions[0].Through != 9 {
		t.Fatalf("the finding is %+v", f)
	}
}

func TestADeepCheckIsNotIntactWithoutEveryDigest(t *testing.T) {
	report, err := Check(t.Context(), scripted(func(_ operator.Inquiry, t *operator.Testimony) {
		if t.Node == 2 {
			t.Digests = nil
		}
	}), CheckOptions{Deep: true})
	if err != nil || report.Verdict != Unknown {
		t.Fatalf("%+v, %v", report, err)
	}
}

func TestEventsAreMovedToTheAskersClock(t *testing.T) {
	x, err := Explain(t.Context(), scripted(func(_ operator.Inquiry, t *operator.Testimony) {
		switch lost := (event.Event{Kind: event.LinkLost, Peer: 2, Reason: event.Silent, Outcome: event.Resumed, At: t.Now - 9000, Until: t.Now - 4000}); t.Node {
		case 2:
			t.Now -= 7 * time.Hour.Milliseconds()
			t.Events = []event.Event{{Kind: event.Paused, At: t.Now - 9000, Until: t.Now - 4000}}
		default:
			t.Events = []event.Event{lost}
		}
	}), ExplainOptions{Since: time.Hour})
	if err != nil || len(x.Incidents) != 1 || x.Incidents[0].Cause != ProcessPaused || x.Incidents[0].Seconds != 5 {
		t.Fatalf("%+v, %v", x.Incidents, err)
	}
}
