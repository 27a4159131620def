package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/quorlog/quorlog/broker"
	"github.com/quorlog/quorlog/internal/diagnose"
)

func TestADeepCheckFindsNothingLostWhileRecordsComeAndGo(t *testing.T) {
	u := newUser(t, 3, broker.Topic{Name: "doomed", Partitions: 2},
		broker.Topic{Name: "expiring", Partitions: 2, Configs: map[string]string{"retention.bytes": "2000"}},
		broker.Topic{Name: "compacted", Partitions: 2, Configs: map[string]string{"cleanup.policy": "compact", "max.compaction.lag.ms": "1"}})
	client, err := kgo.NewClient(kgo.SeedBrokers(u.cluster.Addrs()...), kgo.ProducerLinger(0))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	u.pipe("a\nb\n", "produce doomed").succeeds()
	ctx, stop := context.WithCancel(t.Context())
	var writing sync.WaitGroup
	defer writing.Wait()
	defer stop()
	writing.Go(func() {
		for i := 0; ctx.Err() == nil && i < 5000; i++ {
			key := fmt.Append(nil, i%50)
			client.ProduceSync(ctx, &kgo.Record{Topic: "expiring", Key: key, Value: key}, &kgo.Record{Topic: "compacted", Key: key, Value: key})
		}
	})
	u.run("topic delete doomed").succeeds()
	// A starved process may leave a replica behind for a moment, but nothing is ever lost.
	for intact, tries := 0, 0; intact < 30; tries++ {
		var report diagnose.Report
		o := u.run("check --deep --json")
		if err := json.Unmarshal([]byte(o.stdout), &report); err != nil || report.Verdict == diagnose.Lost || tries == 60 || (o.status == 0) != (report.Verdict == diagnose.Intact) {
			t.Fatalf("status %d: %s%s", o.status, o.stdout, o.stderr)
		}
		if report.Verdict == diagnose.Intact && report.ComparedBytes > 0 {
			intact++
		}
	}
}

func TestAnAcceptedLossIsStillNamed(t *testing.T) {
	report := diagnose.Report{Verdict: diagnose.Intact, Acknowledged: []diagnose.Affected{{Name: "t/0", From: new(int64(2)), Through: new(int64(4))}}}
	if lines := describeReport(report); lines[len(lines)-1] != "  t/0: offsets 2 to 4" {
		t.Errorf("printed %q", lines)
	}
}

func TestCheckAndExplainOnAQuietNode(t *testing.T) {
	u := newUser(t, 1, broker.Topic{Name: "t", Partitions: 1})
	if o := u.run("check").succeeds(); !strings.HasPrefix(o.stdout, "intact: ") || !strings.Contains(o.stdout, "2 Raft groups on 1 of 1 node") {
		t.Errorf("printed %q", o.stdout)
	}
	if o := u.run("explain --topic t --events").succeeds(); !strings.Contains(o.stdout, "Node 1 started: fresh.") {
		t.Errorf("printed %q", o.stdout)
	}
	var story struct {
		Events []struct{ At, Until time.Time }
	}
	if err := json.Unmarshal([]byte(u.run("explain --events --json").succeeds().stdout), &story); err != nil || time.Since(story.Events[0].At).Abs() > time.Hour {
		t.Errorf("the events' times are not written as the incidents' are: %+v, %v", story, err)
	}
	u.run("check --acknowledge").succeeds().notes("no loss to acknowledge")
	u.run("explain --topic absent").fails(`topic "absent" does not exist`)
	u.run("explain --since 0").fails("--since must be above zero")
}
