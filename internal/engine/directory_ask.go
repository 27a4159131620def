package engine

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/wire"
)

// A Refusal is the directory's reason for not doing what was asked.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// Is makes a Refusal an ErrNotCommitted.
func (r Refusal) Is(target error) bool { return target == ErrNotCommitted }

// asker holds this node's requests to the directory's leader. They are safe to
// repeat, so each is sent until it is answered or its time is up. Their ids rise.
type asker struct{ requests []*pendingRequest }

type pendingRequest struct {
	id       uint64
	body     []byte
	deadline raft.Time
	done     func(json.RawMessage, error)
	sentTerm raft.Term
	sentAt   raft.Time
	// reply is held until this node has applied its index.
	reply *reply
}

type reply struct {
	Index     raft.Index      `json:"index"`
	Refusal   Refusal         `json:"refusal,omitempty"`
	Extension json.RawMessage `json:"extension,omitempty"`
}

// Ask puts a request to the Extension on the directory's leader. When done is
// called without an error, this node's directory shows the result.
func (e *Engine) Ask(question any, timeout time.Duration, done func(reply json.RawMessage, err error)) {
	e.request(request{Extension: mustMarshal(question)}, timeout, done)
}

// CreateGroup creates a group, unless one has the name. A plan with no voters
// means every node. If seeded, this node founds the group: see Seed.
func (e *Engine) CreateGroup(name string, plan Plan, seeded bool, timeout time.Duration, done func(error)) {
	create := &createRequest{Name: name, Plan: plan}
	if seeded {
		create.Seeder = &e.self
	}
	e.order(request{Create: create}, timeout, done)
}

// DeleteGroup deletes a group and its data on every node.
func (e *Engine) DeleteGroup(id raft.GroupID, timeout time.Duration, done func(error)) {
	e.order(request{Delete: id}, timeout, done)
}

// Standing is what a node is to a group.
type Standing uint8

// The standings.
const (
	Outsider Standing = iota
	Learner
	Voter
)

// PlaceNode changes a node's standing in a group's plan. The membership
// follows later, and the group's record is Unsettled until it has.
func (e *Engine) PlaceNode(id raft.GroupID, node raft.NodeID, standing Standing, timeout time.Duration, done func(error)) {
	e.order(request{Place: &placeRequest{Group: id, Node: node, Standing: standing}}, timeout, done)
}

// RemoveNode takes a node that hosts no group out of the cluster. It succeeds
// once the directory no longer needs the node, which may then be switched off.
func (e *Engine) RemoveNode(node raft.NodeID, timeout time.Duration, done func(error)) {
	e.order(request{RemoveNode: node}, timeout, done)
}

// SyncDirectory calls done once this node's directory is up to date.
func (e *Engine) SyncDirectory(timeout time.Duration, done func(error)) {
	e.order(request{}, timeout, done)
}

func (e *Engine) order(r request, timeout time.Duration, done func(error)) {
	e.request(r, timeout, func(_ json.RawMessage, err error) { done(err) })
}

func (e *Engine) request(r request, timeout time.Duration, done func(json.RawMessage, error)) {
	d := e.directory
	d.requests = append(d.requests, &pendingRequest{id: e.nextID(), body: mustMarshal(r), deadline: e.now + timeout, done: done})
	if e.changed = true; e.err != nil {
		d.retry()
	}
}

// retry runs at each tick.
func (d *directoryMachine) retry() {
	if d.engine.err == nil && d.replica != nil {
		d.register()
		d.engine.watchNodes()
		d.queueTending()
	}
	d.sendRequests(true)
}

func (d *directoryMachine) sendRequests(resend bool) {
	if len(d.requests) == 0 {
		return
	}
	e := d.engine
	var ended []*pendingRequest
	d.requests = slices.DeleteFunc(d.requests, func(p *pendingRequest) bool {
		over := d.answered(p) || e.err != nil || e.now >= p.deadline
		if over {
			ended = append(ended, p)
		}
		return over
	})
	for _, p := range ended {
		d.end(p)
	}
	if d.replica == nil {
		return
	}
	leader, term := d.replica.Route()
	for _, p := range d.requests {
		// A large request takes longer to decide, and its repeats would crowd the link.
		overdue := resend && e.now-p.sentAt >= time.Duration(3+len(p.body)>>16)*e.options.Timing.Heartbeat
		if p.reply != nil || leader == 0 || (p.sentTerm == term && !overdue) {
			continue
		}
		p.sentTerm, p.sentAt = term, e.now
		message := append(wire.AppendInt(wire.AppendInt(nil, p.id), term), p.body...)
		if leader == e.self.Node {
			d.onRequest(leader, wire.NewReader(message))
		} else {
			e.link(leader).sendBytes(itemDirectoryRequest, DirectoryGroup, message)
		}
	}
}

// answered waits for the replicas to be opened too. A refusal changed nothing,
// and may be for a node that is not given the directory.
func (d *directoryMachine) answered(p *pendingRequest) bool {
	return p.reply != nil && (p.reply.Refusal != "" || (d.replayed() && d.reconciled >= p.reply.Index))
}

func (d *directoryMachine) end(p *pendingRequest) {
	cause := d.engine.err
	if cause == nil {
		cause = ErrNoLeader
	}
	switch {
	case d.answered(p) && p.reply.Refusal != "":
		p.done(nil, p.reply.Refusal)
	case d.answered(p):
		p.done(p.reply.Extension, nil)
	case p.sentTerm == 0:
		p.done(nil, fmt.Errorf("%w: %w", ErrNotCommitted, cause))
	default:
		p.done(nil, fmt.Errorf("%w: %w", ErrOutcomeUnknown, cause))
	}
}

func (d *directoryMachine) onReply(body *wire.Reader) {
	id, answer := wire.Int[uint64](body), &reply{}
	if json.Unmarshal(body.Rest(), answer) != nil {
		body.Fail()
		return
	}
	i, found := slices.BinarySearchFunc(d.requests, id, func(p *pendingRequest, id uint64) int { return cmp.Compare(p.id, id) })
	if found && d.requests[i].reply == nil {
		d.requests[i].reply, d.engine.changed = answer, true
	}
}
