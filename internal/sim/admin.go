package sim

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/quorlog/quorlog/internal/controller"
	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/raft"
)

const adminTimeout = 5 * time.Second

func askController(e *engine.Engine, request controller.Request, done func(controller.Reply, error)) {
	e.Ask(request, adminTimeout, func(encoded json.RawMessage, err error) {
		var reply controller.Reply
		if err == nil {
			err = json.Unmarshal(encoded, &reply)
		}
		done(reply, err)
	})
}

// StartAll starts every node that is down, and waits until all are ready.
func (w *World) StartAll() {
	w.Await("every node to be ready", time.Minute, func() bool {
		ready := true
		for _, n := range w.nodes {
			n.Start()
			ready = ready && n.Up() && n.Engine().Ready()
		}
		return ready
	})
}

// Leader returns the node that serves a group in the highest term, or nil.
func (w *World) Leader(group raft.GroupID) (leader *Node) {
	var highest raft.Term
	for _, n := range w.nodes {
		if r := n.Replica(group); r != nil && r.Leading() > highest {
			leader, highest = n, r.Leading()
		}
	}
	return leader
}

// AwaitLeader waits for one of the given nodes, or else any, to serve a group.
func (w *World) AwaitLeader(group raft.GroupID, among ...raft.NodeID) *Node {
	w.Await(fmt.Sprintf("a leader of group %d", group), 10*time.Second, func() bool {
		leader := w.Leader(group)
		return leader != nil && (len(among) == 0 || slices.Contains(among, leader.ID))
	})
	return w.Leader(group)
}

// NewTopic describes a topic with an id of the world's choosing.
func (w *World) NewTopic(name string, partitions, replicas int) controller.NewTopic {
	topic := controller.NewTopic{Name: name, Partitions: int32(partitions), Replicas: int16(replicas)}
	binary.BigEndian.PutUint64(topic.ID[:], w.rand.Uint64()|1)
	return topic
}

// CreateTopic asks the controller for a topic through this node. If the node
// stays up, done is given the partitions or the reason why there are none.
func (n *Node) CreateTopic(topic controller.NewTopic, done func([]raft.GroupID, error)) {
	n.Do(func(e *engine.Engine) {
		metadata := n.Controller()
		askController(e, controller.Request{Create: []controller.NewTopic{topic}}, func(reply controller.Reply, err error) {
			switch created := metadata.Topic("", topic.ID); {
			case err != nil:
				done(nil, err)
			case reply.Created[0].Err != nil:
				done(nil, reply.Created[0].Err)
			case created == nil:
				n.world.violate("a node sees its own changes", "node %d lacks topic %q", n.ID, topic.Name)
			default:
				done(created.Groups, nil)
			}
		})
	})
}

// CreatePartition creates a topic of one partition on the given nodes, and
// waits for the first of them to lead it.
func (w *World) CreatePartition(name string, nodes ...raft.NodeID) raft.GroupID {
	topic := w.NewTopic(name, -1, -1)
	topic.Assignment = make([][]int32, 1)
	for _, node := range nodes {
		topic.Assignment[0] = append(topic.Assignment[0], int32(node))
	}
	var groups []raft.GroupID
	w.Node(nodes[0]).CreateTopic(topic, func(created []raft.GroupID, _ error) { groups = created })
	w.Await("the topic", adminTimeout, func() bool { return groups != nil })
	w.AwaitLeader(groups[0], nodes[0])
	return groups[0]
}

// AwaitAgreement waits until the group's membership matches its plan, and
// every member has applied the whole of the leader's log.
func (w *World) AwaitAgreement(group raft.GroupID, limit time.Duration) {
	w.Await(fmt.Sprintf("the replicas of group %d to agree", group), limit, func() bool { return w.agrees(group) })
}

func (w *World) agrees(group raft.GroupID) bool {
	leader := w.Leader(group)
	if leader == nil {
		return false
	}
	directory, protocol := leader.Engine().Directory(), leader.Replica(group).Raft()
	record, config := directory.Groups[group], protocol.Config()
	if group == engine.DirectoryGroup {
		record.Plan = directory.EveryNode()
	}
	for _, n := range w.nodes {
		r := n.Replica(group)
		if !n.Up() || (r != nil) != record.Contains(n.ID) || config.IsVoter(n.Engine().Self()) != slices.Contains(record.Voters, n.ID) {
			return false
		}
		if r != nil && (r.Raft().Log().End() != protocol.Log().End() || r.Applied() != protocol.Log().Last) {
			return false
		}
	}
	return !record.Unsettled && protocol.ConfigSettled() && len(config.Members()) == len(record.Voters)+len(record.Learners)
}
