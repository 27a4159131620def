package service

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/access"
	"github.com/quorlog/quorlog/internal/controller"
	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/host"
	"github.com/quorlog/quorlog/internal/memory"
	"github.com/quorlog/quorlog/internal/partition"
	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/witness"
)

// A Service is one running broker, less its listeners for clients.
type Service struct {
	host  *host.Host
	guard *access.Guard
	// id, dir and rack are this node's.
	id        int32
	dir, rack string
	memory    memory.Plan
	traffic   Traffic

	// The rest belongs to the engine's goroutine.
	engine     *engine.Engine
	controller *controller.Controller
	witness    *witness.Witness
	partitions map[raft.GroupID]*partition.Partition
	// followed is the last leader of each partition that has been read here as a follower.
	followed     map[raft.GroupID]engine.Leadership
	conditions   []*condition
	coordinators coordinators
	// gatheredBytes is what the fetches that are part way through a pass have read.
	// Past its bound, those that have something answer with that.
	gatheredBytes int
	sessions      sessions
	readAhead     readAhead
	catchUpPace   catchUpPace
	// answering counts the peers' queries under way.
	answering int
}

// Start starts a node that Kafka clients reach at self. With a replaceAfter of
// zero, a silent node is replaced after controller.DefaultReplaceAfter.
func Start(config host.Config, self Broker, replaceAfter time.Duration) (*Service, error) {
	config.Engine.Tended = true
	return start(config, self, replaceAfter)
}

func start(config host.Config, self Broker, replaceAfter time.Duration) (*Service, error) {
	s := &Service{
		id: int32(config.Engine.Store.Node), dir: config.Engine.Store.FS.String(), rack: self.Rack, memory: cmp.Or(config.Memory, memory.Ample()),
		partitions: map[raft.GroupID]*partition.Partition{}, followed: map[raft.GroupID]engine.Leadership{},
	}
	s.controller = controller.New(func(node raft.NodeID) bool {
		_, up := s.engine.Node(node)
		return up
	})
	s.controller.ReplicasPerNode = int(s.memory.Replicas / memory.ReplicaBytes)
	s.controller.Configured = func(group raft.GroupID, settings partition.Settings) {
		if p := s.partitions[group]; p != nil {
			p.Configure(settings)
		}
	}
	// With racks, consumers read from followers, which must not wait a heartbeat to hear of a commit.
	config.Engine.EagerCommit = self.Rack != ""
	config.Engine.Rack = self.Rack
	var err error
	if config.Engine.Info, err = json.Marshal(self); err != nil {
		return nil, err
	}
	config.Engine.App, config.Engine.Extension = (*app)(s), s.controller
	if s.host, err = host.Open(config); err != nil {
		return nil, err
	}
	s.engine = s.host.Engine()
	s.guard = access.NewGuard(s.controller.Policy(), s.confirmDirectory, s.engine.Logger())
	s.engine.Queried = s.onQuery
	s.sessions = sessions{engine: s.engine, limitBytes: s.memory.Sessions, byID: map[int32]*session{}}
	s.readAhead = readAhead{engine: s.engine, limitBytes: s.memory.ReadAhead, pieces: map[position]*piece{}}
	s.readAhead.lender.freeBytes.Store(int64(s.memory.ReadAhead))
	s.controller.Attach(s.engine, replaceAfter)
	if config.Engine.Tended {
		s.witness = witness.Attach(s.engine, s.controller, func(id raft.GroupID) *partition.Partition { return s.partitions[id] })
	}
	s.host.Start()
	return s, nil
}

// ID returns the node's.
func (s *Service) ID() int32 { return s.id }

// Host returns the running node.
func (s *Service) Host() *host.Host { return s.host }

// Memory returns the bounds of the node's parts.
func (s *Service) Memory() memory.Plan { return s.memory }

// Ready waits until the node has joined its cluster, and knows where clients
// reach at least so many brokers.
func (s *Service) Ready(ctx context.Context, brokers int) error {
	return s.host.Call(ctx, func(done func(error)) {
		s.when(func() bool { return ctx.Err() != nil || (s.engine.Ready() && len(s.liveBrokers()) >= brokers) },
			raft.Never/2, func() { done(s.engine.Err()) })
	})
}

// call runs f on the engine's goroutine and waits for it to finish, whatever
// the caller's context says, since f fills in the caller's memory. Every f
// ends in bounded time.
func (s *Service) call(f func(finish func())) error {
	return s.host.Call(context.Background(), func(done func(error)) { f(func() { done(nil) }) })
}

// app is the Service as the engine sees it.
type app Service

func (a *app) Opened(r *engine.Replica) {
	if (*Service)(a).openCoordinator(r) {
		return
	}
	a.partitions[r.ID()] = partition.Open(r)
	(*Service)(a).transactions().WatchPartition(a.partitions[r.ID()])
	a.partitions[r.ID()].Configure(a.controller.SettingsOf(r.ID()))
	changed := r.Changed
	r.Changed = func() {
		if changed(); r.Err() != nil && a.partitions[r.ID()] != nil && a.partitions[r.ID()].Replica() == r {
			delete(a.partitions, r.ID())
			delete(a.followed, r.ID())
		}
	}
}

func (a *app) Changed() {
	if a.engine.Err() != nil {
		a.readAhead.dropAll()
	}
	for _, c := range slices.Clone(a.conditions) {
		if c.holds() || a.engine.Err() != nil {
			(*Service)(a).fulfil(c)
		}
	}
}

type condition struct {
	holds func() bool
	done  func()
	timer *engine.Timer
}

// when calls done once holds does, the time is up or the node stops. The
// condition is checked whenever metadata, leaders or the live nodes change.
func (s *Service) when(holds func() bool, timeout time.Duration, done func()) {
	if holds() || s.engine.Err() != nil {
		done()
		return
	}
	c := &condition{holds: holds, done: done}
	c.timer = s.engine.After(timeout, func() { s.fulfil(c) })
	s.conditions = append(s.conditions, c)
}

func (s *Service) fulfil(c *condition) {
	c.timer.Stop()
	s.conditions = slices.DeleteFunc(s.conditions, func(other *condition) bool { return other == c })
	c.done()
}

// A located partition is one that exists. Its replica is nil if this node has none.
type located struct {
	topic   *controller.Topic
	group   raft.GroupID
	replica *partition.Partition
}

func (s *Service) locate(ref PartitionRef) (located, *kerr.Error) {
	topic := s.controller.Topic(ref.Topic.Name, ref.Topic.ID)
	switch {
	case topic == nil:
		return located{}, unknownTopic(ref.Topic)
	case ref.Partition < 0 || int(ref.Partition) >= len(topic.Groups):
		return located{}, kerr.UnknownTopicOrPartition
	}
	group := topic.Groups[ref.Partition]
	return located{topic: topic, group: group, replica: s.partitions[group]}, nil
}

func unknownTopic(ref TopicRef) *kerr.Error {
	if ref.ID != [16]byte{} {
		return kerr.UnknownTopicID
	}
	return kerr.UnknownTopicOrPartition
}

// lead finds a partition that this node serves, in the epoch that the client knows.
func (s *Service) lead(ref PartitionRef, clientEpoch int32) (*partition.Partition, *kerr.Error) {
	found, err := s.locate(ref)
	if err != nil {
		return nil, err
	}
	if found.replica == nil || found.replica.Epoch() < 0 {
		return nil, kerr.NotLeaderForPartition
	}
	return found.replica, checkEpoch(clientEpoch, found.replica.Epoch())
}

func checkEpoch(clientEpoch, epoch int32) *kerr.Error {
	switch {
	case clientEpoch < 0 || clientEpoch == epoch:
		return nil
	case clientEpoch < epoch:
		return kerr.FencedLeaderEpoch
	default:
		return kerr.UnknownLeaderEpoch
	}
}

// whenReadable calls resume once a partition that this node has just come to lead serves.
func (s *Service) whenReadable(ref PartitionRef, resume func()) {
	if found, _ := s.locate(ref); found.replica != nil {
		found.replica.WhenReadable(resume)
	} else {
		resume()
	}
}

// forEach starts one piece of work for each index, and calls finish after the last ends.
func forEach(count int, work func(i int, done func()), finish func()) {
	left := count + 1
	done := func() {
		if left--; left == 0 {
			finish()
		}
	}
	for i := range count {
		work(i, done)
	}
	done()
}
