package sim

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/quorlog/quorlog/internal/controller"
	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/raft"
)

func (r *run) administer() {
	switch choice := r.rand.IntN(8); {
	case choice < 3 && len(r.live) > 0 && r.tended():
		r.operate()
	case choice < 3 && len(r.live) > 0:
		r.replan()
	case choice < 5:
		r.withReplica(func(watched *watchedReplica) {
			if watched.replica.Transfer(raft.NodeID(r.rand.IntN(len(r.nodes)+1))) == nil {
				r.Reached["transfer"]++
			}
		})
	case choice < 7:
		r.withReplica(func(watched *watchedReplica) {
			watched.replica.Snapshot(func(error) {
				if watched.commands != nil && retainsLog(watched.history.id) {
					watched.replica.Trim(raft.Index(r.rand.Uint64N(uint64(watched.replica.Applied()) + 1)))
				}
			})
		})
	case r.names < 12:
		r.churnTopic()
	}
}

// insist repeats an order, through one node after another, until it is carried out.
func (r *run) insist(order func(n *Node, done func(error))) {
	r.unfinishedOrders++
	var try func()
	finished := false
	try = func() {
		if finished {
			return
		}
		order(pick(r.World, r.nodes...), func(err error) {
			if err == nil && !finished {
				finished = true
				r.unfinishedOrders--
			}
		})
		r.After(r.between(100*time.Millisecond, 2*time.Second), try)
	}
	try()
}

func (r *run) createTopic() {
	r.names++
	topic := r.NewTopic(fmt.Sprint("topic", r.names), pick(r.World, 1, 1, 1, 1, 1, 2, 2, 2, 2, 2, 3, 16), r.minVoters+r.rand.IntN(min(len(r.nodes), 5)-r.minVoters+1))
	if r.minVoters == 1 && r.rand.IntN(3) == 0 {
		topic.Replicas = -1
	}
	if r.rand.IntN(4) > 0 {
		topic.Configs = r.drawConfigs()
	}
	r.insist(func(n *Node, done func(error)) {
		n.CreateTopic(topic, func(groups []raft.GroupID, err error) {
			for _, group := range groups {
				if !slices.Contains(r.live, group) {
					r.live = append(r.live, group)
					r.startProducers(group)
				}
			}
			done(err)
		})
	})
}

// churnTopic creates a topic that nobody uses, and deletes it a little later.
func (r *run) churnTopic() {
	r.names++
	n, topic := pick(r.World, r.nodes...), r.NewTopic(fmt.Sprint("scratch", r.names), 1, r.minVoters)
	n.Do(func(e *engine.Engine) {
		e.Ask(controller.Request{Create: []controller.NewTopic{topic}}, adminTimeout, func(json.RawMessage, error) {
			e.After(r.between(time.Millisecond, time.Second), func() {
				e.Ask(controller.Request{Delete: []uuid.UUID{topic.ID}}, adminTimeout, func(json.RawMessage, error) {})
			})
		})
	})
}

// replan changes one node's standing in a group. Where disks may be wiped it
// keeps three voters, by demoting one at a time.
func (r *run) replan() {
	group, n, target := pick(r.World, r.live...), pick(r.World, r.nodes...), pick(r.World, r.nodes...)
	standing := pick(r.World, engine.Outsider, engine.Learner, engine.Voter, engine.Voter)
	n.Do(func(e *engine.Engine) {
		if standing == engine.Voter || r.minVoters == 1 {
			e.PlaceNode(group, target.ID, standing, adminTimeout, func(error) {})
			return
		}
		if r.demoting[group] {
			return
		}
		r.demoting[group] = true
		e.SyncDirectory(adminTimeout, func(err error) {
			if r.demoting[group] = err == nil && len(e.Directory().Groups[group].Voters) > r.minVoters; r.demoting[group] {
				e.PlaceNode(group, target.ID, standing, adminTimeout, func(err error) { r.demoting[group] = err != nil })
			}
		})
	})
}
