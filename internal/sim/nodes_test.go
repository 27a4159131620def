package sim_test

import (
	"errors"
	"testing"
	"time"

	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/sim"
)

func (s *script) order(through raft.NodeID, give func(e *engine.Engine, done func(error))) (result error) {
	ended := false
	s.Node(through).Do(func(e *engine.Engine) { give(e, func(err error) { ended, result = true, err }) })
	s.Await("an order to end", time.Minute, func() bool { return ended })
	return result
}

func (s *script) removeNode(through, node raft.NodeID) error {
	s.Node(node).ExpectStop()
	return s.order(through, func(e *engine.Engine, done func(error)) { e.RemoveNode(node, 10*time.Second, done) })
}

func (s *script) wantDirectoryServing(through raft.NodeID) {
	s.t.Helper()
	s.want("the directory's error", s.order(through, func(e *engine.Engine, done func(error)) { e.SyncDirectory(10*time.Second, done) }), nil)
}

func (s *script) deleteGroup() {
	s.want("the deletion's error", s.order(1, func(e *engine.Engine, done func(error)) { e.DeleteGroup(s.group, time.Second, done) }), nil)
}

func TestClusterShrinksToOneNode(t *testing.T) {
	for variant := range raft.NodeID(12) {
		kept, askLeaver, switchOff := 1+variant%3, variant/3%2 == 1, variant/6 == 1
		playOften(t, three, func(s *script) {
			s.deleteGroup()
			for _, n := range s.Nodes() {
				if n.ID == kept {
					continue
				}
				through := kept
				if askLeaver {
					through = n.ID
				}
				if s.want("the removal's error", s.removeNode(through, n.ID), nil); switchOff {
					n.CutPower()
				}
				s.RunFor(3 * time.Second)
			}
			s.wantDirectoryServing(kept)
		})
	}
}

func TestRemovedNodeServesWhileTheDirectoryNeedsItsVote(t *testing.T) {
	playOften(t, three, func(s *script) {
		s.deleteGroup()
		s.Node(3).Kill()
		s.want("whether the removal is in doubt", errors.Is(s.removeNode(1, 2), engine.ErrOutcomeUnknown), true)
		s.wantDirectoryServing(1)
		s.Node(3).Start()
		s.want("the repeat's error", s.removeNode(1, 2), nil)
		s.Await("the removed node to stop", 15*time.Second, func() bool { return !s.Node(2).Up() })
		s.wantDirectoryServing(1)
	})
}

func TestNodeGoesBackToItsOwnDiskAfterRunningOnAnEmptyOne(t *testing.T) {
	playOften(t, three, func(s *script) {
		n := s.Node(3)
		s.writeBulk(1, 3)
		own := n.Backup()
		n.Wipe()
		s.StartAll()
		s.agree()
		s.AwaitAgreement(engine.DirectoryGroup, 10*time.Second)
		n.PutBack(own)
		n.Start()
		s.write(1, anonymous)
		s.wantIdentical()
		s.AwaitAgreement(engine.DirectoryGroup, 10*time.Second)
	})
}

func TestRepeatedRequestDoesNotRegisterADiskThatTookANewID(t *testing.T) {
	playOften(t, three, func(s *script) {
		n := s.Node(3)
		backup, old := n.Backup(), n.Engine().Self()
		s.writeBulk(1, 3)
		n.PutBack(backup)
		n.Start()
		s.Await("the node to ask the directory", time.Second, func() bool {
			leader, _ := n.Engine().Replica(engine.DirectoryGroup).Route()
			return leader != 0 && n.Engine().Self() != old
		})
		s.CutOneWay(1, 3) // the answers are lost, so it asks again
		recordIsOld := func() bool {
			record, _ := s.Node(1).Engine().Directory().Node(3)
			return record.Member == old
		}
		s.Await("the new disk to be recorded", 2*time.Second, func() bool { return !recordIsOld() })
		end := s.Now() + time.Second
		s.Await("a second to pass", 2*time.Second, func() bool { return recordIsOld() || s.Now() > end })
		s.want("whether the old disk is back", recordIsOld(), false)
		s.Heal()
		s.wantIdentical()
	})
}

func TestNodeRestartedWhileCutOffKnowsItsPeersInfo(t *testing.T) {
	playOften(t, three, func(s *script) {
		s.RunFor(2 * time.Second)
		s.Isolate(3)
		s.Node(3).Kill()
		s.StartAll()
		info, up := s.Node(3).Engine().Node(2)
		s.want("the info", info, []byte{2})
		s.want("whether the peer is up", up, false)
	})
}

func TestNodeThatFoundedAloneAndGrewNeedsItsPeers(t *testing.T) {
	play(t, 1, sim.Config{Nodes: 3, Founders: 1}, func(s *script) {
		s.AwaitAgreement(engine.DirectoryGroup, 10*time.Second)
		s.Node(1).Kill()
		s.want("the error", s.Node(1).OpenAlone(), engine.ErrNeedsPeers)
	})
}
