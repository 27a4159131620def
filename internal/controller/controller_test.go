package controller

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/raft"
)

type cluster struct {
	*Controller
	t         *testing.T
	directory engine.Directory
}

func newCluster(t *testing.T, nodes int, down ...raft.NodeID) *cluster {
	t.Helper()
	c := &cluster{
		Controller: New(func(node raft.NodeID) bool { return !slices.Contains(down, node) }),
		t:          t,
		directory:  engine.Directory{Groups: map[raft.GroupID]engine.GroupRecord{}, NextGroup: 1},
	}
	for node := range raft.NodeID(nodes) {
		c.directory.Nodes = append(c.directory.Nodes, engine.NodeRecord{Member: raft.Member{Node: node + 1, Disk: 1}})
	}
	return c
}

func (c *cluster) ask(request Request) Reply {
	encoded, err := json.Marshal(request)
	change, answer := c.Decide(&c.directory, encoded)
	for _, g := range change.PutGroups {
		c.directory.Groups[g.ID], c.directory.NextGroup = g, g.ID+1
	}
	if err == nil && change.Extension != nil {
		err = c.Apply(change.Extension)
	}
	reply, ok := answer.(Reply)
	if err != nil || !ok {
		c.t.Fatal(err, answer)
	}
	return reply
}

func topic(name string, partitions int32, replicas int16) NewTopic {
	return NewTopic{Name: name, ID: uuid.New(), Partitions: partitions, Replicas: replicas}
}

func (c *cluster) create(topic NewTopic) Created {
	return c.ask(Request{Create: []NewTopic{topic}}).Created[0]
}

// spread returns how far apart the nodes are in the groups where they have a rank.
func (c *cluster) spread(ranks ...int) int {
	counts := map[raft.NodeID]int{}
	for _, n := range c.directory.Nodes {
		counts[n.Node] = 0
	}
	for _, g := range c.directory.Groups {
		for _, rank := range ranks {
			counts[g.Voters[rank]]++
		}
	}
	all := slices.Collect(maps.Values(counts))
	return slices.Max(all) - slices.Min(all)
}

func TestDefaultReplicationIsThreeOrEveryNode(t *testing.T) {
	for nodes, want := range map[int]int16{1: 1, 2: 2, 3: 3, 7: 3} {
		if got := newCluster(t, nodes).create(topic("t", -1, -1)); !reflect.DeepEqual(got, Created{Partitions: 1, Replicas: want}) {
			t.Errorf("%d nodes: got %+v", nodes, got)
		}
	}
}

func TestLeadersAndReplicasAreEven(t *testing.T) {
	for nodes := 3; nodes <= 8; nodes++ {
		wide, narrow := newCluster(t, nodes), newCluster(t, nodes)
		wide.create(topic("t", int32(7*nodes), 3))
		for i := range 7 * nodes {
			narrow.create(topic(fmt.Sprint(i), 1, 3))
		}
		for _, c := range []*cluster{wide, narrow} {
			if leaders, replicas := c.spread(0), c.spread(0, 1, 2); leaders > 0 || replicas > 2 {
				t.Errorf("%d nodes differ by %d leaders and %d replicas", nodes, leaders, replicas)
			}
		}
	}
}

func TestNodeThatIsDownGetsReplicasOnlyIfItMust(t *testing.T) {
	for nodes, want := range map[int]int{4: 0, 3: 6} {
		c, held := newCluster(t, nodes, 2), 0
		c.create(topic("t", 6, 3))
		for _, g := range c.directory.Groups {
			if g.Contains(2) {
				held++
			}
			if g.Voters[0] == 2 || len(slices.Compact(slices.Sorted(slices.Values(g.Voters)))) != 3 {
				t.Errorf("%d nodes: voters %v", nodes, g.Voters)
			}
		}
		if held != want {
			t.Errorf("%d nodes: the one that is down has %d replicas, want %d", nodes, held, want)
		}
	}
}

func TestBadTopicGetsKafkasCode(t *testing.T) {
	c := newCluster(t, 3)
	c.create(topic("a.b", 1, 1))
	with := func(assignment [][]int32, configs map[string]string) NewTopic {
		return NewTopic{Name: "t", ID: uuid.New(), Partitions: -1, Replicas: -1, Assignment: assignment, Configs: configs}
	}
	for _, bad := range []struct {
		topic NewTopic
		want  *kerr.Error
	}{
		{topic("a.b", 1, 1), kerr.TopicAlreadyExists},
		{topic("a_b", 1, 1), kerr.InvalidTopicException},
		{topic("", 1, 1), kerr.InvalidTopicException},
		{topic("..", 1, 1), kerr.InvalidTopicException},
		{topic("a\n", 1, 1), kerr.InvalidTopicException},
		{topic(strings.Repeat("x", 250), 1, 1), kerr.InvalidTopicException},
		{topic("t", 0, 1), kerr.InvalidPartitions},
		{topic("t", 1<<31-1, 1), kerr.PolicyViolation},
		{topic("t", 1, 0), kerr.InvalidReplicationFactor},
		{topic("t", 1, 4), kerr.InvalidReplicationFactor},
		{with([][]int32{{1, 1}}, nil), kerr.InvalidReplicaAssignment},
		{with([][]int32{{9}}, nil), kerr.InvalidReplicaAssignment},
		{with([][]int32{{1}, {1, 2}}, nil), kerr.InvalidReplicaAssignment},
		{with(nil, map[string]string{"retention.days": "1"}), kerr.InvalidConfig},
		{with(nil, map[string]string{"max.message.bytes": "big"}), kerr.InvalidConfig},
	} {
		if got := c.create(bad.topic).Err; got == nil || got.Code != bad.want.Code {
			t.Errorf("%+v gave %v, want %s", bad.topic, got, bad.want.Message)
		}
	}
	if len(c.Topics()) != 1 || len(c.directory.Groups) != 1 {
		t.Fatalf("refusals left %d topics and %d groups", len(c.Topics()), len(c.directory.Groups))
	}
}

func TestRepeatedRequestsChangeNothing(t *testing.T) {
	c, first := newCluster(t, 3), topic("t", 2, 3)
	if once, twice := c.create(first), c.create(first); !reflect.DeepEqual(once, twice) || len(c.directory.Groups) != 2 {
		t.Fatalf("got %+v, then %+v, and %d groups", once, twice, len(c.directory.Groups))
	}
	remove := Request{Delete: []uuid.UUID{first.ID, first.ID}}
	c.ask(remove)
	c.create(topic("t", 1, 1))
	if c.ask(remove); c.Topic("t", uuid.Nil) == nil {
		t.Fatal("a late deletion took the topic's namesake")
	}
}

func (c *cluster) restore(snapshot json.RawMessage) error {
	adopt, err := c.Restore(snapshot)
	if err != nil {
		return err
	}
	return adopt()
}

func TestSnapshotKeepsTopicsAndNeverRepeatsAProducerID(t *testing.T) {
	c, restored := newCluster(t, 3), newCluster(t, 3)
	c.create(NewTopic{Name: "t", ID: uuid.New(), Partitions: 2, Replicas: -1, Configs: map[string]string{"max.message.bytes": "99"}})
	before := c.ask(Request{ProducerIDs: true}).FirstProducerID
	restored.create(topic("replaced", 1, 1))
	if err := restored.restore(c.Snapshot()()); err != nil || !reflect.DeepEqual(restored.Topics(), c.Topics()) {
		t.Fatalf("restored %+v: %v", restored.Topics(), err)
	}
	if after := restored.ask(Request{ProducerIDs: true}).FirstProducerID; after != before+ProducerIDBlock {
		t.Fatalf("blocks start at %d and %d", before, after)
	}
}

func TestReplicasAreLimitedToWhatTheNodesHaveMemoryFor(t *testing.T) {
	c := newCluster(t, 3)
	c.ReplicasPerNode = 10
	creation := c.newCreation(&c.directory)
	for i, step := range []struct {
		topic   NewTopic
		refused bool
	}{
		{NewTopic{Partitions: 11, Replicas: 3}, true},
		{NewTopic{Partitions: 9, Replicas: 3}, false},
		{NewTopic{Partitions: -1, Replicas: -1, Assignment: [][]int32{{1, 2}, {2, 3}}}, true},
		{NewTopic{Partitions: 3, Replicas: 1}, false},
		{NewTopic{Partitions: 1, Replicas: 1}, true},
	} {
		step.topic.Name = fmt.Sprint("t", i)
		if err := creation.add(step.topic).Err; (err != nil) != step.refused || err != nil && err.Code != kerr.PolicyViolation.Code {
			t.Errorf("%+v gives %v", step.topic, err)
		}
	}
}

// A transaction's marker is sent until its partition has it or is gone, so one that lingered would hold the transaction for ever.
func TestGroupThatARecoveryHasReplacedIsNoPartition(t *testing.T) {
	c := newCluster(t, 1)
	c.create(topic("events", 2, 1))
	refounded := *c.Topic("events", uuid.Nil)
	lost := refounded.Groups[0]
	refounded.Groups = []raft.GroupID{9, refounded.Groups[1]}
	if err := c.Apply(change{PutTopics: []*Topic{&refounded}}.encode()); err != nil {
		t.Fatal(err)
	}
	for group, want := range map[raft.GroupID]int32{lost: -1, 9: 0, refounded.Groups[1]: 1} {
		if found, index := c.PartitionOf(group); index != want || (found == nil) != (want < 0) {
			t.Errorf("group %d is partition %d of %v, want %d", group, index, found, want)
		}
	}
}
