package engine

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/quorlog/quorlog/internal/raft"
)

// DirectoryGroup is the id of the directory's own group.
const DirectoryGroup raft.GroupID = 0

// MaxDirectoryVoters is how many nodes vote in the directory. The rest are learners.
const MaxDirectoryVoters = 5

const minDirectoryVoters = 3

// The Directory says what nodes and groups there should be. It changes only
// by applying committed Changes, and is otherwise for reading only.
type Directory struct {
	// Version is the cluster's: see Engine.Version.
	Version int `json:"version"`
	// Nodes are in the order in which they joined.
	Nodes []NodeRecord `json:"nodes"`
	// Removed are the disks that may not join again.
	Removed []raft.Member                `json:"removed,omitempty"`
	Groups  map[raft.GroupID]GroupRecord `json:"groups"`
	// NextGroup is above every id that has been used.
	NextGroup raft.GroupID `json:"next_group"`
	Recovered Recovered    `json:"recovered,omitzero"`

	byName map[string]raft.GroupID
}

// A NodeRecord is a node, its present disk, what its Options say of it, and its state.
type NodeRecord struct {
	raft.Member
	Address string `json:"address,omitempty"`
	Info    []byte `json:"info,omitempty"`
	Rack    string `json:"rack,omitempty"`
	Version int    `json:"version,omitempty"`
	NodeState
}

// equal compares what nodes say of themselves.
func (n NodeRecord) equal(other NodeRecord) bool {
	return n.Member == other.Member && n.Address == other.Address && slices.Equal(n.Info, other.Info) &&
		n.Rack == other.Rack && n.Version == other.Version
}

// A NodeState is what the Extension has decided about a node. It outlasts the node's restarts and disks.
type NodeState struct {
	// Fenced is set from when it falls silent until it has caught up with the directory.
	Fenced bool `json:"fenced,omitempty"`
	// Lost is set while it has been silent for so long that its replicas are rebuilt elsewhere.
	Lost bool `json:"lost,omitempty"`
	// Draining is set while an operator wants it emptied.
	Draining bool `json:"draining,omitempty"`
}

// InService reports whether the node may be given replicas and leaderships.
func (s NodeState) InService() bool { return s == NodeState{} }

func (s NodeState) reluctance() int {
	switch {
	case s.Lost:
		return 2
	case s.Draining:
		return 1
	default:
		return 0
	}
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
	// Move is set from when MoveTo changes the voters until then.
	Move *Move `json:"move,omitempty"`
	// Pinned says that someone chose the voters, so they are not to be balanced.
	Pinned bool `json:"pinned,omitempty"`
}

// A Move is how a group was before the change of voters that is under way.
type Move struct {
	From      []raft.NodeID `json:"from"`
	WasPinned bool          `json:"was_pinned,omitempty"`
}

// MoveTo returns the record with other voters. A new order alone changes no membership.
func (g GroupRecord) MoveTo(voters []raft.NodeID) GroupRecord {
	if !sameSet(voters, g.Voters) {
		g.Leaving = without(slices.Concat(g.Leaving, g.Voters), voters)
		g.Learners = without(g.Learners, voters)
		g.Move = cmp.Or(g.Move, &Move{From: g.Voters, WasPinned: g.Pinned})
		g.Revision, g.Unsettled = g.Revision+1, true
	}
	g.Voters = voters
	return g
}

// Joining returns the voters that the move under way adds.
func (g GroupRecord) Joining() []raft.NodeID {
	if g.Move == nil {
		return nil
	}
	return without(g.Voters, g.Move.From)
}

// Hosts reports whether node should have a replica now.
func (g GroupRecord) Hosts(node raft.NodeID) bool {
	return g.Contains(node) || slices.Contains(g.Leaving, node)
}

// A Change is one entry of the directory's log. The leader has decided it, so
// applying it checks nothing.
type Change struct {
	// Lasting keeps each node from applying it until a crash could not make that node forget it.
	Lasting bool `json:"lasting,omitempty"`
	// Version is the cluster's from this entry on.
	Version      int                       `json:"version"`
	SetStates    map[raft.NodeID]NodeState `json:"set_states,omitempty"`
	PutNode      *NodeRecord               `json:"put_node,omitempty"`
	RemoveNode   *raft.Member              `json:"remove_node,omitempty"`
	PutGroups    []GroupRecord             `json:"put_groups,omitempty"`
	DeleteGroups []raft.GroupID            `json:"delete_groups,omitempty"`
	Recovered    *Recovered                `json:"recovered,omitempty"`
	// Extension is given to the Extension's Apply.
	Extension json.RawMessage `json:"extension,omitempty"`
}

// isLasting leaves an entry that cannot be decoded for Apply to refuse.
func isLasting(entry raft.Entry) bool {
	var change struct {
		Lasting bool `json:"lasting"`
	}
	return entry.Kind() == raft.KindData && json.Unmarshal(entry.Payload(), &change) == nil && change.Lasting
}

func (c Change) isEmpty() bool {
	return c.Version == 0 && c.PutNode == nil && c.RemoveNode == nil && c.Recovered == nil &&
		len(c.SetStates)+len(c.PutGroups)+len(c.DeleteGroups)+len(c.Extension) == 0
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
	founders := without(d.members(plan.Voters), d.Recovered.Gone)
	return GroupRecord{ID: id, Name: name, Founders: founders, Plan: plan, Unsettled: len(plan.Learners) > 0}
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

// EveryNode returns the plan that has every node, which is the directory's own.
// The earliest vote, spread over the racks. One that is lost or draining votes
// only to make up three, since a dead voter brings the next failure closer.
func (d *Directory) EveryNode() Plan {
	rest, inRack := slices.Clone(d.Nodes), map[string]int{}
	for seated := 0; len(rest) > 0 && seated < MaxDirectoryVoters; seated++ {
		next := slices.MinFunc(rest, func(a, b NodeRecord) int {
			return cmp.Or(a.reluctance()-b.reluctance(), inRack[a.Rack]-inRack[b.Rack])
		})
		if next.reluctance() > 0 && seated >= minDirectoryVoters {
			break
		}
		inRack[next.Rack]++
		rest = slices.DeleteFunc(rest, func(n NodeRecord) bool { return n.Node == next.Node })
	}
	var plan Plan
	for _, n := range d.Nodes {
		if len(rest) > 0 && rest[0].Node == n.Node {
			plan.Learners, rest = append(plan.Learners, n.Node), rest[1:]
		} else {
			plan.Voters = append(plan.Voters, n.Node)
		}
	}
	return plan
}

func (d *Directory) apply(c Change) {
	d.Version = max(d.Version, c.Version)
	for node, state := range c.SetStates {
		d.Nodes[d.nodeIndex(node)].NodeState = state
	}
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
	if c.Recovered != nil {
		d.Recovered = *c.Recovered
	}
	for _, id := range c.DeleteGroups {
		delete(d.byName, d.Groups[id].Name)
		delete(d.Groups, id)
	}
	for _, g := range c.PutGroups {
		d.Groups[g.ID], d.byName[g.Name], d.NextGroup = g, g.ID, max(d.NextGroup, g.ID+1)
	}
}
