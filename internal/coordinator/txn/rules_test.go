package txn_test

import (
	"math"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/coordinator/group"
	"github.com/quorlog/quorlog/internal/coordinator/txn"
)

func TestOffsetsTakeEffectOnlyWithTheCommit(t *testing.T) {
	inBothProtocols(t, func(s *stage, p *producer) {
		s.want("at first", s.state(id), "Empty")
		s.want("a commit of nothing", p.end(true), kerr.InvalidTxnState)
		p.write(5)
		s.wantOffset("unstable")
		s.want("a plain fetch, and the state", []any{s.offset((*group.Node).Fetch), s.state(id)}, []any{-1, "Ongoing"})
		s.want("commit", p.end(true), nil)
		p.write(6)
		s.want("abort", p.end(false), nil)
		s.wantOffset(5)
		s.want("at last", s.state(id), "CompleteAbort")
	})
}

func TestLaterWrittenOffsetStandsWhicheverCommitsLast(t *testing.T) {
	s := newStage(t, txn.Options{})
	first, second := s.newProducer(id, 5), s.newProducer(neighbours(1)[0], 5)
	first.write(1)
	second.write(2)
	s.want("commits", []error{second.end(true), first.end(true)}, []error{nil, nil})
	s.wantOffset(2)
	first.write(3)
	second.write(4)
	s.want("ends", []error{second.end(false), first.end(true)}, []error{nil, nil})
	s.wantOffset(3)
}

func TestTransactionCostsTheCoordinatorTwoEntries(t *testing.T) {
	inBothProtocols(t, func(s *stage, p *producer) {
		before, began := s.entries(), s.Now()
		for i := range int64(4) {
			p.write(i)
			s.want("commit", p.end(true), nil)
		}
		s.want("the entries", s.entries()-before <= 4*2+1, true)
		s.want("it waited for a timer", s.Now()-began > 80*time.Millisecond, false)
	})
}

// https://github.com/redpanda-data/redpanda/pull/3501
func TestRetriedCommitOfACommittedTransactionSucceeds(t *testing.T) {
	inBothProtocols(t, func(s *stage, p *producer) {
		p.write(5)
		sender := p.copy()
		s.want("commit", p.end(true), nil)
		for _, when := range []string{"while the markers travel", "after a failover"} {
			retry := sender.copy()
			s.want(when, []any{retry.end(true), retry.Producer}, []any{nil, p.Producer})
			s.want("an abort in its place", sender.copy().end(false), kerr.InvalidTxnState)
			s.failOver(s.coordinator)
		}
		s.wantOffset(5)
	})
}

// https://jepsen.io/analyses/bufstream-0.1.0
func TestLateEndTxnDoesNotEndTheNextTransaction(t *testing.T) {
	s := newStage(t, txn.Options{})
	p := s.newProducer(id, 5)
	p.write(1)
	late := p.copy()
	s.want("the commit's retry", p.end(true), nil)
	p.write(2)
	s.want("the late commit", late.end(true), kerr.ProducerFenced)
	s.want("a late write", late.sendOffset(late.offsetRequest(9))(), kerr.InvalidProducerEpoch)
	s.want("abort", p.end(false), nil)
	s.want("the late commit, later still", late.end(true), kerr.ProducerFenced)
	s.wantOffset(1)
}

func TestAbortOfNothingFencesAWriteOnItsWay(t *testing.T) {
	s := newStage(t, txn.Options{})
	p := s.newProducer(id, 5)
	late := p.copy()
	s.want("abort", p.end(false), nil)
	s.want("the late write", late.sendOffset(late.offsetRequest(9))(), kerr.InvalidProducerEpoch)
	s.wantOffset(-1)
}

func TestFirstProtocolRefusesAWriteOutsideTheTransaction(t *testing.T) {
	s := newStage(t, txn.Options{})
	p := s.newProducer(id, 4)
	s.want("before it is added", p.sendOffset(p.offsetRequest(1))(), kerr.TransactionAbortable)
	p.write(2)
	s.want("commit", p.end(true), nil)
	p.version = 3
	s.want("after it has ended", p.sendOffset(p.offsetRequest(3))(), kerr.InvalidTxnState)
	s.wantOffset(2)
}

func TestNewProducerAbortsAndFencesTheOld(t *testing.T) {
	inBothProtocols(t, func(s *stage, old *producer) {
		old.write(5)
		p := s.newProducer(id, old.version)
		s.want("the offset, at once", s.offset((*group.Node).FetchStable), -1)
		s.want("the old one's requests", []error{old.end(true), old.end(false), old.addOffsets(), old.init(), old.sendOffset(old.offsetRequest(6))()},
			[]error{kerr.ProducerFenced, kerr.ProducerFenced, kerr.ProducerFenced, kerr.ProducerFenced, kerr.InvalidProducerEpoch})
		old.version = 1
		s.want("for an old client", old.end(true), kerr.InvalidProducerEpoch)
		old.ID++
		s.want("with another's id", old.end(true), kerr.InvalidProducerIDMapping)
		p.write(7)
		s.want("commit", p.end(true), nil)
		s.wantOffset(7)
	})
}

func TestProducerMayRaiseItsOwnEpochAndAskTwice(t *testing.T) {
	s := newStage(t, txn.Options{})
	p := s.newProducer(id, 4)
	p.write(5)
	retry := p.copy()
	s.want("both", []any{p.init(), retry.init(), retry.Producer, p.Epoch}, []any{nil, nil, txn.Producer{ID: p.ID, Epoch: 1}, 1})
	s.wantOffset(-1)
}

func TestTimeoutAbortsAndKeepsTheRestFromCommitting(t *testing.T) {
	inBothProtocols(t, func(s *stage, p *producer) {
		p.write(5)
		s.RunFor(timeout / 2)
		s.failOver(s.coordinator)
		s.wantOffset("unstable")
		s.RunFor(timeout/2 - 2*time.Second)
		s.wantOffset(-1)
		s.want("going on", []error{p.addOffsets(), p.end(true)}, []error{kerr.ProducerFenced, kerr.ProducerFenced})
		s.want("starting afresh", []error{p.end(false), p.init()}, []error{nil, nil})
		p.write(6)
		s.want("commit", p.end(true), nil)
		s.wantOffset(6)
	})
}

func TestExhaustedEpochGivesANewProducerID(t *testing.T) {
	s := newStage(t, txn.Options{})
	p := &producer{stage: s, Producer: txn.Producer{ID: -1, Epoch: -1}, id: id, version: 5}
	s.newProducer(id, 5)
	send(s, s.leader(), func(n *txn.Node, request *kmsg.InitProducerIDRequest, done func(*kmsg.InitProducerIDResponse)) {
		for range math.MaxInt16 - 2 {
			n.Init(request, done)
		}
	}, p.initRequest())()
	s.want("the last epoch", []any{p.init(), p.Epoch}, []any{nil, math.MaxInt16 - 1})
	p.write(5)
	s.failOver(s.coordinator) // to a node with no producer ids at hand
	last := p.copy()
	s.want("commit", []any{p.end(true), p.ID != last.ID, p.Epoch}, []any{nil, true, 0})
	s.want("its retry", []any{last.end(true), last.Producer}, []any{nil, p.Producer})
	s.wantOffset(5)
	p.write(6)
	s.want("the next commit", p.end(true), nil)
	s.wantOffset(6)
}

func TestBadRequestsAreRefused(t *testing.T) {
	s := newStage(t, txn.Options{})
	p := s.newProducer(id, 5)
	for _, millis := range []int32{0, -1, 15*60_000 + 1} {
		request := p.initRequest()
		request.TransactionTimeoutMillis = millis
		s.want("a timeout", send(s, s.leader(), (*txn.Node).Init, request)().ErrorCode, kerr.InvalidTransactionTimeout.Code)
	}
	s.want("a long id", s.state(string(make([]byte, 1025))), kerr.InvalidRequest.Message)
	stranger := p.offsetRequest(1)
	stranger.MemberID, stranger.Generation = "gone", 3
	s.want("a member that the group lacks", p.sendOffset(stranger)(), kerr.IllegalGeneration)
	s.wantOffset(-1)
	added := send(s, s.leader(), (*txn.Node).AddPartitions, &kmsg.AddPartitionsToTxnRequest{
		TransactionalID: id, ProducerID: p.ID, ProducerEpoch: p.Epoch, Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: "events", Partitions: []int32{0, 1}}},
	})().Topics[0].Partitions
	s.want("one partition of two", []int16{added[0].ErrorCode, added[1].ErrorCode}, []int16{kerr.OperationNotAttempted.Code, kerr.UnknownTopicOrPartition.Code})
}
