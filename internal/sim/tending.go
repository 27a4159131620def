package sim

import (
	"time"

	"github.com/quorlog/quorlog/internal/controller"
	"github.com/quorlog/quorlog/internal/engine"
)

func (w *World) tended() bool { return w.config.ReplaceAfter > 0 }

// Operate puts a request to the controller through this node. If the node stays up, done is called.
func (n *Node) Operate(request controller.Request, done func(controller.Reply, error)) {
	for _, r := range request.Reassign {
		h := n.world.history(r.Group)
		h.shrinkable = h.shrinkable || !r.Unpin
	}
	n.Do(func(e *engine.Engine) { askController(e, request, done) })
}

// Directory returns the copy of the directory's leader, or nil.
func (w *World) Directory() *engine.Directory {
	if leader := w.Leader(engine.DirectoryGroup); leader != nil {
		return leader.Engine().Directory()
	}
	return nil
}

// beginTending keeps a node away, now and then, for long enough to be replaced.
func (r *run) beginTending() {
	if !r.tended() {
		return
	}
	r.repeat(r.between(2*time.Second, 20*time.Second), func() {
		if r.calmed || r.keptDown != nil {
			return
		}
		r.keptDown = pick(r.World, r.nodes...)
		if r.keptDown.CutPower(); r.rand.IntN(2) == 0 {
			r.moveTo(r.keptDown)
		}
		r.After(r.config.ReplaceAfter+r.faultLength(), func() {
			if !r.healing {
				r.keptDown = nil
			}
		})
	})
}

// moveTo orders a replica onto a node that has just died, so that the controller must find it another place.
func (r *run) moveTo(dead *Node) {
	for _, n := range r.nodes {
		if !n.listens() {
			continue
		}
		for _, group := range r.live {
			if g := n.Engine().Directory().Groups[group]; len(g.Voters) >= r.minVoters && !g.Contains(dead.ID) {
				reassignment := controller.Reassignment{Group: group, Replicas: []int32{int32(dead.ID)}}
				for _, node := range g.Voters[1:] {
					reassignment.Replicas = append(reassignment.Replicas, int32(node))
				}
				n.Operate(controller.Request{Reassign: []controller.Reassignment{reassignment}}, func(controller.Reply, error) {})
				return
			}
		}
	}
}

// operate gives one of an operator's orders.
func (r *run) operate() {
	var request controller.Request
	reassignment := controller.Reassignment{Group: pick(r.World, r.live...)}
	switch r.rand.IntN(8) {
	case 0, 1, 2:
		request.Drain = &controller.Drain{Node: pick(r.World, r.nodes...).ID, Resume: r.rand.IntN(2) == 0}
	case 3, 4:
		reassignment.Unpin = true
	default:
		for _, i := range r.rand.Perm(len(r.nodes))[:r.minVoters+r.rand.IntN(min(len(r.nodes), 5)-r.minVoters+1)] {
			reassignment.Replicas = append(reassignment.Replicas, int32(i+1))
		}
	}
	if request.Drain == nil {
		request.Reassign = []controller.Reassignment{reassignment}
	}
	r.give(request)
	if reassignment.Replicas != nil && r.rand.IntN(2) == 0 {
		r.After(r.between(time.Millisecond, 200*time.Millisecond), func() {
			r.give(controller.Request{Reassign: []controller.Reassignment{{Group: reassignment.Group, Cancel: true}}})
		})
	}
}

func (r *run) give(request controller.Request) {
	pick(r.World, r.nodes...).Operate(request, func(reply controller.Reply, err error) {
		switch {
		case err != nil || reply.Errs[0] != nil:
		case request.Drain != nil:
			r.Reached["drain ordered"]++
		case request.Reassign[0].Cancel:
			r.Reached["move cancelled"]++
		}
	})
}

// endTending ends the drains, and wants the cluster to come to rest, level.
func (r *run) endTending() {
	if !r.tended() {
		return
	}
	r.RunFor(adminTimeout) // for the last orders to end
	for _, node := range r.nodes {
		r.insist(func(n *Node, done func(error)) {
			n.Operate(controller.Request{Drain: &controller.Drain{Node: node.ID, Resume: true}}, func(_ controller.Reply, err error) { done(err) })
		})
	}
	r.Await("the drains to end", progressLimit, func() bool { return r.unfinishedOrders == 0 })
	r.AwaitSettled()
	r.CheckLevel()
}
