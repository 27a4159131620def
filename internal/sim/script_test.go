package sim_test

import (
	"bytes"
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/partition"
	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/sim"
)

// A script is a running cluster with one partition on every node, led by node 1.
type script struct {
	*sim.World
	t     *testing.T
	group raft.GroupID
}

func play(t *testing.T, seed uint64, config sim.Config, story func(s *script)) {
	t.Helper()
	s := &script{World: sim.NewWorld(seed, config), t: t}
	s.tell(seed, func() {
		s.StartAll()
		var nodes []raft.NodeID
		for _, n := range s.Nodes() {
			nodes = append(nodes, n.ID)
		}
		s.group = s.CreatePartition("story", nodes...)
		s.agree()
		story(s)
	})
}

// tell turns a broken invariant into a failure with its trace.
func (s *script) tell(seed uint64, story func()) {
	s.t.Helper()
	defer func() {
		if cause := recover(); cause != nil {
			violation, known := cause.(*sim.Violation)
			if !known {
				panic(cause)
			}
			s.t.Fatalf("seed %d:\n%v", seed, violation)
		}
	}()
	story()
}

// playOften tells a story with several timings.
func playOften(t *testing.T, config sim.Config, story func(s *script)) {
	t.Helper()
	for seed := range uint64(8) {
		play(t, seed, config, story)
	}
}

var three = sim.Config{Nodes: 3}

func (s *script) raft(node raft.NodeID) *raft.Raft { return s.Node(node).Replica(s.group).Raft() }

func (s *script) agree() { s.AwaitAgreement(s.group, 10*time.Second) }

func (s *script) send(node raft.NodeID, b sim.Batch) *sim.Attempt {
	return s.Node(node).Produce(s.group, b)
}

func (s *script) outcome(a *sim.Attempt) *kerr.Error {
	s.Await("a write to end", time.Minute, func() bool { return a.Ended })
	return a.Err
}

func (s *script) write(node raft.NodeID, b sim.Batch) partition.Offset {
	s.t.Helper()
	a := s.send(node, b)
	s.want("the write's error", s.outcome(a), (*kerr.Error)(nil))
	return a.Offset
}

var anonymous = sim.Batch{Producer: -1}

func (s *script) want(what string, got, want any) {
	s.t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		s.t.Fatalf("%s is %v, want %v", what, got, want)
	}
}

func (s *script) transfer(group raft.GroupID, to raft.NodeID) {
	s.AwaitAgreement(group, 10*time.Second)
	leader := s.Leader(group)
	s.Await("the successor to be heard", time.Second, func() bool {
		_, up := leader.Engine().Node(to)
		return up
	})
	leader.Do(func(e *engine.Engine) { s.want("the transfer's error", e.Replica(group).Transfer(to), nil) })
	s.AwaitLeader(group, to)
}

// wantUndisturbed checks that nobody was evicted, sent a snapshot or alarmed.
func (s *script) wantUndisturbed() {
	s.t.Helper()
	s.agree()
	for _, n := range s.Nodes() {
		s.want("the voters", len(s.raft(n.ID).Config().Voters), len(s.Nodes()))
		s.want("the snapshots installed", n.Engine().Stats().SnapshotsInstalled, 0)
	}
	s.want("the warnings", s.Warnings, []string{})
}

// wantIdentical compares the replicas' logs, as read back, and their states.
func (s *script) wantIdentical() {
	s.t.Helper()
	s.agree()
	var first []byte
	for _, n := range s.Nodes() {
		var content bytes.Buffer
		s.dump(n, &content)
		if first == nil {
			first = content.Bytes()
		} else if !bytes.Equal(first, content.Bytes()) {
			s.t.Fatalf("node %d differs from node 1", n.ID)
		}
	}
}

func (s *script) dump(n *sim.Node, to io.Writer) {
	r := n.Replica(s.group)
	for next := raft.Index(1); next <= r.Raft().Log().Last; {
		from := next
		n.Do(func(*engine.Engine) {
			r.Read(from, r.Raft().Log().Last, 1<<20, func(entries raft.Entries, err error) {
				s.want("the read's error", err, nil)
				_, _ = to.Write(entries)
				next = entries.Last().Index() + 1
			})
		})
		s.Await("a read", time.Second, func() bool { return next > from })
	}
	write, _ := n.Partition(s.group).Snapshot()
	s.want("the snapshot's error", write(to), nil)
}
