package main

import (
	"errors"
	"io"
	"path/filepath"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/quorlog/quorlog"
	"github.com/quorlog/quorlog/bench/features"
	"github.com/quorlog/quorlog/broker"
)

var (
	founders = []int{1, 2, 3}
	command  = make([]byte, 128)
)

// manyGroups takes n groups through their lives. Calls on all of them are made 16 at a time.
func manyGroups(s *stage, n int) {
	onEach := func(id int, call func(member) error) error {
		return features.Each(n, func(i int) error { return call(s.members[id][i]) })
	}
	s.Once("open", func() error { return s.open(founders...) })
	s.Once("create", func() error {
		if err := s.join(n, founders); err != nil {
			return err
		}
		return onEach(1, func(m member) error { return s.propose(m, 1) })
	})
	s.Repeat("barrier", func() error { return s.counted(2, 1) })
	s.Repeat("list", func() error {
		names, err := s.nodes[2].Groups(s.ctx)
		return features.Expect(len(names), n, err)
	})
	s.Do("gather the leaders", func() error { return onEach(1, func(m member) error { return s.transfer(m, 1) }) })
	s.Once("transfer-leadership", func() error { return onEach(2, func(m member) error { return s.transfer(m, 2) }) })
	s.Once("snapshot", func() error { return onEach(2, func(m member) error { return m.Group.Snapshot(s.ctx) }) })
	s.reopen(n, 1)
	s.addMember(n, 1)
	s.Once("delete", func() error {
		return onEach(1, func(m member) error { return s.nodes[1].DeleteGroup(s.ctx, m.Name()) })
	})
}

// longLog has one group that keeps all of its n commands.
func longLog(s *stage, n int) {
	s.oneGroup(quorlog.RetainLog())
	s.Once("propose-async-on-follower", func() error { return s.propose(s.members[2][0], n) })
	s.Repeat("entries", func() error {
		read := 0
		for entry, err := range s.members[2][0].Entries(s.ctx, 1) {
			if read++; err != nil || len(entry.Command) != len(command) || read == n {
				return features.Expect(len(entry.Command), len(command), err)
			}
		}
		return errors.New("the entries ended")
	})
	for _, on := range []struct {
		role string
		id   int
	}{{"leader", 1}, {"follower", 2}} {
		s.Repeat("propose-on-"+on.role, func() error { n++; return s.propose(s.members[on.id][0], 1) })
		s.Repeat("barrier-on-"+on.role, func() error { return s.counted(on.id, n) })
	}
	s.reopen(1, n, quorlog.RetainLog())
	s.addMember(1, n, quorlog.RetainLog())
}

// largeState has one group whose snapshots are of n bytes.
func largeState(s *stage, n int) {
	s.oneGroup()
	s.Do("fill the state", func() error {
		for _, id := range founders {
			s.members[id][0].ballast.Store(int64(n))
		}
		return s.propose(s.members[1][0], 1)
	})
	s.Once("snapshot", func() error { return s.members[1][0].Group.Snapshot(s.ctx) })
	s.Do("take the other snapshots", func() error {
		return errors.Join(s.counted(2, 1), s.counted(3, 1), s.members[2][0].Group.Snapshot(s.ctx), s.members[3][0].Group.Snapshot(s.ctx))
	})
	s.Once("export-and-import", func() error {
		from, to := io.Pipe()
		go func() { to.CloseWithError(s.members[1][0].Export(s.ctx, to)) }()
		return s.nodes[1].Import(s.ctx, "imported", from)
	})
	s.Do("check the import", func() error {
		var imported counter
		group, err := s.nodes[2].Group("imported", &imported, quorlog.JoinOnly())
		if err == nil {
			err = group.Barrier(s.ctx)
		}
		return features.Expect([2]int64{imported.count.Load(), imported.ballast.Load()}, [2]int64{1, int64(n)}, err)
	})
	s.reopen(1, 1)
	s.addMember(1, 1)
	s.Do("check the state", func() error { return features.Expect(s.members[newcomer][0].ballast.Load(), int64(n)) })
}

// oneGroup starts a group that node 1 leads.
func (s *stage) oneGroup(options ...quorlog.GroupOption) {
	s.Do("open", func() error { return s.open(founders...) })
	s.Do("create", func() error { return s.join(1, founders, options...) })
	s.Do("choose the leader", func() error { return s.transfer(s.members[1][0], 1) })
}

func (s *stage) propose(m member, n int) error {
	var last *quorlog.Future
	for range n {
		last = m.ProposeAsync(s.ctx, command)
	}
	_, err := last.Wait(s.ctx)
	return err
}

func (s *stage) transfer(m member, to int) error {
	if err := m.TransferLeadership(s.ctx, to); err != nil {
		return err
	}
	return features.Until(s.ctx, func() error {
		status, err := m.Status(s.ctx)
		return features.Expect(status.Leader, to, err)
	})
}

// reopen ends when one node has read every group's state.
func (s *stage) reopen(groups, commands int, options ...quorlog.GroupOption) {
	s.Once("close", func() error { return s.close(founders...) })
	s.Once("reopen", func() error {
		if err := s.open(founders...); err != nil {
			return err
		}
		return errors.Join(s.join(groups, founders, options...), s.counted(1, commands))
	})
}

// addMember makes a new node a voter in every group, and ends when it has read their state.
func (s *stage) addMember(groups, commands int, options ...quorlog.GroupOption) {
	s.Do("open a newcomer", func() error { return s.open(newcomer) })
	s.Once("add-voter", func() error {
		return errors.Join(s.join(groups, []int{newcomer}, options...),
			features.Each(groups, func(i int) error { return s.members[1][i].AddVoter(s.ctx, newcomer) }), s.counted(newcomer, commands))
	})
}

// startBroker starts a cluster with a topic of n partitions, as a test would, and ends at the first acknowledgement.
func startBroker(s *stage, n int) {
	for _, kind := range []struct {
		name   string
		config broker.ClusterConfig
	}{{"1-node-in-memory", broker.ClusterConfig{}}, {"3-nodes-on-disk", broker.ClusterConfig{Nodes: 3, Dir: filepath.Join(s.dir, "brokers")}}} {
		var started *broker.Cluster
		s.Once("start-"+kind.name, func() (err error) {
			kind.config.Topics = []broker.Topic{{Name: "orders", Partitions: n}}
			if started, err = broker.Start(kind.config); err != nil {
				return err
			}
			client, err := kgo.NewClient(kgo.SeedBrokers(started.Addrs()...), kgo.ProducerLinger(0))
			if err != nil {
				return err
			}
			defer client.Close()
			return client.ProduceSync(s.ctx, &kgo.Record{Topic: "orders"}).FirstErr()
		})
		s.Once("close-"+kind.name, func() error { return started.Close() })
	}
}
