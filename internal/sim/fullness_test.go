package sim_test

import (
	"errors"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/engine"
)

func TestFullDisksRefuseWritesUntilThereIsRoom(t *testing.T) {
	playOften(t, inSegments(3), func(s *script) {
		s.writeBulk(1, 3)
		for _, n := range s.Nodes() {
			n.Fill(48 << 10)
		}
		s.RunFor(2 * time.Second)
		s.want("the error", s.outcome(s.send(s.Leader(s.group).ID, bulky)).Message, kerr.KafkaStorageError.Message)

		// Elections and reads go on, out of the reserve.
		s.Leader(s.group).Kill()
		_, err := s.fetch(s.AwaitLeader(s.group).ID, 2)
		s.want("the fetch's error", err, nil)
		s.StartAll()

		for _, n := range s.Nodes() {
			n.Fill(-1)
		}
		s.RunFor(2 * time.Second)
		s.want("the next offset", s.write(s.Leader(s.group).ID, bulky), 3)
		s.wantIdentical()
	})
}

func TestOneFullDiskIsLeftBehind(t *testing.T) {
	playOften(t, inSegments(3), func(s *script) {
		s.Node(1).Fill(48 << 10)
		leader := s.AwaitLeader(s.group, 2, 3)
		used := s.Node(1).Disk().UsedBytes()
		s.writeBulk(leader.ID, 200)
		if grown := s.Node(1).Disk().UsedBytes() - used; grown > 16<<10 {
			t.Fatalf("the full disk took %d more bytes", grown)
		}
		s.Node(1).Fill(-1)
		s.wantIdentical()
	})
}

func TestFullDisksRefuseACommandAtOnceOnAnyMember(t *testing.T) {
	play(t, 1, inSegments(3), func(s *script) {
		s.Node(1).Do(func(e *engine.Engine) { e.CreateGroup("library", engine.Plan{}, false, time.Second, func(error) {}) })
		s.Node(2).Fill(48 << 10)
		s.Node(3).Fill(48 << 10)
		s.RunFor(2 * time.Second)
		group, _ := s.Node(1).Engine().Directory().Group("library")
		for _, n := range s.Nodes() {
			var result error
			n.Propose(group.ID, func(err error) { result = err })
			s.RunFor(10 * time.Millisecond)
			s.want("whether it is refused", errors.Is(result, engine.ErrNotCommitted) && errors.Is(result, engine.ErrDiskFull), true)
		}
	})
}

func TestFullFollowerCanBeRemoved(t *testing.T) {
	playOften(t, inSegments(2), func(s *script) {
		s.Node(2).Fill(48 << 10)
		s.RunFor(2 * time.Second)
		s.Node(1).Do(func(e *engine.Engine) { e.PlaceNode(s.group, 2, engine.Outsider, time.Second, func(error) {}) })
		s.RunFor(time.Second)
		s.agree()
		s.want("the voters", len(s.raft(1).Config().Voters), 1)
		s.write(1, bulky)
	})
}

func TestFullDiskThatWasLeftBehindKeepsItsReserveWhenAnotherNodeStops(t *testing.T) {
	playOften(t, inSegments(3), func(s *script) {
		s.Node(3).Fill(48 << 10)
		s.RunFor(2 * time.Second)
		s.writeBulk(1, 200)
		used := s.Node(3).Disk().UsedBytes()
		s.Node(2).Kill()
		s.RunFor(5 * time.Second)
		if grown := s.Node(3).Disk().UsedBytes() - used; grown > 16<<10 {
			t.Fatalf("the full disk took %d more bytes", grown)
		}
		s.want("the error", s.outcome(s.send(1, bulky)).Message, kerr.KafkaStorageError.Message)
		s.Node(3).Fill(-1)
		s.RunFor(5 * time.Second)
		s.want("the next offset", s.write(1, bulky), 200)
	})
}
