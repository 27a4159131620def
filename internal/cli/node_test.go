package cli

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"github.com/quorlog/quorlog/broker"
	"github.com/quorlog/quorlog/internal/operator"
)

func (u user) nodes() (nodes operator.Nodes) {
	u.t.Helper()
	if err := json.Unmarshal([]byte(u.run("node list --json").succeeds().stdout), &nodes); err != nil {
		u.t.Fatal(err)
	}
	return nodes
}

func TestANodeIsDrainedResumedAndRemoved(t *testing.T) {
	u := newUser(t, 4, broker.Topic{Name: "t", Partitions: 4})
	u.pipe("a\nb\n", "produce t").succeeds()
	if n := u.nodes().Nodes[3]; n.Replicas != 3 || n.State != operator.Up || n.Address != u.cluster.Addrs()[3] {
		t.Fatalf("node 4 is %+v", n)
	}
	u.run("node drain 4").prints("node 4 is drained\n")
	if n := u.nodes().Nodes[3]; n.Replicas != 0 || n.Leaders != 0 || !strings.Contains(u.run("node list").stdout, "up,draining") {
		t.Fatalf("node 4 is %+v", n)
	}
	u.run("node resume 4 --json").prints(`{"node":4,"state":"resumed"}` + "\n")
	if err := u.cluster.Stop(1); err != nil {
		t.Fatal(err)
	}
	u.run("node remove 1").prints("node 1 is removed\n")
	if nodes := u.nodes().Nodes; len(nodes) != 3 || nodes[2].Replicas != 4 {
		t.Fatalf("the nodes are %+v", nodes)
	}
	u.run("consume t").prints("a\nb\n")
}

func TestWhatCannotBeDoneToANodeIsExplained(t *testing.T) {
	u := newUser(t, 1, broker.Topic{Name: "t"})
	u.run("node drain 9").fails("node 9 is not in the cluster: see")
	u.run("node resume first").fails(`"first" is not a node's id`)
	u.run("topic unpin other").fails("does not exist")
	u.run("topic unpin t").prints("unpinned topic t\n")
	if o := u.run("node remove 1"); o.status == 0 || !strings.Contains(o.stderr, "1 replica cannot move") || !strings.Contains(o.stderr, "node resume 1") {
		t.Errorf("status %d: %s", o.status, o.stderr)
	}
}

func TestRecoverSaysWhatMayBeLostAndChangesNothingUnasked(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	u := user{t: t}.another(broker.ClusterConfig{Nodes: 3, Dir: dir, Topics: []broker.Topic{{Name: "t"}}})
	if err := u.cluster.Stop(3); err != nil { // so that every write needs node 1
		t.Fatal(err)
	}
	u.pipe("a\nb\nc\n", "produce t").succeeds()
	recoverNode := func(flags string) outcome {
		return invoke(t.Context(), t, nil, append(strings.Fields("node recover "+flags), "--data", filepath.Join(dir, "node-1"))...)
	}
	recoverNode("--id 1 --survivors 1").fails("in use by another process")
	if err := u.cluster.Close(); err != nil {
		t.Fatal(err)
	}
	recoverNode("--survivors 1").fails("--id")
	recoverNode("--id 1 --survivors 2,3 --accept-loss").fails("must be among the survivors")
	recoverNode("--id 1 --accept-loss").fails("--survivors")
	recoverNode("--id 1 --survivors 1").prints(`WITHOUT A MAJORITY  SURVIVORS  MAY BE LOST
metadata            1          the latest changes to topics, configs and nodes
t/0                 1          offsets from 3 on
`).notes("nothing has been changed")
	recoverNode("--id 1 --survivors 1 --json").prints(`{"losses":[{"name":"metadata","survivors":[1]},` +
		`{"name":"t/0","topic":"t","partition":0,"survivors":[1],"end_offset":3,"committed_end_offset":3}],"node":1,"recovered":false}` + "\n")
	recoverNode("--id 1 --survivors 1,2").prints("").notes("no recovery is needed")
}

func TestRecoverSaysWhatEachKindOfCoordinatorMayLose(t *testing.T) {
	for name, want := range map[string]string{"@groups-1": "its groups' latest commits", "@transactions-1": "its latest transactions"} {
		if got := lossRow(broker.Loss{Coordinator: name, Survivors: []int{1}}, false); got[0] != name || got[2] != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
