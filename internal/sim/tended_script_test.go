package sim_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/controller"
	"github.com/quorlog/quorlog/internal/coordinator/group"
	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/partition"
	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/sim"
)

const replaceAfter = 8 * time.Second

// tend tells a story of a cluster that looks after itself. It begins with the founders up, and no topic.
func tend(t *testing.T, config sim.Config, story func(s *script)) {
	t.Helper()
	config.ReplaceAfter = replaceAfter
	if config.Founders == 0 {
		config.Founders = config.Nodes
	}
	for seed := range uint64(2) {
		s := &script{World: sim.NewWorld(seed, config), t: t}
		s.tell(seed, func() {
			s.start(s.Nodes()[:config.Founders]...)
			story(s)
		})
	}
}

func (s *script) start(nodes ...*sim.Node) {
	for _, n := range nodes {
		n.Start()
	}
	s.Await("nodes to be ready", 10*time.Second, func() bool {
		return !slices.ContainsFunc(nodes, func(n *sim.Node) bool { return !n.Up() || !n.Engine().Ready() })
	})
}

func (s *script) anyNode() *sim.Node {
	return s.Nodes()[slices.IndexFunc(s.Nodes(), (*sim.Node).Up)]
}

func (s *script) controller() *sim.Node { return s.AwaitLeader(engine.DirectoryGroup) }

func (s *script) record(group raft.GroupID) engine.GroupRecord {
	return s.controller().Engine().Directory().Groups[group]
}

func (s *script) state(node raft.NodeID) engine.NodeState {
	record, _ := s.controller().Engine().Directory().Node(node)
	return record.NodeState
}

// eventually is for conditions that themselves let time pass.
func (s *script) eventually(what string, limit time.Duration, holds func() bool) {
	s.t.Helper()
	for deadline := s.Now() + limit; !holds(); s.RunFor(20 * time.Millisecond) {
		if s.Now() > deadline {
			s.t.Fatalf("after %v, still waiting for %s: %+v", limit, what, s.Directory())
		}
	}
}

func (s *script) createTopic(name string, partitions, replicas int) (groups []raft.GroupID) {
	s.t.Helper()
	s.controller().CreateTopic(s.NewTopic(name, partitions, replicas), func(created []raft.GroupID, err error) {
		s.want("the creation's error", err, nil)
		groups = created
	})
	s.Await("the topic", 5*time.Second, func() bool { return groups != nil })
	for _, group := range groups {
		s.AwaitLeader(group)
	}
	return groups
}

func (s *script) createCoordinator(id string) raft.GroupID {
	n := s.anyNode()
	n.WithGroup(id, func(node *group.Node) { node.Create(id, time.Second, func(error) {}) })
	s.RunFor(time.Second)
	record, created := n.Engine().Directory().Group(group.CoordinatorOf(id))
	s.want("whether the coordinator exists", created, true)
	return record.ID
}

func (s *script) operate(request controller.Request) (reply controller.Reply) {
	s.t.Helper()
	ended := false
	s.anyNode().Operate(request, func(got controller.Reply, err error) {
		s.want("the request's error", err, nil)
		reply, ended = got, true
	})
	s.Await("an answer", 10*time.Second, func() bool { return ended })
	return reply
}

func (s *script) status() *controller.Status {
	return s.operate(controller.Request{Status: true}).Status
}

func (s *script) reassign(r controller.Reassignment) {
	s.t.Helper()
	s.want("the reassignment's error", s.operate(controller.Request{Reassign: []controller.Reassignment{r}}).Errs[0], (*kerr.Error)(nil))
}

func (s *script) awaitVoters(group raft.GroupID, limit time.Duration, voters ...raft.NodeID) {
	s.t.Helper()
	s.eventually(fmt.Sprint("voters ", voters), limit, func() bool {
		var now []raft.NodeID
		for _, m := range s.AwaitLeader(group).Replica(group).Raft().Config().Voters {
			now = append(now, m.Node)
		}
		slices.Sort(now)
		return slices.Equal(now, voters) && !s.record(group).Unsettled
	})
}

// A writer keeps one write in flight. As a Kafka client does, it follows a
// refusal to the leader that it names, and otherwise backs off and asks again.
type writer struct {
	*script
	group        raft.GroupID
	batch        sim.Batch
	target       *sim.Node
	offsets      []partition.Offset
	failures     int
	last         time.Duration
	longestStall time.Duration
	stopped      bool
}

func (s *script) keepWriting(b sim.Batch, groups ...raft.GroupID) (writers []*writer) {
	for _, group := range groups {
		w := &writer{script: s, group: group, batch: b, target: s.AwaitLeader(group), last: s.Now()}
		writers = append(writers, w)
		w.send()
	}
	return writers
}

func (w *writer) send() {
	if w.stopped {
		return
	}
	attempt, sent := w.target.Produce(w.group, w.batch), w.Now()
	var check func()
	check = func() {
		switch {
		case attempt.Ended && attempt.Err == nil:
			w.offsets, w.longestStall, w.last = append(w.offsets, attempt.Offset), max(w.longestStall, w.Now()-w.last), w.Now()
			w.After(30*time.Millisecond, w.send)
		case attempt.Ended && attempt.Err == kerr.NotLeaderForPartition && w.target.Up() && w.ask(w.target):
			w.send()
		case attempt.Ended || !w.target.Up() || w.Now()-sent > 2*time.Second:
			w.failures++
			w.After(100*time.Millisecond, func() {
				for _, n := range w.Nodes() {
					if n.Up() && n != w.target && w.ask(n) {
						break
					}
				}
				w.send()
			})
		default:
			w.After(5*time.Millisecond, check)
		}
	}
	w.After(5*time.Millisecond, check)
}

func (w *writer) ask(n *sim.Node) bool {
	leader := n.Engine().Leadership(w.group).Leader
	if leader != 0 {
		w.target = w.Node(leader)
	}
	return leader != 0
}

// wantAllKept wants one more write from each writer, stops it, and finds all that it was told in the leader's log.
func (s *script) wantAllKept(writers []*writer) {
	s.t.Helper()
	since := s.Now()
	for _, w := range writers {
		s.Await("a write", 10*time.Second, func() bool { return w.last > since })
		w.stopped = true
		leader := s.AwaitLeader(w.group)
		kept := slices.IsSorted(w.offsets) && len(slices.Compact(slices.Clone(w.offsets))) == len(w.offsets)
		s.want("whether every offset is kept", kept && leader.Partition(w.group).End() > w.offsets[len(w.offsets)-1], true)
		s.group = w.group
		_, err := s.fetch(leader.ID, w.offsets[0])
		s.want("the error in fetching the first", err, nil)
	}
}
