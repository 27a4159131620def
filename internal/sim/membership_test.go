package sim_test

import (
	"errors"
	"testing"
	"time"

	"github.com/quorlog/quorlog/internal/engine"
	"github.com/quorlog/quorlog/internal/raft"
)

func (s *script) place(node raft.NodeID, standing engine.Standing) (result error) {
	ended := false
	s.Node(2).Do(func(e *engine.Engine) {
		e.PlaceNode(s.group, node, standing, 5*time.Second, func(err error) { ended, result = true, err })
	})
	s.Await("the directory", 10*time.Second, func() bool { return ended })
	return result
}

func TestEmptiedNodeNeitherVotesNorCountsUntilItHasCaughtUp(t *testing.T) {
	playOften(t, three, func(s *script) {
		s.Isolate(2)
		s.write(1, anonymous)
		s.Node(1).Kill()
		s.Node(3).Wipe()
		s.Node(3).Start()
		s.Heal()
		s.RunFor(30 * time.Second)
		s.want("whether anyone leads without the write", s.Leader(s.group) != nil, false)

		s.StartAll()
		s.wantIdentical()
		s.want("the batches", len(s.Batches(s.group)), 1)
		s.want("whether the new disk votes", s.raft(1).Config().IsVoter(s.Node(3).Engine().Self()), true)
	})
}

func TestRemovedLeaderHandsOverAndCanReturn(t *testing.T) {
	playOften(t, three, func(s *script) {
		s.write(1, anonymous)
		s.want("the removal's error", s.place(1, engine.Outsider), nil)
		s.agree()
		s.want("whether node 1 has a replica", s.Node(1).Replica(s.group) != nil, false)
		s.write(s.Leader(s.group).ID, anonymous)
		s.want("the addition's error", s.place(1, engine.Voter), nil)
		s.wantIdentical()
		s.want("the warnings", s.Warnings, []string{})
	})
}

func TestChangeThatWouldStopAGroupWaits(t *testing.T) {
	playOften(t, three, func(s *script) {
		s.Node(3).Kill()
		s.want("the removal's error", s.place(2, engine.Outsider), nil)
		s.RunFor(10 * time.Second)
		s.want("the voters", len(s.raft(1).Config().Voters), 3)
		s.write(1, anonymous)
		s.StartAll()
		s.agree()
		s.want("the voters", len(s.raft(1).Config().Voters), 2)
	})
}

func TestLastVoterCannotBeRemoved(t *testing.T) {
	play(t, 1, three, func(s *script) {
		s.want("an error", errors.Join(s.place(1, engine.Outsider), s.place(3, engine.Outsider)), nil)
		err := s.place(2, engine.Outsider)
		s.want("the error", err, "a group needs at least one voter")
		s.want("whether it is not committed", errors.Is(err, engine.ErrNotCommitted), true)
		s.agree()
		s.Node(2).CutPower()
		s.StartAll()
		s.write(s.AwaitLeader(s.group).ID, anonymous)
	})
}

func TestRepeatedOrderDoesNotUndoALaterOne(t *testing.T) {
	playOften(t, three, func(s *script) {
		s.transfer(engine.DirectoryGroup, 1)
		// Node 3 gets no answer, and keeps asking.
		s.CutOneWay(1, 3)
		s.Node(3).Do(func(e *engine.Engine) { e.PlaceNode(s.group, 2, engine.Learner, 5*time.Second, func(error) {}) })
		s.RunFor(100 * time.Millisecond)
		s.want("the learners", s.Node(1).Engine().Directory().Groups[s.group].Learners, []int{2})
		s.want("the later order's error", s.place(2, engine.Voter), nil)
		s.RunFor(700 * time.Millisecond)
		s.want("the learners", s.Node(1).Engine().Directory().Groups[s.group].Learners, []int{})
	})
}
