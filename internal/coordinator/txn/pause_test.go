package txn_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/quorlog/quorlog/internal/coordinator/txn"
)

// startCount asks through the coordinator's leader. The count is -1 if it fails.
func (s *stage) startCount(how func(*txn.Node, func(int64, *kerr.Error))) func() int64 {
	return send(s, s.leader(), func(n *txn.Node, _ struct{}, done func(int64)) {
		how(n, func(count int64, err *kerr.Error) {
			if err != nil {
				count = -1
			}
			done(count)
		})
	}, struct{}{})
}

func (s *stage) count(how func(*txn.Node, func(int64, *kerr.Error))) int64 {
	count := s.startCount(how)()
	s.want("whether the commits are counted", count > 0, true)
	return count
}

func (p *producer) startCommit() func() *kmsg.EndTxnResponse {
	return send(p.stage, p.leader(), (*txn.Node).End, &kmsg.EndTxnRequest{Version: p.version, TransactionalID: p.id, ProducerID: p.ID, ProducerEpoch: p.Epoch, Commit: true})
}

func TestACommitWaitsOutAPause(t *testing.T) {
	inBothProtocols(t, func(s *stage, p *producer) {
		paused := s.count((*txn.Node).PauseCommits)
		p.write(1)
		commit := p.startCommit()
		p.wantOffset("unstable")
		s.want("the count at the pause's end", s.count((*txn.Node).ResumeCommits), paused)
		p.wantOffset(1)
		s.want("the commit", commit().ErrorCode, 0)
		s.want("the count after it", s.count((*txn.Node).CountCommits), paused+1)
	})
}

func TestAPauseEndsByItselfAndTimesNoTransactionOut(t *testing.T) {
	s := newStage(t, txn.Options{})
	p := s.newProducer(id, 5)
	p.write(1)
	s.RunFor(timeout - time.Second)
	paused, began := s.count((*txn.Node).PauseCommits), s.Now()
	commit := p.startCommit()
	s.RunFor(txn.MaxPause - time.Second)
	s.count((*txn.Node).PauseCommits)
	s.want("the commit", commit().ErrorCode, 0)
	s.want("the wait", (s.Now() - began).Round(time.Second), txn.MaxPause)
	s.want("whether the count shows it", s.count((*txn.Node).ResumeCommits) != paused, true)
}

func TestAFailoverEndsAPauseAndChangesTheCount(t *testing.T) {
	s := newStage(t, txn.Options{})
	p := s.newProducer(id, 5)
	p.write(1)
	paused, commit := s.count((*txn.Node).PauseCommits), p.startCommit()
	s.Isolate(s.leader().ID)
	s.want("the commit that waited", commit().ErrorCode, kerr.NotCoordinator.Code)
	s.Heal()
	s.RunFor(time.Second)
	s.want("whether the count shows it", s.count((*txn.Node).CountCommits) != paused, true)
	s.want("the commit's retry", p.end(true), nil)
}

func TestNoCommitIsCountedBeforeItsMarkersHaveArrived(t *testing.T) {
	s := newStage(t, txn.Options{})
	far := s.AwaitLeader(s.group)
	p, partition := s.newProducer(id, 5), s.CreatePartition("far", far.ID)
	p.produce(partition)
	far.StallDisk(true)
	s.want("the commit", p.end(true), nil)
	s.want("the count", s.startCount((*txn.Node).CountCommits)(), -1)
	far.StallDisk(false)
	s.count((*txn.Node).CountCommits)
	s.want("the partition's stable offset", far.Partition(partition).Stable(), 2)
}
