package golden

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/broker"
	"github.com/quorlog/quorlog/internal/event"
	"github.com/quorlog/quorlog/internal/operator"
)

// writeSurvivor leaves the last of three nodes, with what only a cluster stores: a repair's
// patch, joint memberships, moves, nodes' states, a recovery and its losses.
func writeSurvivor(t *testing.T, dir string) {
	home := t.TempDir()
	cluster := must(broker.Start(broker.ClusterConfig{Nodes: 3, Dir: home, Racks: []string{"a", "b", "c"}}))(t)
	defer cluster.Close()
	c := newClient(t, kgo.SeedBrokers(cluster.Addrs()...))
	must(c.admin.AlterBrokerConfigs(c.ctx, set("log.retention.ms", "-1")))(t)
	for topic, replicas := range map[string][]int32{"patched": {2, 1, 3}, "moved": {2}, "lost": {3}} {
		c.succeed(ask[*kmsg.CreateTopicsResponse](c, &kmsg.CreateTopicsRequest{TimeoutMillis: 30_000, Topics: []kmsg.CreateTopicsRequestTopic{{
			Topic: topic, NumPartitions: -1, ReplicationFactor: -1, ReplicaAssignment: []kmsg.CreateTopicsRequestTopicReplicaAssignment{{Replicas: replicas}},
		}}}).Topics[0].ErrorCode)
		check(t, c.ProduceSync(c.ctx, &kgo.Record{Topic: topic, Value: []byte(topic)}).FirstErr())
	}
	c.send(anonymous, -1, "patched", strings.Repeat("p", 70_000))
	await(t, "node 1 to have it all", func() bool {
		testimony := c.testify()
		return slices.ContainsFunc(testimony.Replicas, func(r operator.Replica) bool { return r.End == 2 && r.Bytes > 70_000 }) &&
			slices.ContainsFunc(testimony.Marks, func(m operator.Mark) bool { return m.Name == "lost/0" })
	})

	check(t, cluster.Stop(1))
	segment := must(filepath.Glob(filepath.Join(home, "node-1", "*.segment")))(t)[0]
	content := must(os.ReadFile(segment))(t)
	content[50_000] ^= 1
	check(t, os.WriteFile(segment, content, 0o600))
	check(t, cluster.Restart(1))
	c = newClient(t, kgo.SeedBrokers(cluster.Addrs()...))
	await(t, "the repair", func() bool {
		return slices.ContainsFunc(c.testify().Events, func(e event.Event) bool { return e.Kind == event.Repaired })
	})

	must(operator.AlterNode.Ask(c.ctx, c.Broker(1), operator.NodeChange{Node: 2, Action: operator.Drain}))(t)
	must(c.admin.AlterPartitionAssignments(c.ctx, kadm.AlterPartitionAssignmentsReq{"moved": {0: {1}}}))(t)
	await(t, "the move", func() bool { return slices.Equal(c.topic("moved").Partitions[0].Replicas, []int32{1}) })
	check(t, cluster.Close())

	check(t, os.Rename(filepath.Join(home, "node-1"), dir))
	must(broker.Recover(t.Context(), broker.Recovery{ID: 1, Dir: dir, Survivors: []int{1}}))(t)
	b, c := openBroker(t, broker.Config{Dir: dir, Rack: "a"})
	await(t, "the others to be fenced", func() bool { return strings.Count(c.nodes(), operator.Fenced) == 2 })
	check(t, b.Close())
}

func (c *client) nodes() string {
	var all []string
	for _, n := range must(operator.DescribeNodes.Ask(c.ctx, c.Broker(1), operator.None{}))(c.t).Nodes {
		all = append(all, fmt.Sprintf("%d %s %s draining=%t listeners=%d", n.ID, n.Rack, n.State, n.Draining, len(n.Listeners)))
	}
	return strings.Join(all, ", ")
}

// The node has no peer port, so it dials none of the addresses that it has stored.
func TestSurvivorOpens(t *testing.T) {
	eachVersion(t, "survivor", func(t *testing.T, dir string) {
		wantSound(t, dir)
		_, c := openBroker(t, broker.Config{Dir: dir, Rack: "a"})
		want(t, "nodes", c.nodes(), "1 a up draining=false listeners=1, 2 b fenced draining=true listeners=1, 3 c fenced draining=false listeners=1")
		testimony := c.testify()
		var lost []string
		for _, l := range testimony.Losses {
			if l.Certain() {
				lost = append(lost, fmt.Sprintf("%s from %d to %d, in era %d", l.Name, l.From, l.End, l.Era))
			}
		}
		want(t, "the era and its losses", fmt.Sprint(testimony.Era, lost), "1 [lost/0 from 0 to 1, in era 1]")
		c.send(anonymous, -1, "patched", "more")
		records := c.read("patched", "moved")
		want(t, "patched", spell(records["patched"]), "0 =patched, 1 =p*70000, 2 =more")
		want(t, "moved", spell(records["moved"]), "0 =moved")
	})
}
