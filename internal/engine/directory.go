package engine

import (
	"encoding/json"
	"slices"

	"github.com/quorlog/quorlog/internal/raft"
)

// DirectoryGroup is the id of the directory's own group.
const DirectoryGroup raft.GroupID = 0

// MaxDirectoryVoters is how many nodes vote in the directory. The rest are learners.
const MaxDirectoryVoters = 5

// The Directory says what nodes and groups there should be. It changes only
// by applying committed Changes, and is otherwise for reading only.
type Directory struct {
	// Nodes are in the order in which they joined.
	Nodes []NodeRecord `json:"nodes"`
	// Removed are the disks that may not join again.
	Removed []raft.Member                `json:"removed,omitempty"`
	Groups  map[raft.GroupID]GroupRecord `json:"groups"`
	// NextGroup is above every id that has been used.
	NextGroup raft.GroupID `json:"next_group"`

	byName map[string]raft.GroupID
}

// A NodeRecord is a node, its present disk, and the Address and Info of its Options.
type NodeRecord struct {
	raft.Member
	Address string `json:"address,omitempty"`
	Info    []byte `json:"info,omitempty"`
}

func (n NodeRecord) equal(other NodeRecord) bool {
	return n.Member == other.Member && n.Address == other.Address && slices.Equal(n.Info, other.Info)
}

// A Plan says which nodes should hold a group.
type Plan struct {
	// Voters are in order of rank. The first is the first to lead.
	Voters   []raft.NodeID `json:"voters"`
	Learners []raft.NodeID `json:"learners,omitempty"`
}

// Contains reports whether node should be a voter or a learner.
func (p Plan) Contains(node raft.NodeID) bool {
	return slices.Contains(p.Voters, node) || slices.Contains(p.Learners, node)
}

// A GroupRecord is the directory's knowledge of a group.
type GroupRecord struct {
	ID   raft.GroupID `json:"id"`
	Name string       `json:"name"`
	// Founders alone start the group from nothing.
	Founders []raft.Member `json:"founders"`
	// Seeded says that the one founder starts from a state given to Engine.Seed.
	Seeded bool `json:"seeded,omitempty"`
	// Forming is set on a seeded group until it first settles. Till then it may have one voter.
	Forming bool `json:"forming,omitempty"`
	Plan
	// Revision counts changes of plan. Unsettled is set from each until the
	// group's leader reports that the membership matches.
	Revision  uint64 `json:"revision,omitempty"`
	Unsettled bool   `json:"unsettled,omitempty"`
	// Leaving are no longer in the plan, and keep their replicas until then.
	Leaving []raft.NodeID `json:"leaving,omitempty"`
}

// Hosts reports whether node should have a replica now.
func (g GroupRecord) Hosts(node raft.NodeID) bool {
	return g.Contains(node) || slices.Contains(g.Leaving, node)
}

// A Change is one entry of the directory's log. The leader has decided it, so
// applying it checks nothing.
type Change struct {
	Version      int            `json:"version"`
	PutNode      *NodeRecord    `json:"put_node,omitempty"`
	RemoveNode   *raft.Member   `json:"remove_node,omitempty"`
	PutGroups    []GroupRecord  `json:"put_groups,omitempty"`
	DeleteGroups []raft.GroupID `json:"delete_groups,omitempty"`
	// Extension is given to the Extension's Apply.
	Extension json.RawMessage `json:"extension,omitempty"`
}

func (c Change) isEmpty() bool {
	return c.PutNode == nil && c.RemoveNode == nil && len(c.PutGroups)+len(c.DeleteGroups)+len(c.Extension) == 0
}

// Node returns a node's record.
func (d *Directory) Node(node raft.NodeID) (NodeRecord, bool) {
	if i := d.nodeIndex(node); i >= 0 {
		return d.Nodes[i], true
	}
	return NodeRecord{}, false
}

func (d *Directory) nodeIndex(node raft.NodeID) int {
	return slices.IndexFunc(d.Nodes, func(n NodeRecord) bool { return n.Node == node })
}

// Group returns the record of the group with a name.
func (d *Directory) Group(name string) (GroupRecord, bool) {
	id, found := d.byName[name]
	return d.Groups[id], found
}

// IsDeleted reports whether a committed change has deleted the group. Ids are
// never used again, so one that is used and absent can have gone no other way.
func (d *Directory) IsDeleted(id raft.GroupID) bool {
	_, present := d.Groups[id]
	return id != DirectoryGroup && id < d.NextGroup && !present
}

// NewGroup returns a record for the next group that a Change creates, given
// those that it creates already. Every voter must be a known node.
func (d *Directory) NewGroup(change Change, name string, plan Plan) GroupRecord {
	id := d.NextGroup
	if n := len(change.PutGroups); n > 0 {
		id = max(id, change.PutGroups[n-1].ID+1)
	}
	return GroupRecord{ID: id, Name: name, Founders: d.members(plan.Voters), Plan: plan, Unsettled: len(plan.Learners) > 0}
}

// members returns the present disks of those nodes that are known.
func (d *Directory) members(nodes []raft.NodeID) []raft.Member {
	var members []raft.Member
	for _, node := range nodes {
		if record, known := d.Node(node); known {
			members = append(members, record.Member)
		}
	}
	return members
}

// EveryNode returns the plan that has every node, the earliest as voters.
func (d *Directory) EveryNode() Plan {
	var plan Plan
	for i, n := range d.Nodes {
		if i < MaxDirectoryVoters {
			plan.Voters = append(plan.Voters, n.Node)
		} else {
			plan.Learners = append(plan.Learners, n.Node)
		}
	}
	return plan
}

func (d *Directory) apply(c Change) {
	if c.PutNode != nil {
		if i := d.nodeIndex(c.PutNode.Node); i >= 0 {
			d.Nodes[i] = *c.PutNode
		} else {
			d.Nodes = append(d.Nodes, *c.PutNode)
		}
	}
	if c.RemoveNode != nil {
		d.Nodes = slices.DeleteFunc(d.Nodes, func(n NodeRecord) bool { return n.Member == *c.RemoveNode })
		d.Removed = append(d.Removed, *c.RemoveNode)
	}
	for _, id := range c.DeleteGroups {
		delete(d.byName, d.Groups[id].Name)
		delete(d.Groups, id)
	}
	for _, g := range c.PutGroups {
		d.Groups[g.ID], d.byName[g.Name], d.NextGroup = g, g.ID, max(d.NextGroup, g.ID+1)
	}
}
