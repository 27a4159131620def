package txn_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/coordinator/txn"
)

func TestIdleIDExpiresAndOneInUseDoesNot(t *testing.T) {
	s := newStage(t, txn.Options{Retention: 4 * time.Second})
	idle, busy := s.newProducer(neighbours(1)[0], 5), s.newProducer(id, 5)
	busy.write(5)
	s.RunFor(3 * time.Second)
	s.want("before its time", s.state(idle.id), "Empty")
	s.RunFor(3 * time.Second)
	s.failOver(s.coordinator)
	s.want("after it", []any{s.state(idle.id), idle.addOffsets(), busy.end(true)}, []any{kerr.TransactionalIDNotFound.Message, kerr.InvalidProducerIDMapping, nil})
	was := idle.ID
	s.want("starting afresh", []any{idle.init(), idle.ID != was}, []any{nil, true})
}

func TestLeaderWithAWrongClockExpiresNothing(t *testing.T) {
	s := newStage(t, txn.Options{Retention: 8 * time.Second})
	s.newProducer(id, 5)
	s.leader().SetWallError(time.Hour)
	s.RunFor(5 * time.Second)
	s.want("the id", s.state(id), "Empty")
}

func TestOpenTransactionsAreBounded(t *testing.T) {
	s := newStage(t, txn.Options{MaxBytes: 600})
	ids := neighbours(3)
	first := s.newProducer(ids[0], 4)
	first.write(1)
	s.newProducer(ids[1], 4).write(2)
	last := s.newProducer(ids[2], 4)
	s.want("one too many", []error{last.addOffsets(), first.end(true)}, []error{kerr.CoordinatorNotAvailable, nil})
	s.RunFor(time.Second)
	last.write(3)
}

func TestOldestIdleIDsMakeRoomForNewOnes(t *testing.T) {
	s := newStage(t, txn.Options{MaxBytes: 2 << 10})
	open, ids := s.newProducer(id, 5), neighbours(30)
	open.write(5)
	used := s.newProducer(ids[0], 5)
	for _, id := range ids[1:] {
		s.newProducer(id, 5)
		s.want("an id that is used meanwhile", used.end(false), nil)
	}
	s.want("an old id, a new one and an open one", []any{s.state(ids[1]), s.state(ids[28]), open.end(true)}, []any{kerr.TransactionalIDNotFound.Message, "Empty", nil})
}
