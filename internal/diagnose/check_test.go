package diagnose

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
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
		Groups: []operator.Group{{Name: event.Metadata, Hosts: nodes, Voters: 3}, {ID: 1, Name: "t/0", Hosts: nodes, Voters: 3}},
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

func TestAReplicaThatDoesNotYetCountIsNotIntact(t *testing.T) {
	synctest.Test(t, replicasThatDoNotCount)
}

func replicasThatDoNotCount(t *testing.T) {
	for name, amend := range map[string]func(node raft.NodeID, r *operator.Replica){
		"a learner that is being rebuilt": func(_ raft.NodeID, r *operator.Replica) { r.Voters = r.Voters[:2] },
		"a voter that a new leader has yet to hear": func(node raft.NodeID, r *operator.Replica) {
			if node != 3 {
				r.Leads, r.Last = 2*r.Leads, raft.Position{Term: 2, Index: 11}
			}
		},
	} {
		report, err := Check(t.Context(), scripted(func(_ operator.Inquiry, t *operator.Testimony) { amend(t.Node, &t.Replicas[1]) }), CheckOptions{})
		if err != nil || report.Verdict != Degraded || !slices.Equal(report.Findings[0].Nodes, []int32{3}) {
			t.Errorf("%s: %+v, %v", name, report, err)
		}
	}
}

func TestADeepCheckReadsWhatOnlySomeReplicasHaveTrimmed(t *testing.T) { synctest.Test(t, unevenTrims) }

func unevenTrims(t *testing.T) {
	for trimmed := range raft.NodeID(3) {
		for name, isDamaged := range map[string]func(operator.Span) bool{
			"snapshot": func(s operator.Span) bool { return s.Snapshot },
			"log":      func(s operator.Span) bool { return s.From == 6 },
		} {
			damaged := (trimmed+1)%3 + 1
			report, err := Check(t.Context(), scripted(func(asked operator.Inquiry, t *operator.Testimony) {
				for i, span := range asked.Spans {
					if t.Node == trimmed+1 {
						t.Digests[i] = operator.Digest{Problem: operator.Trimmed, Through: 10}
					} else if t.Node == damaged && span.Group == 1 && isDamaged(span) {
						t.Digests[i].Problem = operator.Damaged
					}
				}
			}), CheckOptions{Deep: true})
			if err != nil || report.Verdict != Degraded || !slices.Equal(report.Findings[0].Nodes, []int32{int32(damaged)}) {
				t.Errorf("node %d has a damaged %s: %+v, %v", damaged, name, report, err)
			}
		}
	}
}

// The clock stands still, since each node reads it at its own moment.
func TestEventsAreMovedToTheAskersClock(t *testing.T) { synctest.Test(t, eventsOnTheAskersClock) }

func eventsOnTheAskersClock(t *testing.T) {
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
