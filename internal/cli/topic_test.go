package cli

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
)

func TestTopicFromCreationToDeletion(t *testing.T) {
	u := newUser(t, 3)
	u.run("topic list --json").prints("[]\n")
	if o := u.run("topic create orders --partitions 2").prints("created topic orders with 2 partitions and 3 replicas\n"); o.stderr != "" {
		t.Errorf("got %q", o.stderr)
	}
	u.run("topic create orders").fails("TOPIC_ALREADY_EXISTS")
	u.run("topic create orders --if-not-exists").prints("topic orders with 2 partitions and 3 replicas exists\n")
	u.run("topic create audit --replicas 2 --json").prints(`{"topic":"audit","partitions":1,"replicas":2}` + "\n").
		notes("two replicas survive no failure")
	u.run("topic create big --replicas 4").fails("INVALID_REPLICATION_FACTOR")
	u.run("topic create a/b").fails("INVALID_TOPIC_EXCEPTION")
	u.run("produce a/b").fails(`"a/b" is not a topic name`)
	u.run("consume", "").fails(`"" is not a topic name`)
	u.run("topic list").prints("" +
		"TOPIC   PARTITIONS  REPLICAS\n" +
		"audit   1           2\n" +
		"orders  2           3\n")

	u.pipe("a\nb\n", "produce orders --partition 1").succeeds()
	var described struct{ Partitions []partitionStatus }
	if err := json.Unmarshal([]byte(u.run("topic describe orders --json").succeeds().stdout), &described); err != nil || len(described.Partitions) != 2 {
		t.Fatalf("got %+v, %v", described, err)
	}
	for i, p := range described.Partitions {
		if orDash(p.EndOffset) != int64(2*i) || len(p.Replicas) != 3 || p.Leader == nil || !slices.Contains(p.InSync, *p.Leader) {
			t.Errorf("partition %d: got %+v, ending at %v", i, p, orDash(p.EndOffset))
		}
	}
	if rows := strings.Split(u.run("topic describe orders").succeeds().stdout, "\n"); len(rows) != 8 || !strings.HasSuffix(rows[2], " 2") {
		t.Errorf("got %q", rows)
	}

	u.run("topic delete orders").prints("deleted topic orders\n")
	u.run("topic delete orders").fails(`topic "orders" does not exist`)
	u.run("topic describe orders").fails(`topic "orders" does not exist`)
}
