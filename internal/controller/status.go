package controller

import (
	"cmp"
	"slices"
	"time"

	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/raft"
)

// A Status describes the nodes, the controller's own group and the moves under way.
type Status struct {
	// Version is the cluster's.
	Version int          `json:"version"`
	Nodes   []NodeStatus `json:"nodes"`
	Quorum  Quorum       `json:"quorum"`
	Moves   []Move       `json:"moves,omitempty"`
}

// A NodeStatus describes a node.
type NodeStatus struct {
	engine.NodeRecord
	Up bool `json:"up"`
	// Silence and Room are those of engine.Contact.
	Silence time.Duration `json:"silence"`
	Room    int64         `json:"room"`
	// Replicas counts all that it holds, those that are Joining or Leaving too.
	// A drain is over when there are none.
	Replicas int `json:"replicas"`
	Joining  int `json:"joining"`
	Leaving  int `json:"leaving"`
	Leaders  int `json:"leaders"`
	// Stranded counts the replicas that should leave and cannot, for want of another node, of room or of a leader.
	Stranded int `json:"stranded"`
}

// A Quorum describes the directory's group.
type Quorum struct {
	Leader  raft.NodeID    `json:"leader"`
	Term    raft.Term      `json:"term"`
	Commit  raft.Index     `json:"commit"`
	Members []QuorumMember `json:"members"`
}

// A QuorumMember is what the directory's leader knows of a voter or a learner.
type QuorumMember struct {
	raft.Member
	Voter  bool       `json:"voter"`
	InSync bool       `json:"in_sync"`
	Match  raft.Index `json:"match"`
	// HeardAgo is the time since it last answered.
	HeardAgo time.Duration `json:"heard_ago"`
}

// A Move describes a group whose voters are changing.
type Move struct {
	// Topic is empty if the group is no partition.
	Group     string `json:"group"`
	Topic     string `json:"topic,omitempty"`
	Partition int32  `json:"partition"`
	// Replicas are the voters that it will have, which include Adding, and then Removing.
	Replicas []raft.NodeID `json:"replicas"`
	Adding   []raft.NodeID `json:"adding,omitempty"`
	Removing []raft.NodeID `json:"removing,omitempty"`
	Pinned   bool          `json:"pinned,omitempty"`
	// Bytes is the group's size, and Percent how much of it is copied. Both are zero until its leader has reported.
	Bytes   int64 `json:"bytes"`
	Percent int   `json:"percent"`
}

// Status is whole only on the controller's leader. Elsewhere it lacks the
// quorum's members, the nodes' Silence and Room, and the moves' progress.
func (c *Controller) Status() Status {
	e, d := c.engine, c.engine.Directory()
	status := Status{Version: d.Version, Nodes: make([]NodeStatus, len(d.Nodes)), Quorum: c.quorum(), Moves: c.moves()}
	byID, staying := map[raft.NodeID]*NodeStatus{}, 0
	for i, record := range d.Nodes {
		_, up := e.Node(record.Node)
		contact := e.Contact(record.Node)
		status.Nodes[i] = NodeStatus{NodeRecord: record, Up: up, Silence: contact.Silence, Room: contact.Room}
		if record.Lost || record.Draining {
			status.Nodes[i].Stranded = c.steward.cramped[record.Node]
		}
		if byID[record.Node] = &status.Nodes[i]; !record.Lost && !record.Draining {
			staying++
		}
	}
	for id, g := range d.Groups {
		leader := byID[e.Leadership(id).Leader]
		if leader != nil {
			leader.Leaders++
		}
		for _, node := range g.Voters {
			n := byID[node]
			if n.Replicas++; (n.Lost || n.Draining) && (leader == nil || len(g.Voters) > staying) {
				n.Stranded++
			}
		}
		for _, node := range g.Joining() {
			byID[node].Joining++
		}
		for _, node := range g.Leaving {
			byID[node].Replicas++
			byID[node].Leaving++
		}
	}
	slices.SortFunc(status.Nodes, func(a, b NodeStatus) int { return cmp.Compare(a.Node, b.Node) })
	return status
}

func (c *Controller) quorum() Quorum {
	directory := c.engine.Replica(engine.DirectoryGroup)
	if directory == nil {
		return Quorum{}
	}
	protocol := directory.Raft()
	quorum := Quorum{Leader: protocol.Leader().Node, Term: protocol.Term(), Commit: protocol.Commit()}
	for _, m := range protocol.AppendMembers(nil) {
		quorum.Members = append(quorum.Members, QuorumMember{
			Member: m.Member, Voter: protocol.Config().IsVoter(m.Member), InSync: m.InSync, Match: m.Match, HeardAgo: c.engine.Now() - m.Heard,
		})
	}
	slices.SortStableFunc(quorum.Members, func(a, b QuorumMember) int { return cmp.Compare(a.Node, b.Node) })
	return quorum
}

func (c *Controller) moves() (moves []Move) {
	var led map[raft.GroupID]engine.LedGroup
	for id, g := range c.engine.Directory().Groups {
		if g.Move == nil {
			continue
		}
		if led == nil {
			led = c.ledGroups(0)
		}
		move := Move{
			Group: g.Name, Replicas: slices.Concat(g.Voters, g.Leaving), Adding: g.Joining(), Removing: g.Leaving, Pinned: g.Pinned,
			Bytes: led[id].Bytes,
		}
		if led[id].Revision == g.Revision {
			move.Percent = led[id].Percent
		}
		if topic, index := c.PartitionOf(id); topic != nil {
			move.Topic, move.Partition = topic.Name, index
		}
		moves = append(moves, move)
	}
	slices.SortFunc(moves, func(a, b Move) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition), cmp.Compare(a.Group, b.Group))
	})
	return moves
}
