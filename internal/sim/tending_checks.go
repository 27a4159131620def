package sim

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/raft"
)

const (
	// leastSilence is the controller's session, less what fast and jumping clocks can take off it.
	leastSilence  = 2 * time.Second
	settlingLimit = 3 * time.Minute
)

// checkChangeOfVoters runs as a leader appends a joint membership.
func (r *watchedReplica) checkChangeOfVoters(joint raft.Config) {
	const invariant = "no replica is removed without a caught-up replacement"
	w, h := r.process.node.world, r.history
	for _, m := range joint.Voters {
		if !slices.Contains(joint.Outgoing, m) && m != r.process.engine.Self() && h.reached[m] < r.replica.Raft().TermStart() {
			w.violate(invariant, "group %d: %v gets a vote, having acknowledged only %d", h.id, m, h.reached[m])
		}
	}
	least := len(joint.Outgoing)
	if h.id == engine.DirectoryGroup { // a voter that loses its seat stays as a learner
		least = min(least, 3, len(r.process.engine.Directory().Nodes))
	}
	if w.tended() && !h.shrinkable && len(joint.Voters) < least {
		w.violate(invariant, "group %d: %v", h.id, joint)
	}
}

// checkFencing runs as the directory's leader appends an entry, and so before it has applied it.
func (r *watchedReplica) checkFencing(entry raft.Entry) {
	w, d := r.process.node.world, r.process.engine.Directory()
	var change engine.Change
	if !w.tended() || json.Unmarshal(entry.Payload(), &change) != nil {
		return
	}
	for _, node := range slices.Sorted(maps.Keys(change.SetStates)) {
		was, _ := d.Node(node)
		silence, state := w.now-max(r.process.heard[node], r.history.electedAt), change.SetStates[node]
		if state.Fenced && !was.Fenced {
			if w.Reached["node fenced"]++; silence < leastSilence {
				w.violate("only a silent node is fenced", "node %d is fenced after %v", node, silence)
			}
		}
		if state.Lost && !was.Lost {
			if w.Reached["node lost"]++; silence < w.config.ReplaceAfter*2/3 {
				w.violate("only a silent node is fenced", "node %d is given up after %v", node, silence)
			}
		}
	}
	for _, g := range change.PutGroups {
		w.countMove(d, d.Groups[g.ID], g)
	}
}

func (w *World) countMove(d *engine.Directory, was, is engine.GroupRecord) {
	outOfService := func(node raft.NodeID) bool {
		record, _ := d.Node(node)
		return !record.InService()
	}
	lost := func(node raft.NodeID) bool {
		record, _ := d.Node(node)
		return record.Lost
	}
	switch {
	case was.ID == 0 || slices.Equal(was.Voters, is.Voters):
	case slices.ContainsFunc(was.Joining(), func(node raft.NodeID) bool { return outOfService(node) && !is.Contains(node) }):
		w.Reached["move redirected"]++
	case slices.ContainsFunc(was.Voters, func(node raft.NodeID) bool { return lost(node) && !slices.Contains(is.Voters, node) }):
		w.Reached["lost node replaced"]++
	case is.Pinned || slices.ContainsFunc(was.Voters, outOfService):
	case was.Revision == is.Revision:
		w.Reached["leaders balanced"]++
	case len(was.Voters) == len(is.Voters):
		w.Reached["replica balanced"]++
	}
}

// AwaitSettled waits until every group has its plan's voters and leader, and no plan has changed for a while.
func (w *World) AwaitSettled() {
	var last string
	since, deadline := w.now, w.now+settlingLimit
	// The slowest clock must see the cluster steady, and then plan once more.
	for calm := (min(w.config.ReplaceAfter, 10*time.Second) + 2*time.Second) * 3 / 2; w.now < since+calm; w.RunFor(250 * time.Millisecond) {
		state, trouble := w.settledState()
		if trouble != "" || state != last {
			last, since = state, w.now
		}
		if w.now > deadline {
			w.violate("the cluster converges, and then stops moving", "after %v: %s %s", settlingLimit, trouble, state)
		}
	}
}

func (w *World) settledState() (state, trouble string) {
	d := w.Directory()
	if d == nil {
		return "", "no controller"
	}
	for _, n := range d.Nodes {
		if up := w.Node(n.Node).Up(); n.Fenced == up || n.Lost == up {
			trouble = fmt.Sprintf("node %d is %+v", n.Node, n.NodeState)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(d.Groups)) {
		g := d.Groups[id]
		first, _ := d.Node(g.Voters[0])
		if leader := w.Leader(id); g.Unsettled || leader == nil || (leader.ID != first.Node && first.InService()) {
			trouble = fmt.Sprintf("group %d is unsettled or misled: %+v", id, g)
		}
		state += fmt.Sprint(id, g.Voters, g.Revision, ";")
	}
	return state, trouble
}

// CheckLevel wants no group to have a move left that would spread it over more racks, or level two nodes.
func (w *World) CheckLevel() {
	d, replicas := w.Directory(), map[raft.NodeID]int{}
	for _, g := range d.Groups {
		for _, node := range g.Voters {
			replicas[node]++
		}
	}
	for _, id := range slices.Sorted(maps.Keys(d.Groups)) {
		g, inRack := d.Groups[id], map[string]int{}
		for _, node := range g.Voters {
			inRack[w.Node(node).Rack]++
		}
		for _, to := range d.Nodes {
			for _, from := range g.Voters {
				rack := w.Node(from).Rack
				spreads := inRack[rack] - 1 - inRack[to.Rack]
				levels := (spreads == 0 || rack == to.Rack) && replicas[from]-replicas[to.Node] > 1+replicas[from]/20
				if !g.Pinned && to.InService() && !g.Contains(to.Node) && (spreads > 0 || levels) {
					w.violate("the cluster converges, and then stops moving", "group %d should move from %d to %d: %v", id, from, to.Node, replicas)
				}
			}
		}
	}
}

// awaitRepair wants every group that has a leader and somewhere to go to leave a node that stays down.
func (r *run) awaitRepair(down *Node) {
	if !r.tended() || r.rand.IntN(2) == 0 {
		return
	}
	for deadline := r.now + settlingLimit; ; r.RunFor(250 * time.Millisecond) {
		waiting := r.unrepaired(down)
		if waiting == "" {
			return
		}
		if r.now > deadline {
			r.violate("a lost node is replaced", "node %d: %s", down.ID, waiting)
		}
	}
}

func (r *run) unrepaired(down *Node) string {
	d := r.Directory()
	if d == nil {
		return "no controller"
	}
	if record, known := d.Node(down.ID); known && !record.Lost {
		return "it is not taken for lost"
	}
	for _, id := range slices.Sorted(maps.Keys(d.Groups)) {
		g := d.Groups[id]
		spare := slices.ContainsFunc(d.Nodes, func(n engine.NodeRecord) bool {
			return n.Node != down.ID && !n.Draining && !slices.Contains(g.Voters, n.Node)
		})
		if slices.Contains(g.Voters, down.ID) && spare && !g.Forming && r.Leader(id) != nil {
			return fmt.Sprintf("group %d is still %+v", id, g)
		}
	}
	return ""
}
