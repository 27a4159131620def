package txn_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/coordinator"
	"github.com/quorlog/quorlog/internal/coordinator/group"
	"github.com/quorlog/quorlog/internal/coordinator/txn"
	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/sim"
)

const (
	id      = "payments"
	readers = "readers"
	timeout = 10 * time.Second
)

// A stage is a simulated cluster with the topic "events", the coordinator of id, and that of the
// group readers, which leads on another node. What a transaction did shows in that group's offset.
type stage struct {
	*sim.World
	t                          *testing.T
	events, coordinator, group raft.GroupID
}

func newStage(t *testing.T, options txn.Options) *stage {
	t.Parallel()
	s := &stage{World: sim.NewWorld(1, sim.Config{Nodes: 3, Transactions: options}), t: t}
	s.StartAll()
	s.AwaitLeader(engine.DirectoryGroup)
	s.events, s.group = s.CreatePartition("events", 1, 2, 3), s.CreateCoordinator(readers)
	s.Node(1).Do(func(e *engine.Engine) {
		coordinator.Transactions.Create(e, id, time.Second, func(error) {
			record, _ := e.Directory().Group(coordinator.Transactions.NameOf(id))
			s.coordinator = record.ID
		})
	})
	s.Await("the coordinator", time.Second, func() bool { return s.coordinator != 0 })
	s.AwaitAgreement(s.coordinator, time.Second)
	s.want("the coordinators share a node", s.leader() == s.AwaitLeader(s.group), false)
	return s
}

// inBothProtocols runs a test with the versions of each.
func inBothProtocols(t *testing.T, test func(*stage, *producer)) {
	for protocol, version := range map[string]int16{"first": 4, "second": 5} {
		t.Run(protocol, func(t *testing.T) {
			s := newStage(t, txn.Options{})
			test(s, s.newProducer(id, version))
		})
	}
}

func (s *stage) want(what string, got, want any) {
	s.t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		s.t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func (s *stage) leader() *sim.Node { return s.AwaitLeader(s.coordinator) }

func (s *stage) entries() raft.Index { return s.leader().Replica(s.coordinator).Raft().Log().Last }

// failOver kills a Raft group's leader, and starts it again once another leads.
func (s *stage) failOver(which raft.GroupID) {
	s.AwaitLeader(which).Kill()
	s.AwaitLeader(which)
	s.StartAll()
	s.RunFor(time.Second)
}

// send returns a function that waits for the answer.
func send[Q, R any](s *stage, to *sim.Node, api func(*txn.Node, Q, func(R)), request Q) func() R {
	var answer *R
	to.WithTransactions(func(n *txn.Node) { api(n, request, func(r R) { answer = &r }) })
	return func() R {
		s.Await("an answer", time.Minute, func() bool { return answer != nil })
		return *answer
	}
}

func (s *stage) state(id string) string {
	d := send(s, s.leader(), (*txn.Node).Describe, id)()
	if d.ErrorCode != 0 {
		return kerr.TypedErrorForCode(d.ErrorCode).Message
	}
	return d.State
}

func (s *stage) offset(fetch func(*group.Node, kmsg.OffsetFetchRequestGroup, func(kmsg.OffsetFetchResponseGroup))) (offset string) {
	request := kmsg.OffsetFetchRequestGroup{Group: readers, MemberEpoch: -1, Topics: []kmsg.OffsetFetchRequestGroupTopic{{Topic: "events", Partitions: []int32{0}}}}
	s.AwaitLeader(s.group).WithGroup(readers, func(n *group.Node) {
		fetch(n, request, func(r kmsg.OffsetFetchResponseGroup) {
			s.want("OffsetFetch", r.ErrorCode, 0)
			if offset = fmt.Sprint(r.Topics[0].Partitions[0].Offset); r.Topics[0].Partitions[0].ErrorCode == kerr.UnstableOffsetCommit.Code {
				offset = "unstable"
			}
		})
	})
	s.Await("the offset", time.Minute, func() bool { return offset != "" })
	return offset
}

// wantOffset gives markers time to arrive.
func (s *stage) wantOffset(want any) {
	s.t.Helper()
	s.RunFor(time.Second)
	s.want("the stable offset", s.offset((*group.Node).FetchStable), want)
}

// A producer speaks the second protocol if its version is 5.
type producer struct {
	*stage
	txn.Producer
	id      string
	version int16
}

func (s *stage) newProducer(id string, version int16) *producer {
	s.t.Helper()
	p := &producer{stage: s, Producer: txn.Producer{ID: -1, Epoch: -1}, id: id, version: version}
	s.want("InitProducerId", p.init(), nil)
	return p
}

func (p *producer) initRequest() *kmsg.InitProducerIDRequest {
	return &kmsg.InitProducerIDRequest{Version: 5, TransactionalID: &p.id, TransactionTimeoutMillis: int32(timeout.Milliseconds()), ProducerID: p.ID, ProducerEpoch: p.Epoch}
}

func (p *producer) init() error {
	r := send(p.stage, p.leader(), (*txn.Node).Init, p.initRequest())()
	if r.ErrorCode == 0 {
		p.Producer = txn.Producer{ID: r.ProducerID, Epoch: r.ProducerEpoch}
	}
	return kerr.ErrorForCode(r.ErrorCode)
}

func (p *producer) addOffsets() error {
	request := &kmsg.AddOffsetsToTxnRequest{Version: 4, TransactionalID: p.id, ProducerID: p.ID, ProducerEpoch: p.Epoch, Group: readers}
	return kerr.ErrorForCode(send(p.stage, p.leader(), (*txn.Node).AddOffsets, request)().ErrorCode)
}

func (p *producer) offsetRequest(offset int64) *kmsg.TxnOffsetCommitRequest {
	return &kmsg.TxnOffsetCommitRequest{
		Version: p.version, TransactionalID: p.id, ProducerID: p.ID, ProducerEpoch: p.Epoch, Group: readers, Generation: -1,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: "events", Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: offset}}}},
	}
}

func (p *producer) sendOffset(request *kmsg.TxnOffsetCommitRequest) func() error {
	answer := send(p.stage, p.AwaitLeader(p.group), (*txn.Node).CommitOffsets, request)
	return func() error { return kerr.ErrorForCode(answer().Topics[0].Partitions[0].ErrorCode) }
}

// write puts an offset in the transaction, which it begins if need be.
func (p *producer) write(offset int64) {
	p.t.Helper()
	if p.version < 5 {
		p.want("AddOffsetsToTxn", p.addOffsets(), nil)
	}
	p.want("TxnOffsetCommit", p.sendOffset(p.offsetRequest(offset))(), nil)
}

func (p *producer) end(commit bool) error {
	request := &kmsg.EndTxnRequest{Version: p.version, TransactionalID: p.id, ProducerID: p.ID, ProducerEpoch: p.Epoch, Commit: commit}
	r := send(p.stage, p.leader(), (*txn.Node).End, request)()
	if r.ErrorCode == 0 && p.version >= 5 {
		p.Producer = txn.Producer{ID: r.ProducerID, Epoch: r.ProducerEpoch}
	}
	return kerr.ErrorForCode(r.ErrorCode)
}

// copy is the producer as it is now, for the requests that come late or twice.
func (p *producer) copy() *producer { return new(*p) }

// neighbours returns ids that have the same coordinator as id.
func neighbours(count int) (ids []string) {
	for i := 0; len(ids) < count; i++ {
		if other := fmt.Sprint("id-", i); coordinator.IndexOf(other) == coordinator.IndexOf(id) {
			ids = append(ids, other)
		}
	}
	return ids
}
