package engine

import (
	"slices"

	"github.com/quorlog/quorlog/internal/event"
	"github.com/quorlog/quorlog/internal/raft"
)

// tendedHandoverElections bounds, in election timeouts, a handover that also waits for other replicas to catch up.
const tendedHandoverElections = 5

// A handover waits until a stopping node's groups can do without it.
type handover struct {
	// led are the replicas that it has begun to hand over.
	led map[*Replica]bool
	// Until hopeUntil a voter that is down may be one that has just restarted, and is about to connect.
	hopeUntil raft.Time
	// timer stops the node.
	timer Timer
}

// Shutdown hands over each leadership that another voter can take, waiting at
// most an election timeout, and then stops the node. Err then returns ErrStopped.
//
// In a tended cluster it waits longer, until the groups have new leaders and an
// in-sync majority without this node. It then stays for a heartbeat, so that
// clients are told where to go and do not have to find out.
func (e *Engine) Shutdown() {
	if e.err != nil || e.handover != nil {
		return
	}
	e.note(event.Event{Kind: event.Stopping})
	patience := e.options.Timing.Election
	if e.options.Tended {
		patience *= tendedHandoverElections
	}
	e.handover, e.changed = &handover{led: map[*Replica]bool{}, hopeUntil: e.now + 2*e.options.Timing.Heartbeat, timer: Timer{fire: e.Stop}}, true
	e.schedule(&e.handover.timer, e.now+patience)
	for _, l := range e.links {
		l.emit()
		l.ping()
	}
}

// Stopping reports whether Shutdown has begun.
func (e *Engine) Stopping() bool { return e.handover != nil }

// Stop stops the node at once. Err then returns ErrStopped.
func (e *Engine) Stop() { e.stop(ErrStopped) }

// Fail stops the node at once, for a cause that only its host can see.
func (e *Engine) Fail(cause error) { e.fail(cause) }

// continueHandover runs at each tick, and whenever leaders change.
func (e *Engine) continueHandover() {
	h := e.handover
	if h == nil || e.err != nil {
		return
	}
	needed := false
	for _, r := range e.ordered {
		needed = (r.err == nil && h.handOver(r)) || needed
	}
	switch {
	case needed:
	case e.options.Tended && len(h.led) > 0:
		e.schedule(&h.timer, e.now+e.options.Timing.Heartbeat)
	default:
		h.timer.Stop()
		e.Stop()
	}
}

// handOver reports whether the group still needs the replica.
func (h *handover) handOver(r *Replica) bool {
	e := r.engine
	var staying []raft.NodeID
	voters := r.raft.Config().Voters
	for _, m := range voters {
		if l := e.findLink(m.Node); l != nil && l.up && !l.stopping && l.member() == m && !r.leftBehind(l) {
			staying = append(staying, m.Node)
		}
	}
	if e.options.Tended && 2*len(staying) <= len(voters) {
		return e.now < h.hopeUntil && len(staying) > 0 // or else it stops with this node, whatever is done
	}
	if r.raft.Role() != raft.Leader {
		known := e.Leadership(r.id)
		inSync := len(staying) - len(without(staying, known.InSync))
		return e.options.Tended && (known.Leader != 0 || h.led[r]) && 2*inSync <= len(voters)
	}
	if r.raft.Accepting() != nil {
		return true
	}
	heir := r.firstFitHeir(slices.Concat(e.directory.Groups[r.id].Voters, staying))
	if i := slices.IndexFunc(staying, func(node raft.NodeID) bool { return r.raft.CaughtUp(e.link(node).member()) }); heir == nil && i >= 0 {
		heir = e.link(staying[i])
	}
	if heir != nil {
		h.led[r] = r.Transfer(heir.node) == nil
		return true
	}
	return e.options.Tended || r.Transfer(0) == nil
}

func (e *Engine) fail(err error) {
	if e.err == nil {
		e.logger.Error("node stopped", "cause", err)
		e.stop(err)
	}
}

func (e *Engine) stop(cause error) {
	if e.err != nil {
		return
	}
	e.err, e.changed = cause, true
	e.noteStop(cause)
	for _, r := range e.ordered {
		if r.err == nil {
			r.raft.SaveCommit()
		}
		r.stop(cause)
	}
	e.directory.retry()
	e.callWatchers()
}

// Close closes the store. The node must have stopped, and its jobs ended.
func (e *Engine) Close() error {
	if e.closeEvents(); e.Witness != nil {
		e.Witness.Closing()
	}
	return e.store.Close()
}
