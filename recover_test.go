package quorlog_test

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/quorlog/quorlog"
)

func (c *cluster) recover(survivors ...int) {
	c.Helper()
	for _, id := range survivors {
		_, err := quorlog.RecoverOn(c.Context(), c.config(id), c.disks[id], quorlog.Recovery{Survivors: survivors})
		check(c, err)
	}
}

// expectGivenUp starts a node with its old disk.
func (c *cluster) expectGivenUp(id int) {
	c.Helper()
	c.openNodes(id)
	c.eventually("the node stops", func() bool { return c.nodes[id].Err() != nil })
	expectText(c, c.nodes[id].Err(), "a recovery has given this node's disk up")
	check(c, c.nodes[id].Close())
}

func TestRecoverGoesOnWithOneOfThreeAndRefusesTheOldDisks(t *testing.T) {
	bubble(t, func(t *testing.T) {
		c := startCluster(t)
		c.propose(1, "a")
		c.expect([]string{"a"}, 1, 2, 3)
		synctest.Wait()
		last := c.status(1).Last
		c.crash(1)
		c.propose(2, "lost")
		c.crash(2, 3)
		recoverNode := func(recovery quorlog.Recovery) {
			t.Helper()
			losses, err := quorlog.RecoverOn(t.Context(), c.config(1), c.disks[1], recovery)
			if check(t, err); len(losses) != 2 || losses[1].Group != "g" || losses[1].Last != last || !slices.Equal(losses[1].Survivors, []int{1}) {
				t.Fatalf("the losses are %v", losses)
			}
			c.start(1)
		}
		recoverNode(quorlog.Recovery{Survivors: []int{1}, DryRun: true})
		expectError(t, c.groups[1].Barrier(c.within(5*time.Second)), context.DeadlineExceeded)
		check(t, c.nodes[1].Close())
		recoverNode(quorlog.Recovery{Survivors: []int{1}})
		c.propose(1, "b")

		c.expectGivenUp(2)
		delete(c.disks, 2)
		c.start(2)
		c.expect([]string{"a", "b"}, 1, 2)
		c.eventually("node 2 votes again", func() bool { return c.members(1) == "1 2" })
	})
}

func TestRecoverGoesOnFromALearnerThatIsAheadOfTheVoter(t *testing.T) {
	bubble(t, func(t *testing.T) {
		c := startCluster(t)
		c.start(4)
		check(t, c.nodes[4].Ready(t.Context()))
		check(t, c.groups[1].AddLearner(t.Context(), 4))
		survivor, lost, alsoLost := c.roles()
		c.propose(survivor, "a")
		c.expect([]string{"a"}, 1, 2, 3, 4)
		synctest.Wait()
		c.crash(survivor)
		c.propose(lost, "lost")
		c.expect([]string{"a", "lost"}, 4)
		check(t, c.nodes[4].Close())
		c.crash(lost, alsoLost)
		c.recover(survivor, 4)
		c.start(survivor, 4)
		c.propose(survivor, "b", "c")
		c.expect([]string{"a", "lost", "b", "c"}, survivor, 4)
	})
}

func TestRecoverGivesUpADiskThatNoSurvivorKnowsOf(t *testing.T) {
	bubble(t, func(t *testing.T) {
		c := startCluster(t)
		c.propose(1, "a")
		c.expect([]string{"a"}, 1)
		synctest.Wait()
		c.crash(1)
		c.start(4)
		check(t, c.nodes[4].Ready(t.Context()))
		check(t, c.groups[2].AddVoter(t.Context(), 4))
		c.propose(4, "lost")
		c.crash(2, 3, 4)
		c.recover(1)
		c.start(1)
		c.propose(1, "b")
		c.expectGivenUp(4)
		c.expect([]string{"a", "b"}, 1)
	})
}

func TestSurvivorsThatEachNameOnlyThemselvesDoNotSplit(t *testing.T) {
	bubble(t, func(t *testing.T) {
		c := startCluster(t)
		c.crash(1, 2, 3)
		c.recover(1)
		c.recover(2)
		c.start(1, 2)
		for id := 1; id <= 2; id++ {
			expectError(t, c.groups[id].Barrier(c.within(5*time.Second)), context.DeadlineExceeded)
		}
		c.crash(1)
		time.Sleep(5 * time.Second) // Node 2 must not take the operator's first step for node 1's loss.
		c.crash(2)
		c.recover(1, 2)
		c.start(1, 2)
		c.propose(1, "a")
		c.expect([]string{"a"}, 1, 2)
	})
}

func TestRecoveryWaitsWhileTheNodesThatItWouldGiveUpAreServing(t *testing.T) {
	bubble(t, func(t *testing.T) {
		c := startCluster(t)
		c.crash(1)
		c.recover(1)
		c.start(1)
		expectError(t, c.groups[1].Barrier(c.within(5*time.Second)), context.DeadlineExceeded)
		c.propose(2, "a")
	})
}

// A supervisor restarts the lost nodes on empty disks before anyone thinks of a recovery.
func TestNodesThatCameBackEmptyAreNoSurvivorsAndRejoin(t *testing.T) {
	bubble(t, func(t *testing.T) {
		c := startCluster(t)
		c.propose(1, "a")
		c.expect([]string{"a"}, 1)
		synctest.Wait()
		c.crash(2, 3)
		delete(c.disks, 2)
		delete(c.disks, 3)
		c.start(2, 3)
		time.Sleep(3 * time.Second)
		c.crash(1, 2)
		_, err := quorlog.RecoverOn(t.Context(), c.config(2), c.disks[2], quorlog.Recovery{Survivors: []int{1, 2}})
		expectText(t, err, "leave it out of the survivors")
		c.recover(1)
		c.start(1, 2)
		c.expect([]string{"a"}, 1, 2, 3)
		c.eventually("all vote again", func() bool { return c.members(1) == "1 2 3" })
	})
}
