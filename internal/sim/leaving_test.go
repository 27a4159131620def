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
