package engine

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/wire"
)

// A request sets at most one field. With none, it only waits to be up to date.
type request struct {
	Register   *NodeRecord     `json:"register,omitempty"`
	RemoveNode raft.NodeID     `json:"remove_node,omitempty"`
	Create     *createRequest  `json:"create,omitempty"`
	Delete     raft.GroupID    `json:"delete,omitempty"`
	Place      *placeRequest   `json:"place,omitempty"`
	Settle     *settleRequest  `json:"settle,omitempty"`
	Extension  json.RawMessage `json:"extension,omitempty"`
	// tend is the leader's own turn, which nobody waits for.
	tend bool
}

type createRequest struct {
	Name   string       `json:"name"`
	Plan   Plan         `json:"plan"`
	Seeder *raft.Member `json:"seeder,omitempty"`
}

type placeRequest struct {
	Group    raft.GroupID `json:"group"`
	Node     raft.NodeID  `json:"node"`
	Standing Standing     `json:"standing"`
}

type settleRequest struct {
	Group    raft.GroupID `json:"group"`
	Revision uint64       `json:"revision"`
}

// maxQueuedRequests bounds a leader's queue. Past it, askers repeat themselves.
const maxQueuedRequests = 4096

const maxVerdicts = 4096

// decider is the directory leader's queue. It decides one entry at a time,
// against committed state, so there is nothing to undo when it is deposed.
type decider struct {
	queue    []queuedRequest
	deciding bool
	// decided is the latest change. It may yet commit after the wait for it has timed out.
	decided raft.Position
	// verdicts are the latest changes and refusals, and judged their keys, oldest first. A repeat
	// gets the same again: decided afresh, it could undo another node's later order.
	verdicts map[requestKey]reply
	judged   []requestKey
}

type requestKey struct {
	asker raft.NodeID
	id    uint64
	term  raft.Term
}

type queuedRequest struct {
	request
	requestKey
}

func (d *directoryMachine) onRequest(asker raft.NodeID, body *wire.Reader) {
	q := queuedRequest{requestKey: requestKey{asker: asker, id: wire.Int[uint64](body), term: wire.Int[raft.Term](body)}}
	// A repeat is not decoded: a large one would take the time that the first is waiting for.
	if len(d.queue) >= maxQueuedRequests || slices.ContainsFunc(d.queue, func(other queuedRequest) bool { return other.requestKey == q.requestKey }) {
		return
	}
	if verdict, repeat := d.verdicts[q.requestKey]; repeat {
		d.replyIfLeading(q, verdict)
		return
	}
	if json.Unmarshal(body.Rest(), &q.request) != nil {
		body.Fail()
		return
	}
	sender := d.engine.self
	if asker != sender.Node {
		sender = d.engine.link(asker).member()
	}
	if q.Register != nil && q.Register.Member != sender {
		return // it was first asked before the disk took a new id
	}
	d.queue, d.engine.changed = append(d.queue, q), true
	d.replica.Touch()
}

// queueTending runs at each tick. What the leader does unasked is decided in
// its turn like any request, on the evidence that it has by then.
func (d *directoryMachine) queueTending() {
	term := d.replica.Leading()
	if term != 0 && (d.engine.options.Tended || d.commonVersion() > d.Version || d.awaitsSettlement()) &&
		!slices.ContainsFunc(d.queue, func(q queuedRequest) bool { return q.tend }) {
		d.queue = append(d.queue, queuedRequest{request{tend: true}, requestKey{term: term}})
		d.replica.Touch()
	}
}

func (d *directoryMachine) decideNext() {
	r := d.replica
	for len(d.queue) > 0 && !d.deciding {
		q := d.queue[0]
		if r.raft.Role() != raft.Leader || q.term != r.raft.Term() || (d.awaitsSettlement() && !q.tend) {
			d.queue = d.queue[1:]
			continue
		}
		if r.Leading() == 0 || r.Accepting() != nil || (d.decided.Term == q.term && r.applied < d.decided.Index) {
			return
		}
		change, answer := d.decide(q.request)
		answer.Index = r.applied
		if q.RemoveNode == q.asker {
			answer.Index = 0 // it is sent no more of the directory
		}
		withheld := q.tend || d.awaitsDeparture(q.request, change)
		if withheld && change.isEmpty() {
			d.queue = d.queue[1:]
			continue
		}
		if change.isEmpty() {
			if d.queue = d.queue[1:]; answer.Refusal != "" {
				d.remember(q, answer)
			}
			d.replyIfLeading(q, answer)
			continue
		}
		batched := d.batch(&change)
		change.Version = max(change.Version, d.Version)
		entry := mustMarshal(change)
		if len(entry) > raft.MaxPayloadBytes {
			d.queue = d.queue[1:]
			if !withheld {
				d.reply(q, reply{Refusal: "the change is too large for one entry: make it in parts"})
			}
			continue
		}
		at, err := r.Append(entry)
		if err != nil {
			return
		}
		d.deciding, d.decided, answer.Index = true, at, at.Index
		r.Await(OutcomeFunc(func(err error) {
			answered := d.queue[:batched]
			if d.deciding, d.queue = false, d.queue[batched:]; err != nil || withheld {
				return
			}
			for _, q := range answered {
				d.remember(q, answer)
				d.reply(q, answer)
			}
		}))
	}
}

func (d *directoryMachine) remember(q queuedRequest, answer reply) {
	if len(d.judged) == maxVerdicts {
		delete(d.verdicts, d.judged[0])
		d.judged = d.judged[1:]
	}
	d.verdicts[q.requestKey], d.judged = answer, append(d.judged, q.requestKey)
}

// replyIfLeading sends an answer that holds only if this node still led when it was decided.
func (d *directoryMachine) replyIfLeading(q queuedRequest, answer reply) {
	d.replica.Barrier(d.engine.options.Timing.Election, func(err error) {
		if err == nil && d.replica.Leading() == q.term {
			d.reply(q, answer)
		}
	})
}

// awaitsDeparture reports whether a request concerns a removed node whose vote
// the directory may still need. An answer would have that node switched off, or
// stop itself, so none is given and the asker repeats itself.
func (d *directoryMachine) awaitsDeparture(r request, change Change) bool {
	node := r.RemoveNode
	if r.Register != nil && slices.Contains(d.Removed, r.Register.Member) {
		node = r.Register.Node
	}
	if _, known := d.Node(node); known || node == 0 {
		return change.RemoveNode != nil
	}
	protocol := d.replica.raft
	return !protocol.ConfigSettled() || slices.ContainsFunc(protocol.Config().Members(), func(m raft.Member) bool { return m.Node == node })
}

func (d *directoryMachine) reply(q queuedRequest, answer reply) {
	message := append(wire.AppendInt(nil, q.id), mustMarshal(answer)...)
	if q.asker == d.engine.self.Node {
		d.onReply(wire.NewReader(message))
	} else {
		d.engine.link(q.asker).sendBytes(itemDirectoryReply, DirectoryGroup, message)
	}
}

func (d *directoryMachine) decide(r request) (change Change, answer reply) {
	_, single := d.groupOf(r)
	switch extension := d.engine.options.Extension; {
	case d.awaitsSettlement():
		change = d.recordSettlement(d.engine.founding.Settlement, d.engine.founding.Gone)
	case r.tend && d.commonVersion() > d.Version:
		change.Version = d.commonVersion()
	case r.tend && d.engine.options.Tended:
		change = extension.Tend()
	case r.Register != nil:
		change, answer.Refusal = d.decideRegister(*r.Register)
	case r.RemoveNode != 0:
		change, answer.Refusal = d.decideRemoveNode(r.RemoveNode)
	case single:
		change, answer.Refusal = d.decideForGroup(r, Change{})
	case len(r.Extension) == 0:
	case extension == nil:
		answer.Refusal = "the cluster's leader is not a broker"
	default:
		var result any
		change, result = extension.Decide(&d.Directory, r.Extension)
		answer.Extension = mustMarshal(result)
	}
	return change, answer
}

func refuse(format string, args ...any) (Change, Refusal) {
	return Change{}, Refusal(fmt.Sprintf(format, args...))
}

func removal(node raft.NodeID) Refusal {
	return Refusal(fmt.Sprintf("node %d has been removed from the cluster: to add it again, empty its data directory", node))
}

func (d *Directory) decideRegister(node NodeRecord) (Change, Refusal) {
	if slices.Contains(d.Removed, node.Member) {
		return Change{}, removal(node.Node)
	}
	if node.Version < d.Version {
		return refuse("the cluster is at version %d, and node %d knows only %d: upgrade it", d.Version, node.Node, node.Version)
	}
	known, _ := d.Node(node.Node)
	if known.equal(node) {
		return Change{}, ""
	}
	node.NodeState = known.NodeState
	return Change{PutNode: &node}, ""
}

func (d *Directory) decideRemoveNode(node raft.NodeID) (Change, Refusal) {
	record, known := d.Node(node)
	if !known {
		return Change{}, ""
	}
	hosted := 0
	for _, g := range d.Groups {
		if g.Hosts(node) {
			hosted++
		}
	}
	switch {
	case hosted > 0:
		return refuse("node %d is still a member of %d groups: remove it from them first", node, hosted)
	case len(d.Nodes) == 1:
		return refuse("node %d is the cluster's last", node)
	default:
		return Change{RemoveNode: &record.Member}, ""
	}
}

func (d *Directory) checkPlan(plan Plan) Refusal {
	nodes := slices.Concat(plan.Voters, plan.Learners)
	for i, node := range nodes {
		if _, known := d.Node(node); !known {
			return Refusal(fmt.Sprintf("node %d has not joined the cluster: start it first", node))
		}
		if slices.Contains(nodes[:i], node) {
			return Refusal(fmt.Sprintf("node %d is listed twice", node))
		}
	}
	if len(plan.Voters) == 0 {
		return "a group needs at least one voter"
	}
	return ""
}

func (d *Directory) decideCreate(r createRequest, earlier Change) (Change, Refusal) {
	if _, exists := d.Group(r.Name); exists {
		return Change{}, ""
	}
	plan := r.Plan
	if len(plan.Voters)+len(plan.Learners) == 0 {
		// Each group ranks another node first, which spreads the leaders.
		plan = d.EveryNode()
		turn := (int(d.NextGroup-1) + len(earlier.PutGroups)) % len(plan.Voters)
		plan.Voters = slices.Concat(plan.Voters[turn:], plan.Voters[:turn])
	}
	if refusal := d.checkPlan(plan); refusal != "" {
		return Change{}, refusal
	}
	g := d.NewGroup(earlier, r.Name, plan)
	if r.Seeder != nil {
		if !slices.Contains(plan.Voters, r.Seeder.Node) {
			return refuse("node %d must be a voter of the group that it founds", r.Seeder.Node)
		}
		g.Founders, g.Seeded, g.Forming, g.Unsettled = []raft.Member{*r.Seeder}, true, true, true
	}
	return Change{PutGroups: []GroupRecord{g}}, ""
}

func (d *Directory) decidePlace(r placeRequest) (Change, Refusal) {
	g, exists := d.Groups[r.Group]
	if !exists {
		return refuse("%v", ErrDeleted)
	}
	was := g.Plan
	keep := func(nodes []raft.NodeID, in bool) []raft.NodeID {
		if in == slices.Contains(nodes, r.Node) {
			return nodes
		}
		if in {
			return append(slices.Clone(nodes), r.Node)
		}
		return slices.DeleteFunc(slices.Clone(nodes), func(node raft.NodeID) bool { return node == r.Node })
	}
	g.Leaving = keep(g.Leaving, r.Standing == Outsider && g.Hosts(r.Node))
	g.Voters, g.Learners = keep(g.Voters, r.Standing == Voter), keep(g.Learners, r.Standing == Learner)
	if slices.Equal(was.Voters, g.Voters) && slices.Equal(was.Learners, g.Learners) {
		return Change{}, ""
	}
	if refusal := d.checkPlan(g.Plan); refusal != "" {
		return Change{}, refusal
	}
	g.Revision, g.Unsettled, g.Pinned, g.Move = g.Revision+1, true, true, nil
	return Change{PutGroups: []GroupRecord{g}}, ""
}
