package sim

import (
	"cmp"
	"slices"
	"time"

	"github.com/quorlog/quorlog/internal/controller"
	"github.com/quorlog/quorlog/internal/coordinator/group"
	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/raft"
)

const (
	groupSession = 6 * time.Second
	// forever keeps a run's offsets whatever its clocks do.
	forever = 200 * 365 * 24 * time.Hour
)

// groupHistory is kept in the directory's history, since it is the whole cluster's.
type groupHistory struct{ options group.Options }

// A coordinatorReplica is a replica of one of the group coordinators.
type coordinatorReplica struct{ node *group.Node }

// SetGroupOptions is for the coordinators that are opened from now on.
func (w *World) SetGroupOptions(options group.Options) {
	w.history(engine.DirectoryGroup).consumers.options = options
}

func (p *process) newGroupNode() *group.Node {
	return group.NewNode(p.engine, p.controller, p.node.world.history(engine.DirectoryGroup).consumers.options)
}

func (r *watchedReplica) openCoordinator() bool {
	node := r.process.newGroupNode()
	if r.process.transactions().WatchGroups(node); node.Open(r.replica) == nil {
		return false
	}
	r.coordinator = &coordinatorReplica{node}
	return true
}

// WithGroup calls f in the node's next turn, if it is up, to ask about a consumer group.
func (n *Node) WithGroup(id string, f func(*group.Node)) {
	p := n.process
	n.Do(func(*engine.Engine) { f(p.groupNode(id)) })
}

// CreateCoordinator creates a consumer group's coordinator, and waits for it to have a leader.
func (w *World) CreateCoordinator(id string) (coordinator raft.GroupID) {
	n := w.nodes[0]
	n.WithGroup(id, func(node *group.Node) {
		node.Create(id, adminTimeout, func(error) { coordinator = n.coordinatorOf(id) })
	})
	w.Await("the coordinator", adminTimeout, func() bool { return coordinator != 0 })
	w.AwaitAgreement(coordinator, adminTimeout)
	return coordinator
}

// coordinatorOf returns zero if the node knows of none.
func (n *Node) coordinatorOf(id string) raft.GroupID {
	record, _ := n.Engine().Directory().Group(group.CoordinatorOf(id))
	return record.ID
}

// groupClients are a run's consumer groups.
type groupClients struct{ groups []*consumerGroup }

// A consumerGroup is its members, and all that they have been told.
type consumerGroup struct {
	run *run
	id  string
	// A classic group deals shares of its own. A mixed one has members of both protocols, which read firstTopic.
	classic, mixed bool
	first          *controller.Topic
	coordinator    raft.GroupID
	members        []*groupMember
	// joins counts the members that have started, and rebalances the changes that any has seen.
	joins, rebalances int
	// ending is set once the members are to leave for good.
	ending bool

	owners map[ownership]string
	ledger
}

func (r *run) beginGroups() {
	if r.SetGroupOptions(group.Options{Retention: forever, Session: groupSession}); r.rand.IntN(2) == 0 {
		return
	}
	for _, id := range pick(r.World, []string{"classic"}, []string{"consumer"}, []string{"mixed"}, []string{"mixed"}, []string{"classic", "consumer"}) {
		g := &consumerGroup{run: r, id: id, classic: id == "classic", mixed: id == "mixed", owners: map[ownership]string{}}
		r.consumers.groups = append(r.consumers.groups, g)
		r.insist(g.create)
		r.repeat(r.between(300*time.Millisecond, 5*time.Second), g.churn)
		r.repeat(max(r.pace, 100*time.Millisecond), g.work)
		r.repeat(r.between(2*time.Second, 20*time.Second), func() { r.strikeCoordinator(g.coordinator) })
	}
}

// create makes the coordinator, and a first offset, which keeps the group and its epochs for good.
func (g *consumerGroup) create(n *Node, done func(error)) {
	n.WithGroup(g.id, func(node *group.Node) {
		if len(n.Engine().Directory().Nodes) < g.run.minVoters {
			return
		}
		node.Create(g.id, adminTimeout, func(err error) {
			if err == nil {
				g.coordinator = n.coordinatorOf(g.id)
				g.run.After(0, func() { g.commit(g.run.guessLeader(g.coordinator), nil, firstPartition, func() { done(nil) }) })
			}
		})
	})
}

// churn has a member join, leave or die.
func (g *consumerGroup) churn() {
	switch r := g.run; {
	case r.resting() || !g.begun():
	case len(g.members) < 1+r.rand.IntN(5):
		g.startMember()
	default:
		pick(r.World, g.members...).stop(r.rand.IntN(3) > 0)
	}
}

// work has a member commit, or an administrator read.
func (g *consumerGroup) work() {
	r := g.run
	if r.resting() || len(g.members) == 0 {
		return
	}
	if m := pick(r.World, g.members...); r.rand.IntN(3) == 0 {
		g.fetch(pick(r.World, m.target, r.guessLeader(g.coordinator)), func() {})
	} else if len(m.owned) > 0 {
		g.commit(m.target, m, pick(r.World, m.owned...), func() {})
	}
}

// settled reports whether the members agree on an epoch, and own all that they should between them.
func (g *consumerGroup) settled() bool {
	leader, owned := g.run.Leader(g.coordinator), 0
	for _, m := range g.members {
		if owned += len(m.owned); m.epoch <= 0 || m.epoch != g.members[0].epoch {
			return false
		}
	}
	if leader == nil || g.classic {
		return leader != nil && owned == classicShares
	}
	if g.mixed {
		return owned == len(g.first.Groups)
	}
	for _, topic := range leader.Controller().Topics() {
		owned -= len(topic.Groups)
	}
	return owned == 0
}

// await waits for the coordinator to describe the group in a state, with just these members.
func (g *consumerGroup) await(state string) {
	r, described, retryAt := g.run, false, time.Duration(0)
	r.Await("the group "+g.id+" to be "+state, 2*progressLimit, func() bool {
		if r.now >= retryAt && (g.ending || g.settled()) {
			retryAt = r.now + 200*time.Millisecond
			g.describe(func(got string, members int) { described = got == state && members == len(g.members) })
		}
		return described && (g.ending || g.settled())
	})
}

func (r *run) endGroups() {
	groups := r.consumers.groups
	if len(groups) == 0 {
		return
	}
	r.RunFor(adminTimeout + time.Second) // for the last scratch topic to go
	for _, g := range groups {
		if len(g.members) == 0 {
			g.startMember()
		}
	}
	for _, g := range groups {
		g.await("Stable")
	}
	r.Reached["consumer group settled"]++
	r.checkFailoverAlone(pick(r.World, groups...))
	for _, g := range groups {
		g.ending = true
		for _, m := range slices.Clone(g.members) {
			m.stop(true)
		}
	}
	for _, g := range groups {
		g.await("Empty")
		read, retryAt := false, r.now
		r.Await("the offsets of "+g.id, progressLimit, func() bool {
			if r.now >= retryAt {
				retryAt = r.now + time.Second
				g.fetch(r.guessLeader(g.coordinator), func() { read = true })
			}
			return read
		})
	}
}

// checkFailoverAlone kills a settled group's coordinator, and waits for longer than a session.
func (r *run) checkFailoverAlone(g *consumerGroup) {
	r.RunFor(time.Second)
	g.await("Stable")
	before := g.rebalances
	r.AwaitLeader(g.coordinator).Kill()
	r.RunFor(groupSession + 2*time.Second)
	r.StartAll()
	if g.await("Stable"); g.rebalances != before {
		r.violate("a failover alone causes no rebalance", "the members of %s saw %d changes", g.id, g.rebalances-before)
	}
	r.Reached["coordinator failed over"]++
}

// An ownership is a partition in one generation or epoch.
type ownership struct {
	groupPartition
	epoch int32
}

// told checks what a member has just been told that it owns.
func (g *consumerGroup) told(m *groupMember, epoch int32, owned []groupPartition) {
	if epoch != m.epoch || !slices.Equal(owned, m.owned) {
		g.rebalances++
	}
	m.epoch, m.owned = epoch, owned
	for _, p := range owned {
		key, name := ownership{p, epoch}, cmp.Or(m.instance, m.id)
		if other, taken := g.owners[key]; taken && other != name {
			g.run.violate("a partition has one owner", "group %s: %s and %s own %v in epoch %d", g.id, other, name, p, epoch)
		}
		g.owners[key] = name
		for _, other := range g.members {
			// It has not let go, so it must have been put out.
			other.superseded = other.superseded || (other.epoch < epoch && slices.Contains(other.owned, p))
		}
	}
}
