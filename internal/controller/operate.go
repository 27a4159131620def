package controller

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/kafkaerr"
	"github.com/quorlog/quorlog/internal/raft"
)

// A Drain starts or stops the emptying of a node.
type Drain struct {
	Node   raft.NodeID `json:"node"`
	Resume bool        `json:"resume,omitempty"`
}

// A Reassignment pins a group to some nodes, the preferred leader first.
type Reassignment struct {
	Group    raft.GroupID `json:"group"`
	Replicas []int32      `json:"replicas,omitempty"`
	// KeepCount refuses to change the number of replicas.
	KeepCount bool `json:"keep_count,omitempty"`
	// Cancel instead undoes the move that is under way, and Unpin gives the group back to the balancer.
	Cancel bool `json:"cancel,omitempty"`
	Unpin  bool `json:"unpin,omitempty"`
}

func decideDrain(d *engine.Directory, drain Drain) (engine.Change, *kerr.Error) {
	record, known := d.Node(drain.Node)
	switch {
	case !known:
		return engine.Change{}, kafkaerr.New(kerr.BrokerIDNotRegistered, "node %d is not in the cluster", drain.Node)
	case record.Draining != drain.Resume:
		return engine.Change{}, nil
	}
	record.Draining = !drain.Resume
	return engine.Change{SetStates: map[raft.NodeID]engine.NodeState{drain.Node: record.NodeState}}, nil
}

func decideReassignments(d *engine.Directory, reassignments []Reassignment) (change engine.Change, errs []*kerr.Error) {
	seen := make(map[raft.GroupID]bool, len(reassignments))
	for _, r := range reassignments {
		g, err := reassign(d, r)
		if seen[r.Group] {
			err = kafkaerr.New(kerr.InvalidRequest, "the partition is listed twice")
		}
		if seen[r.Group], errs = true, append(errs, err); err == nil {
			change.PutGroups = append(change.PutGroups, g)
		}
	}
	return change, errs
}

func reassign(d *engine.Directory, r Reassignment) (engine.GroupRecord, *kerr.Error) {
	g, exists := d.Groups[r.Group]
	switch {
	case !exists:
		return g, kafkaerr.New(kerr.UnknownTopicOrPartition, "the topic has been deleted")
	case r.Unpin:
		g.Pinned = false
		return g, nil
	case r.Cancel && g.Move == nil:
		return g, kafkaerr.New(kerr.NoReassignmentInProgress, "the partition is not being moved")
	case r.Cancel:
		g = g.MoveTo(g.Move.From)
		g.Pinned = g.Move.WasPinned
		return g, nil
	case len(r.Replicas) == 0:
		return g, kafkaerr.New(kerr.InvalidReplicaAssignment, "a partition needs at least one replica")
	case r.KeepCount && len(r.Replicas) != len(g.Voters):
		return g, kafkaerr.New(kerr.InvalidReplicationFactor, "the partition has %d replicas, and the request does not allow that to change", len(g.Voters))
	}
	var voters []raft.NodeID
	for _, broker := range r.Replicas {
		record, known := d.Node(raft.NodeID(broker))
		switch {
		case !known || slices.Contains(voters, record.Node):
			return g, kafkaerr.New(kerr.InvalidReplicaAssignment, "broker %d is unknown or listed twice", broker)
		case (record.Draining || record.Lost) && !slices.Contains(g.Voters, record.Node):
			return g, kafkaerr.New(kerr.InvalidReplicaAssignment, "broker %d is draining or lost, so it takes no replicas", broker)
		}
		voters = append(voters, record.Node)
	}
	g = g.MoveTo(voters)
	g.Pinned = true
	return g, nil
}
