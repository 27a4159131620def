package partition_test

import (
	"bytes"
	"io"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/batch/batchtest"
	"github.com/quorlog/quorlog/internal/command"
	"github.com/quorlog/quorlog/internal/coordinator"
	"github.com/quorlog/quorlog/internal/coordinator/group"
	"github.com/quorlog/quorlog/internal/coordinator/txn"
	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/fuzztest"
	"github.com/quorlog/quorlog/internal/host"
	"github.com/quorlog/quorlog/internal/partition"
	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/service"
	"github.com/quorlog/quorlog/internal/store"
	"github.com/quorlog/quorlog/internal/store/vfs"
)

// A sample is a state machine, and the log that made it.
type sample struct {
	machine func() engine.Machine
	log     raft.Entries
}

// brokerSamples uses a node for a while, and returns the machines of its groups once it has stopped.
func brokerSamples(f *testing.F) (samples []sample) {
	ctx, topic, done := f.Context(), service.TopicRef{Name: "t"}, make(chan struct{}, 1)
	node, err := service.Start(host.Config{Engine: engine.Options{Store: store.Options{FS: vfs.NewMemory(), Node: 1}}}, service.Broker{ID: 1}, 0)
	if err != nil || node.Ready(ctx, 1) != nil {
		f.Fatal(err)
	}
	defer node.Host().Close()
	node.CreateTopics(ctx, []service.NewTopic{{Name: "gone", Partitions: 1, Replicas: 1}}, false)
	node.DeleteTopics(ctx, []service.TopicRef{{Name: "gone"}})
	node.CreateTopics(ctx, []service.NewTopic{{Name: "t", Partitions: 1, Replicas: 1, Configs: map[string]string{"retention.ms": "-1"}}}, false)
	producer, _ := node.NewProducerID(ctx) // What fails here leaves a log that is too short.
	for sequence := range int32(2) {
		write := service.Write{PartitionRef: service.PartitionRef{Topic: topic}, Batch: batchtest.New(producer, 0, sequence, 1000, []byte("value"))}
		node.Produce(&service.Produce{Writes: []service.Write{write}, Done: func() { done <- struct{}{} }})
		<-done
	}
	_ = node.DeleteRecords(ctx, []service.Trim{{PartitionRef: service.PartitionRef{Topic: topic}, Offset: 1}})
	_, _ = node.FindCoordinators(ctx, coordinator.Transactions, []string{"id"})
	node.WithTransactions(func(n *txn.Node) {
		n.Init(&kmsg.InitProducerIDRequest{Version: 4, TransactionalID: new("id"), TransactionTimeoutMillis: 60_000, ProducerID: -1, ProducerEpoch: -1}, func(r *kmsg.InitProducerIDResponse) {
			topics := []kmsg.AddPartitionsToTxnRequestTopic{{Topic: "t", Partitions: []int32{0}}}
			add := &kmsg.AddPartitionsToTxnRequest{TransactionalID: "id", ProducerID: r.ProducerID, ProducerEpoch: r.ProducerEpoch, Topics: topics}
			n.AddPartitions(add, func(*kmsg.AddPartitionsToTxnResponse) {
				end := &kmsg.EndTxnRequest{TransactionalID: "id", ProducerID: r.ProducerID, ProducerEpoch: r.ProducerEpoch}
				n.End(end, func(*kmsg.EndTxnResponse) { done <- struct{}{} })
			})
		})
	})
	<-done
	_, _ = node.FindCoordinators(ctx, coordinator.Groups, []string{"g"})
	node.WithGroups(func(n *group.Node) {
		offsets := []kmsg.OffsetCommitRequestTopic{{Topic: "t", Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: 1, Metadata: new("note")}}}}
		n.Commit(&kmsg.OffsetCommitRequest{Version: 8, Group: "g", Generation: -1, Topics: offsets}, func(*kmsg.OffsetCommitResponse) {
			join := &kmsg.ConsumerGroupHeartbeatRequest{Version: 1, Group: "g", MemberID: "m", RebalanceTimeoutMillis: 1000, SubscribedTopicNames: []string{"t"}, Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{}}
			n.ConsumerHeartbeat(group.Client{ID: "c"}, join, func(*kmsg.ConsumerGroupHeartbeatResponse) { done <- struct{}{} })
		})
	})
	<-done
	for id, more := raft.GroupID(0), true; more; id++ {
		var s sample
		for err, next := error(nil), raft.Index(1); err == nil; next++ {
			err = node.Host().Call(ctx, func(done func(error)) {
				e := node.Host().Engine()
				r := e.Replica(id)
				if more = id < e.Directory().NextGroup; r == nil {
					done(io.EOF)
					return
				}
				r.Intercept(func(m engine.Machine) engine.Machine { s.machine = func() engine.Machine { return m }; return m })
				next = max(next, r.Raft().Log().Base.Index+1)
				r.Read(next, next, 1, func(entry raft.Entries, err error) { s.log = append(s.log, entry...); done(err) })
			})
		}
		if len(s.log) > 0 && s.log.Last().Index() >= 3 {
			samples = append(samples, s)
		}
	}
	if len(samples) < 4 {
		f.Fatalf("only %d logs have entries", len(samples))
	}
	return samples
}

// echo is a library user's state, which answers each command with itself.
type echo struct{}

func (echo) Snapshot() (func(io.Writer) error, error) { return engine.WriteBytes(nil), nil }
func (echo) Restore(raft.Index, io.Reader) error      { return nil }

func (echo) Apply(commands []command.Command) error {
	for i := range commands {
		commands[i].Result = commands[i].Data
	}
	return nil
}

func librarySample() (s sample) {
	for index := range raft.Index(3) {
		s.log = raft.AppendEntry(s.log, raft.Position{Term: 1, Index: index + 1}, raft.KindData, []byte("\x01session!\x01\x03keycommand"))
	}
	s.machine = func() engine.Machine { return command.NewMachine(echo{}, command.Options{Keys: 4, ResultBytes: 32}) }
	return s
}

func snapshotOf(t testing.TB, m engine.Machine) []byte {
	var snapshot bytes.Buffer
	write, err := m.Snapshot()
	if err != nil || write(&snapshot) != nil {
		t.Fatalf("the snapshot failed: %v", err)
	}
	return snapshot.Bytes()
}

func restore(m engine.Machine, snapshot []byte) error {
	adopt, err := m.Restore(raft.Position{Term: 1, Index: 100}, bytes.NewReader(snapshot))
	if err == nil && adopt != nil {
		err = adopt()
	}
	return err
}

// FuzzMachines gives a snapshot and then an entry to the directory with its controller, a partition, either
// coordinator or the library's machine. Each must refuse them, or else have a state that survives a snapshot.
// It is in this package because only a partition's snapshot has a part that Restore does not read.
func FuzzMachines(f *testing.F) {
	samples := append(brokerSamples(f), librarySample())
	for i, s := range samples {
		m := s.machine()
		if i == len(samples)-1 && m.Apply(s.log) != nil {
			f.Fatal("the library's log is refused")
		}
		for entry := range s.log.All() {
			f.Add(uint8(i), snapshotOf(f, m), entry.Payload())
		}
	}
	f.Add(uint8(len(samples)), partition.CompactedSample(batchtest.New(-1, -1, -1, 1000, nil)), []byte{1})
	f.Fuzz(func(t *testing.T, which uint8, snapshot, payload []byte) {
		fuzztest.WantAllocationBelow(t, 1024*(len(snapshot)+len(payload)), func() {
			if int(which) >= len(samples) {
				snapshot = bytes.Clone(snapshot)
				fuzztest.SealEntries(snapshot)
				entries, _ := partition.ReadCompacted(snapshot, raft.Index(len(payload)))
				for entry := range entries.All() {
					if entry.Index() < raft.Index(len(payload)) {
						t.Fatalf("a read from %d gives entry %d", len(payload), entry.Index())
					}
				}
				return
			}
			m := samples[which].machine()
			if restore(m, snapshot) != nil || m.Apply(raft.AppendEntry(nil, raft.Position{Term: 2, Index: 101}, raft.KindData, payload)) != nil {
				return
			}
			taken := snapshotOf(t, m)
			m = samples[which].machine()
			if err := restore(m, taken); err != nil || !bytes.Equal(snapshotOf(t, m), taken) {
				t.Fatalf("snapshot %q was restored as %q: %v", taken, snapshotOf(t, m), err)
			}
		})
	})
}
