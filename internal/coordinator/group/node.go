package group

import (
	"fmt"
	"hash/crc32"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/controller"
	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/raft"
)

// Count is how many coordinators a cluster has. It can never change, since it
// decides where each group is.
const Count = 6

const (
	replicas = 3
	// lookupTimeout bounds the wait for this node's topics to be up to date.
	lookupTimeout = 500 * time.Millisecond
)

var names = func() (names [Count]string) {
	for i := range names {
		names[i] = fmt.Sprint("@groups-", i)
	}
	return names
}()

func indexOf(group string) int { return int(crc32.ChecksumIEEE([]byte(group)) % Count) }

// CoordinatorOf returns the directory's name for a group's coordinator.
func CoordinatorOf(group string) string { return names[indexOf(group)] }

// IsCoordinator reports whether a name in the directory is a coordinator's.
func IsCoordinator(name string) bool { return slices.Contains(names[:], name) }

// A Node is one node's replicas of the coordinators. It passes each request to
// the right one, and answers NOT_COORDINATOR unless that leads.
type Node struct {
	engine       *engine.Engine
	topics       *controller.Controller
	options      Options
	coordinators [Count]*Coordinator
}

// NewNode returns a Node with no replicas.
func NewNode(e *engine.Engine, topics *controller.Controller, options Options) *Node {
	return &Node{engine: e, topics: topics, options: options.withDefaults()}
}

// Open makes a replica a coordinator's. It returns nil if the replica is another's.
func (n *Node) Open(replica *engine.Replica) *Coordinator {
	i := slices.Index(names[:], n.engine.Directory().Groups[replica.ID()].Name)
	if i < 0 {
		return nil
	}
	c := &Coordinator{node: n, index: i, replica: replica, state: state{groups: map[string]*group{}}}
	n.coordinators[i], replica.Changed = c, c.changed
	// A full cluster is drained by its consumers, which must be able to join and commit.
	replica.Attach(c, engine.MachineOptions{Inline: true, UsesReserve: true, SnapshotAfterBytes: n.engine.Limits().SnapshotAfterBytes / 4})
	return c
}

// Create makes sure that a group's coordinator exists.
func (n *Node) Create(group string, timeout time.Duration, done func(error)) {
	if _, exists := n.engine.Directory().Group(CoordinatorOf(group)); exists {
		done(nil)
		return
	}
	n.engine.CreateGroup(CoordinatorOf(group), engine.Plan{Voters: n.place(indexOf(group))}, false, timeout, done)
}

// place starts each coordinator at another node, which spreads the leaders. A
// node that is down gets a replica only if there are too few without it.
func (n *Node) place(index int) []raft.NodeID {
	nodes := n.engine.Directory().Nodes
	var up, down []raft.NodeID
	for i := range nodes {
		node := nodes[(index+i)%len(nodes)].Node
		if _, isUp := n.engine.Node(node); isUp {
			up = append(up, node)
		} else {
			down = append(down, node)
		}
	}
	return append(up, down...)[:min(replicas, len(nodes))]
}

// spread adds a replica to a coordinator that was made when there were fewer nodes.
func (c *Coordinator) spread() {
	e := c.node.engine
	record := e.Directory().Groups[c.replica.ID()]
	if record.Unsettled || len(record.Voters) >= replicas {
		return
	}
	// Two replicas would survive no failure, and be stopped by twice as many.
	if nodes := c.node.place(c.index); len(nodes) == replicas {
		nodes = slices.DeleteFunc(nodes, func(node raft.NodeID) bool { return slices.Contains(record.Voters, node) })
		for _, node := range nodes[:replicas-len(record.Voters)] {
			e.PlaceNode(record.ID, node, engine.Voter, e.Limits().WriteTimeout, func(error) {})
		}
	}
}

// directoryIndex says how new this node's topics are.
func (n *Node) directoryIndex() raft.Index { return n.engine.DirectoryAge() }

// refreshTopics brings this node's topics up to date for a request, if that can be done soon.
// Otherwise one that goes by name is refused, since the name may have passed to a new
// topic. One that goes by id is served, and does not wait for the directory to have a leader.
func (n *Node) refreshTopics(r *request, byName bool, done func()) {
	if !byName && n.engine.Leadership(engine.DirectoryGroup).Leader == 0 {
		done()
		return
	}
	n.engine.Replica(engine.DirectoryGroup).Barrier(lookupTimeout, func(err error) {
		if err != nil && byName {
			r.decide = func(*live) *kerr.Error { return kerr.CoordinatorNotAvailable }
		}
		done()
	})
}
