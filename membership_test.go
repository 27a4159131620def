package quorlog_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/quorlog/quorlog"
)

func TestANewNodeJoinsAsALearnerAndIsPromoted(t *testing.T) {
	bubble(t, func(t *testing.T) {
		c := startCluster(t)
		c.propose(1, "a")
		err := c.groups[1].AddVoter(t.Context(), 4)
		expectError(t, err, quorlog.ErrNotCommitted)
		expectText(t, err, "node 4 has not joined")
		c.start(4)
		_, err = c.groups[4].Propose(t.Context(), []byte("too early"))
		expectError(t, err, quorlog.ErrNotCommitted, quorlog.ErrNotMember)
		check(t, c.groups[2].AddLearner(t.Context(), 4))
		c.expectMembers(2, "1 2 3 (4)")
		c.propose(4, "b")
		check(t, c.groups[4].AddVoter(t.Context(), 4))
		c.expectMembers(4, "1 2 3 4")
		c.expect([]string{"a", "b"}, 1, 2, 3, 4)
	})
}

func TestAChangeOfMembershipWaitsForNoHeartbeat(t *testing.T) {
	bubble(t, func(t *testing.T) {
		c := startCluster(t)
		leader, follower, _ := c.roles()
		began := time.Now()
		check(t, c.groups[leader].AddLearner(t.Context(), follower))
		check(t, c.groups[leader].AddVoter(t.Context(), follower))
		if took := time.Since(began); took > 50*time.Millisecond {
			t.Errorf("it took %v on a network with no delay", took)
		}
	})
}

func TestARemovedLeaderLeavesAndItsMachineGoesOnWhenItReturns(t *testing.T) {
	for name, snapshot := range map[string]bool{"by log": false, "by snapshot": true} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T) {
				c := startCluster(t)
				leader, follower, other := c.roles()
				c.propose(leader, "a")
				check(t, c.groups[leader].Remove(t.Context(), leader))
				expectError(t, c.groups[leader].Barrier(t.Context()), quorlog.ErrNotMember)
				c.propose(follower, "b")
				if members := c.status(follower).Members; len(members) != 2 || c.groups[leader].Err() != nil {
					t.Fatalf("the members are %v, and the removed one has ended with %v", members, c.groups[leader].Err())
				}
				for _, id := range []int{follower, other} {
					if c.expect([]string{"a", "b"}, id); snapshot {
						check(t, c.groups[id].Snapshot(t.Context()))
					}
				}
				check(t, c.groups[other].AddVoter(t.Context(), leader))
				c.propose(leader, "c")
				c.expect([]string{"a", "b", "c"}, 1, 2, 3)
				c.expectMembers(leader, "1 2 3")
			})
		})
	}
}

func TestTheLastVoterCannotBeRemoved(t *testing.T) {
	bubble(t, func(t *testing.T) {
		c := newCluster(t, 1)
		c.start(1)
		expectError(t, c.groups[1].Remove(t.Context(), 1), quorlog.ErrNotCommitted)
		expectError(t, c.groups[1].Remove(t.Context(), 0), quorlog.ErrNotCommitted)
		c.propose(1, "a")
	})
}

func TestAChangeGoesOnAfterItsCallerHasLeft(t *testing.T) {
	bubble(t, func(t *testing.T) {
		c := newCluster(t, 3, quorlog.Voters(1, 2))
		c.start(1, 2, 3)
		c.propose(1, "a")
		check(t, c.nodes[3].Close())
		expectError(t, c.groups[1].AddVoter(c.within(3*time.Second), 3), quorlog.ErrOutcomeUnknown, context.DeadlineExceeded)
		c.expectMembers(1, "1 2 (3)")
		c.start(3)
		c.eventually("node 3 votes", func() bool { return c.members(1) == "1 2 3" })
	})
}

func TestAnEmptiedMemberReturnsAsALearnerAndIsPromoted(t *testing.T) {
	bubble(t, func(t *testing.T) {
		c := startCluster(t)
		leader, emptied, other := c.roles()
		c.crash(other)
		c.propose(leader, "a") // on these two disks alone
		c.crash(leader, emptied)
		delete(c.disks, emptied)
		c.start(emptied, other)
		_, err := c.groups[other].Propose(c.within(10*time.Second), []byte("would replace a"))
		expectError(t, err, quorlog.ErrNotCommitted)

		c.start(leader)
		check(t, c.nodes[emptied].Ready(t.Context()))
		check(t, c.groups[emptied].AddVoter(t.Context(), emptied)) // which only waits
		c.expectMembers(emptied, "1 2 3")
		c.crash(leader)
		c.propose(emptied, "b")
		c.expect([]string{"a", "b"}, emptied, other)
		_, err = c.nodes[other].Groups(t.Context())
		check(t, err)
	})
}

func TestANodeIsRemovedOnceItIsInNoGroup(t *testing.T) {
	bubble(t, func(t *testing.T) {
		c := startCluster(t)
		expectText(t, c.nodes[1].RemoveNode(t.Context(), 3), "still a member")
		check(t, c.nodes[3].Close())
		check(t, c.groups[1].Remove(t.Context(), 3))
		check(t, c.nodes[1].RemoveNode(t.Context(), 3))
		expectText(t, c.groups[1].AddVoter(t.Context(), 3), "has not joined")
	})
}

func TestAClusterShrinksToAnyOneOfItsNodes(t *testing.T) {
	for kept := 1; kept <= 3; kept++ {
		for _, selfRemoval := range []bool{false, true} {
			t.Run(fmt.Sprint(kept, selfRemoval), func(t *testing.T) {
				bubble(t, func(t *testing.T) {
					c := startCluster(t)
					for _, id := range []int{kept%3 + 1, (kept+1)%3 + 1} {
						asker := map[bool]int{false: kept, true: id}[selfRemoval]
						check(t, c.groups[asker].Remove(c.within(time.Minute), id))
						check(t, c.nodes[asker].RemoveNode(t.Context(), id))
						c.crash(id)
					}
					c.propose(kept, "a")
					check(t, c.nodes[kept].DeleteGroup(t.Context(), "g"))
				})
			})
		}
	}
}

func TestAnyMemberTransfersLeadership(t *testing.T) {
	bubble(t, func(t *testing.T) {
		c := startCluster(t)
		_, follower, other := c.roles()
		check(t, c.groups[other].TransferLeadership(t.Context(), follower))
		if got := c.status(other).Leader; got != follower {
			t.Fatalf("node %d leads, want %d", got, follower)
		}
		check(t, c.groups[follower].TransferLeadership(t.Context(), 0))
		if got := c.status(follower).Leader; got == follower || got == 0 {
			t.Fatalf("node %d leads", got)
		}
		expectText(t, c.groups[1].TransferLeadership(t.Context(), 9), "no such voter")
	})
}

func TestCloseHandsOverWithoutAnElectionTimeout(t *testing.T) {
	bubble(t, func(t *testing.T) {
		c := startCluster(t)
		leader, follower, _ := c.roles()
		start := time.Now()
		check(t, c.nodes[leader].Close())
		if c.propose(follower, "a"); time.Since(start) > 100*time.Millisecond {
			t.Fatalf("it took %v", time.Since(start))
		}
		<-c.groups[leader].Done()
		expectError(t, c.groups[leader].Err(), quorlog.ErrClosed)
		expectError(t, c.nodes[leader].Err(), quorlog.ErrClosed)
	})
}

func TestALeaderIsToldOnlyOnceItHasAppliedWhatCameBefore(t *testing.T) {
	bubble(t, func(t *testing.T) {
		c, release := newCluster(t, 3, quorlog.Voters(1, 2, 3)), make(chan struct{})
		c.start(1, 2)
		c.openNodes(3)
		c.attach(3, &list{before: func(string) error { <-release; return nil }})
		c.propose(1, "a")
		told := make(chan []string, 1)
		go func() {
			for leadership := range c.groups[3].Leaders(t.Context()) {
				if leadership.Leading {
					told <- c.lists[3].all()
					<-t.Context().Done() // a reader that is stuck
				}
			}
		}()
		check(t, c.groups[1].TransferLeadership(t.Context(), 3))
		c.propose(1, "b")
		synctest.Wait()
		close(release)
		if state := <-told; !slices.Contains(state, "a") {
			t.Fatalf("it was told that it leads when it had %q", state)
		}
		check(t, c.groups[3].TransferLeadership(t.Context(), 2))
	})
}

func TestStatusShowsAMemberThatIsDownOnEveryOther(t *testing.T) {
	bubble(t, func(t *testing.T) {
		c := startCluster(t)
		leader, follower, down := c.roles()
		c.crash(down)
		c.propose(follower, "a")
		time.Sleep(time.Second)
		for _, id := range []int{leader, follower} {
			s := c.status(id)
			if s.Leader != leader || s.Leading != (id == leader) || s.Applied != s.Last || s.Committed != s.Last || s.Members[id-1].Stored != s.Last {
				t.Errorf("node %d: %+v", id, s)
			}
			for _, m := range s.Members {
				if !m.Voter || m.Up != (m.ID != down) || m.InSync != m.Up {
					t.Errorf("node %d sees %+v", id, m)
				}
			}
		}
	})
}
