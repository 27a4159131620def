package group

import (
	"cmp"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/controller"
	"github.com/quorlog/quorlog/internal/coordinator"
	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/raft"
)

// CoordinatorOf returns the directory's name for a group's coordinator.
func CoordinatorOf(group string) string { return coordinator.Groups.NameOf(group) }

// A Node is one node's replicas of the coordinators. It passes each request to
// the right one, and answers NOT_COORDINATOR unless that leads.
type Node struct {
	// Inherited, if set, is told of each transaction whose offsets a new leader finds pending. isPending ends with the term.
	Inherited func(group string, producerID, serial int64, isPending func() bool)

	engine       *engine.Engine
	topics       *controller.Controller
	options      Options
	coordinators [coordinator.Count]*Coordinator
}

// NewNode returns a Node with no replicas.
func NewNode(e *engine.Engine, topics *controller.Controller, options Options) *Node {
	return &Node{engine: e, topics: topics, options: options.withDefaults()}
}

// Open makes a replica a coordinator's. It returns nil if the replica is another's.
func (n *Node) Open(replica *engine.Replica) *Coordinator {
	i := coordinator.Groups.Find(replica)
	if i < 0 {
		return nil
	}
	c := &Coordinator{node: n, replica: replica, state: state{groups: map[string]*group{}}}
	c.desk = coordinator.Desk{Replica: replica, Lead: c.lead, Abandon: c.abandon, MayLead: func() bool { return n.directoryIndex() >= c.directory }}
	n.coordinators[i] = c
	c.desk.Attach(c, func() {
		if n.coordinators[i] == c {
			n.coordinators[i] = nil
		}
	})
	return c
}

// Create makes sure that a group's coordinator exists.
func (n *Node) Create(group string, timeout time.Duration, done func(error)) {
	coordinator.Groups.Create(n.engine, group, timeout, done)
}

// directoryIndex says how new this node's topics are.
func (n *Node) directoryIndex() raft.Index { return n.engine.DirectoryAge() }

// confirmTopics brings this node's topics up to date, and reports false if that took too long. Groups
// do not wait for the directory to have a leader: they then go by what is known, as the partitions do.
func (n *Node) confirmTopics(done func(current bool)) {
	if n.engine.Leadership(engine.DirectoryGroup).Leader == 0 {
		done(true)
		return
	}
	n.engine.Replica(engine.DirectoryGroup).Barrier(coordinator.LookupTimeout, func(err error) { done(err == nil) })
}

// refreshTopics is confirmTopics before a request. If it fails, one that goes by
// name is refused, since the name may have passed to a new topic.
func (n *Node) refreshTopics(r *request, byName bool, done func()) {
	n.confirmTopics(func(current bool) {
		if !current && byName {
			r.decide = func(*live) *kerr.Error { return kerr.CoordinatorNotAvailable }
		}
		done()
	})
}

// confirmAlongside holds a request's answer until its topics are confirmed, which is quicker than to hold
// the request. Unless its answer then stands, the client is told to try again.
func (n *Node) confirmAlongside(r *request, stands func(current bool) bool) {
	answer, awaited := r.answer, 2
	var failure *kerr.Error
	arrive := func(err *kerr.Error) {
		failure = cmp.Or(failure, err)
		if awaited--; awaited == 0 {
			answer(failure)
		}
	}
	r.answer = func(err *kerr.Error) {
		failure = cmp.Or(err, failure) // Its own refusal says more: whether it can have had an effect.
		arrive(nil)
	}
	n.confirmTopics(func(current bool) {
		if stands(current) {
			arrive(nil)
		} else {
			arrive(kerr.CoordinatorNotAvailable)
		}
	})
}
