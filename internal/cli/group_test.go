package cli

import (
	"context"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/quorlog/quorlog/broker"
)

func (u user) client(options ...kgo.Opt) *kgo.Client {
	u.t.Helper()
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(u.cluster.Addrs()...))...)
	if err != nil {
		u.t.Fatal(err)
	}
	u.t.Cleanup(client.Close)
	return client
}

func TestGroupReadsOnFromWhereItLeftOff(t *testing.T) {
	u := newUser(t, 1, broker.Topic{Name: "t", Partitions: 2})
	u.run("group list --json").prints("[]\n")
	u.pipe("a\nb\nc\nd\n", "produce t -p 1").succeeds()
	u.run("consume t --group g --offset 1 --count 2").prints("b\nc\n")
	u.run("group list").prints("GROUP  PROTOCOL  STATE  MEMBERS  LAG\ng      classic   Empty  0        1\n")
	u.run("group describe g").prints(`group g is Empty, with 0 members and a lag of 1; node 1 coordinates it

TOPIC  PARTITION  COMMITTED  END  LAG  MEMBER
t      0          -          0    0    -
t      1          3          4    1    -
`)
	u.run("consume t --group g").prints("d\n")
	u.run("consume t --group g").prints("")

	u.run("group reset g --to start --dry-run").prints("TOPIC  PARTITION  FROM  TO\nt      0          -     0\nt      1          4     0\n")
	u.run("group reset g --to -2 --topic t -p 1 --json").prints(`[{"topic":"t","partition":1,"from":4,"to":2}]` + "\n")
	u.run("consume t --group g").prints("c\nd\n")
	u.run("group delete g --topic t").succeeds()
	u.run("group reset g --to end").fails("has no offsets")
	u.run("group delete g").prints("deleted group g\n")
	u.run("group delete g").fails(`"g" does not exist`)
	u.run("group describe g").fails(`"g" does not exist`)
}

func TestGroupReadsPastDeletedRecords(t *testing.T) {
	u := newUser(t, 1, broker.Topic{Name: "t", Partitions: 1})
	u.pipe("a\nb\nc\n", "produce t").succeeds()
	u.run("group reset g --topic t --to start").succeeds()
	u.run("topic trim t --before 2").succeeds()
	u.run("group list --json").prints(`[{"group":"g","protocol":"classic","state":"Empty","members":0,"lag":1}]` + "\n")
	u.run("consume t --group g").prints("c\n")
}

func TestGroupWithMembersIsDescribedAndLeftAlone(t *testing.T) {
	u := newUser(t, 1, broker.Topic{Name: "t", Partitions: 1}, broker.Topic{Name: "other", Partitions: 1})
	u.pipe("a\n", "produce t").succeeds()
	u.pipe("b\n", "produce other").succeeds()
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	member := u.client(kgo.ConsumerGroup("g"), kgo.ConsumeTopics("t"), kgo.ServerSideBalancer(), kgo.ClientID("app\x1b[2J"), kgo.DisableAutoCommit())
	if err := member.PollFetches(ctx).Err(); err != nil {
		t.Fatal(err)
	}
	var status groupStatus
	if err := json.Unmarshal([]byte(u.run("group describe g --json").succeeds().stdout), &status); err != nil {
		t.Fatal(err)
	}
	if len(status.Members) != 1 || *status.Lag != 1 || *status.Partitions[0].Member != status.Members[0].ID {
		t.Errorf("got %+v", status)
	}
	if text := u.run("group describe g").succeeds().stdout; !strings.Contains(text, `app\u001b[2J`) {
		t.Errorf("the client's id is not shown as text: %q", text)
	}
	u.run("group reset g --topic t --to end").fails("has members")
	u.run("group delete g").fails("has members")
	u.run("group delete g --topic t").fails("has members")
	u.run("consume other --group g").prints("b\n")
}

func TestConsumeAndResetFromATime(t *testing.T) {
	u := newUser(t, 1, broker.Topic{Name: "t", Partitions: 1})
	now := time.Now().Truncate(time.Second)
	producer := u.client()
	for i, value := range []string{"a", "b", "c"} {
		record := &kgo.Record{Topic: "t", Value: []byte(value), Timestamp: now.Add(time.Duration(i-3) * time.Hour)}
		if err := producer.ProduceSync(t.Context(), record).FirstErr(); err != nil {
			t.Fatal(err)
		}
	}
	u.run("consume t --offset 90m").prints("c\n")
	u.run("consume t --offset=" + now.Add(-2*time.Hour).UTC().Format(time.RFC3339)).prints("b\nc\n")
	u.run("consume t --offset 1969-12-31").prints("a\nb\nc\n")
	u.run("consume t --offset 1m").prints("")
	u.run("group reset g --topic t --to -150m").succeeds()
	u.run("consume t --group g").prints("b\nc\n")
}

func TestGroupFlagsAreChecked(t *testing.T) {
	u := newUser(t, 1, broker.Topic{Name: "t", Partitions: 1})
	u.run("group reset g").fails("--to is missing")
	u.run("group reset g --to soon").fails("--to", `"soon"`)
	u.run("group reset g --to end -p 0").fails("needs --topic")
	u.run("group reset g --to 5 --topic t").fails("past the end")
	u.run("group reset g --to end --topic none").fails(`"none" does not exist`)
	u.run("consume t --group g -p 0").fails("--partition")
	u.run("group show").fails("unknown command")
}

func TestConsumeEndsThoughCompactionHasTakenTheLastRecord(t *testing.T) {
	u := newUser(t, 1, broker.Topic{Name: "t", Partitions: 1, Configs: map[string]string{
		"cleanup.policy": "compact", "delete.retention.ms": "0", "max.compaction.lag.ms": "1",
	}})
	producer := u.client()
	for _, record := range []*kgo.Record{{Topic: "t", Key: []byte("kept"), Value: []byte("a")}, {Topic: "t", Key: []byte("deleted")}} {
		if err := producer.ProduceSync(t.Context(), record).FirstErr(); err != nil {
			t.Fatal(err)
		}
	}
	for deadline := time.Now().Add(20 * time.Second); u.run("consume t --timeout 5s").succeeds().stdout != "a\n"; {
		if time.Now().After(deadline) {
			t.Fatal("the tombstone is still there")
		}
	}
	u.run("consume t --group g --timeout 5s").prints("a\n")
}
