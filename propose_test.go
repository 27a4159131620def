package quorlog_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/quorlog/quorlog"
)

func TestAnyMemberProposesAndGetsItsResult(t *testing.T) {
	bubble(t, func(t *testing.T) {
		c := startCluster(t)
		commands := []string{"a", "", strings.Repeat("x", 2<<20)}
		for i, command := range commands {
			result, err := c.groups[i+1].Propose(t.Context(), []byte(command))
			if check(t, err); string(result) != strconv.Itoa(i+1) {
				t.Fatalf("node %d got the result %q", i+1, result)
			}
		}
		c.expect(commands, 1, 2, 3)
	})
}

func TestProposalsKeepTheirOrderAcrossALeaderCrash(t *testing.T) {
	bubble(t, func(t *testing.T) {
		c := startCluster(t)
		leader, follower, other := c.roles()
		commands := numbered("", 300)
		var futures []*quorlog.Future
		for i, command := range commands {
			switch synctest.Wait(); i {
			case 100: // these commit, and the proposer does not hear of it
				c.cut(leader, follower, true)
			case 200: // these are lost
				c.cut(follower, leader, true)
			}
			futures = append(futures, c.groups[follower].ProposeAsync(t.Context(), []byte(command)))
		}
		c.crash(leader)
		var last uint64
		for i, f := range futures {
			result, err := f.Wait(t.Context())
			if check(t, err); string(result) != strconv.Itoa(i+1) || f.Index() <= last {
				t.Fatalf("proposal %d got the result %q at index %d", i, result, f.Index())
			}
			last = f.Index()
		}
		c.expect(commands, follower, other)
	})
}

func TestProposalsLostOnTheWayAreSentAgainPastOneThatWasGivenUp(t *testing.T) {
	bubble(t, func(t *testing.T) {
		c := startCluster(t)
		leader, follower, _ := c.roles()
		term := c.status(leader).Term
		c.cut(follower, leader, true)
		first := c.groups[follower].ProposeAsync(t.Context(), []byte("a"))
		_, err := c.groups[follower].Propose(c.within(50*time.Millisecond), []byte("given up"))
		expectError(t, err, quorlog.ErrOutcomeUnknown, context.DeadlineExceeded)
		c.cut(follower, leader, false)
		c.groups[follower].ProposeAsync(t.Context(), []byte("b")) // lost as the connection breaks
		time.Sleep(140 * time.Millisecond)                        // there is a new one, and no resend yet
		c.propose(follower, "c")
		_, err = first.Wait(t.Context())
		check(t, err)
		if c.expect([]string{"a", "b", "c"}, 1, 2, 3); c.status(leader).Term != term {
			t.Fatal("the leader changed")
		}
	})
}

func TestAResentProposalIsAppendedOnce(t *testing.T) {
	bubble(t, func(t *testing.T) {
		c := startCluster(t)
		leader, follower, _ := c.roles()
		c.cut(leader, follower, true)
		f := c.groups[follower].ProposeAsync(t.Context(), []byte("a"))
		time.Sleep(700 * time.Millisecond) // two resends
		c.cut(leader, follower, false)
		_, err := f.Wait(t.Context())
		check(t, err)
		c.expect([]string{"a"}, 1, 2, 3)
	})
}

func TestALeaderWithoutAMajorityEndsItsProposalsSoon(t *testing.T) {
	bubble(t, func(t *testing.T) {
		c := startCluster(t)
		leader, follower, _ := c.roles()
		c.isolate(leader, true)
		_, err := c.groups[leader].Propose(c.within(5*time.Second), []byte("in doubt"))
		if expectError(t, err, quorlog.ErrOutcomeUnknown); errors.Is(err, context.DeadlineExceeded) {
			t.Fatal("it waited for the context")
		}
		_, err = c.groups[leader].Propose(c.within(time.Second), []byte("never sent"))
		expectError(t, err, quorlog.ErrNotCommitted, context.DeadlineExceeded)
		_, err = c.groups[leader].Propose(context.WithoutCancel(t.Context()), []byte("no deadline"))
		expectError(t, err, quorlog.ErrNotCommitted, quorlog.ErrNoLeader)
		c.propose(follower, "a")
		expectError(t, c.groups[leader].Barrier(c.within(time.Second)), context.DeadlineExceeded)
		c.isolate(leader, false)
		c.propose(leader, "b")
		c.expect([]string{"a", "b"}, 1, 2, 3)
	})
}

func TestAProposalThatASnapshotCoversIsNotSentAgain(t *testing.T) {
	bubble(t, func(t *testing.T) {
		c := newCluster(t, 3, quorlog.Voters(1, 2), quorlog.Learners(3))
		c.start(1, 2, 3)
		c.expect(nil, 1, 2, 3)
		c.cut(1, 3, true)
		c.cut(2, 3, true)
		f := c.groups[3].ProposeAsync(t.Context(), []byte("a"))
		synctest.Wait()
		check(t, c.groups[1].TransferLeadership(t.Context(), 0))
		c.expect([]string{"a"}, 1, 2)
		check(t, errors.Join(c.groups[1].Snapshot(t.Context()), c.groups[2].Snapshot(t.Context())))
		c.isolate(3, false)
		_, err := f.Wait(t.Context())
		expectError(t, err, quorlog.ErrOutcomeUnknown)
		expectText(t, err, "snapshot")
		c.propose(3, "b")
		c.expect([]string{"a", "b"}, 1, 2, 3)
	})
}

func TestEveryVerdictHoldsUnderFaults(t *testing.T) {
	bubble(t, func(t *testing.T) {
		c := startCluster(t, quorlog.SnapshotAfter(2<<10))
		running, verdicts := c.within(20*time.Second), make([]map[string]error, 6)
		var writers sync.WaitGroup
		for w := range verdicts {
			verdicts[w] = map[string]error{}
			writers.Go(func() {
				for i := 0; running.Err() == nil; i++ {
					command := strconv.Itoa(w) + "/" + strconv.Itoa(i)
					ctx, cancel := context.WithTimeout(running, time.Duration(1+w)*400*time.Millisecond)
					_, verdicts[w][command] = c.groups[w%3+1].Propose(ctx, []byte(command))
					cancel()
					time.Sleep(50 * time.Millisecond)
				}
			})
		}
		for random := rand.New(rand.NewPCG(1, 2)); running.Err() == nil; time.Sleep(500 * time.Millisecond) {
			c.cut(random.IntN(3)+1, random.IntN(3)+1, true)
			if random.IntN(2) == 0 {
				c.isolate(random.IntN(3)+1, false)
			}
		}
		writers.Wait()
		c.isolate(1, false)
		c.isolate(2, false)
		for id := range c.groups {
			c.propose(id, "after all that this node sent before")
		}
		check(t, c.groups[1].Barrier(t.Context()))
		c.expect(c.lists[1].all(), 2, 3)
		applied := map[string]int{}
		for _, command := range c.lists[1].all() {
			applied[command]++
		}
		for _, ended := range verdicts {
			for command, err := range ended {
				refused, unknown := errors.Is(err, quorlog.ErrNotCommitted), errors.Is(err, quorlog.ErrOutcomeUnknown)
				if n := applied[command]; n > 1 || (err == nil && n == 0) || (refused && n > 0) || (err != nil && refused == unknown) {
					t.Errorf("%s ended with %v, and was applied %d times", command, err, n)
				}
			}
		}
	})
}

func TestARepeatedKeyGetsTheFirstResultThroughSnapshotsAndRestarts(t *testing.T) {
	bubble(t, func(t *testing.T) {
		c := startCluster(t)
		repeat := func() {
			t.Helper()
			for id, group := range c.groups {
				result, err := group.ProposeOnce(t.Context(), "key", []byte("keyed"))
				if check(t, err); string(result) != "2" {
					t.Fatalf("node %d got the result %q", id, result)
				}
			}
		}
		c.propose(1, "a")
		repeat()
		c.propose(1, "b")
		for _, group := range c.groups {
			check(t, group.Snapshot(t.Context()))
		}
		c.crash(1, 2, 3)
		c.start(1, 2, 3)
		repeat()
		c.expect([]string{"a", "keyed", "b"}, 1, 2, 3)
	})
}

func TestBadProposalsAreRefusedAsNotCommitted(t *testing.T) {
	bubble(t, func(t *testing.T) {
		c := startCluster(t)
		g := c.groups[1]
		_, err := g.Propose(t.Context(), make([]byte, quorlog.MaxCommandBytes+1))
		expectError(t, err, quorlog.ErrNotCommitted, quorlog.ErrTooLarge)
		_, err = g.ProposeOnce(t.Context(), strings.Repeat("k", quorlog.MaxKeyBytes+1), nil)
		expectError(t, err, quorlog.ErrNotCommitted, quorlog.ErrTooLarge)
		_, err = g.ProposeOnce(t.Context(), "", nil)
		expectError(t, err, quorlog.ErrNotCommitted)
		_, err = g.ProposeAsync(c.within(0), nil).Wait(t.Context())
		expectError(t, err, quorlog.ErrNotCommitted, context.DeadlineExceeded)
		c.expect(nil, 1)
		check(t, c.nodes[1].Close())
		_, err = g.Propose(t.Context(), nil)
		expectError(t, err, quorlog.ErrNotCommitted, quorlog.ErrClosed)
	})
}

func TestTheLargestCommandAndKeyAreForwarded(t *testing.T) {
	bubble(t, func(t *testing.T) {
		c := startCluster(t)
		_, follower, other := c.roles()
		command := strings.Repeat("x", quorlog.MaxCommandBytes)
		_, err := c.groups[follower].ProposeOnce(t.Context(), strings.Repeat("k", quorlog.MaxKeyBytes), []byte(command))
		check(t, err)
		c.expect([]string{command}, other)
	})
}

func TestAStuckGroupIsHeldBackAndLeavesRoomForOthers(t *testing.T) {
	bubble(t, func(t *testing.T) {
		c := newCluster(t, 3)
		c.start(1, 2, 3)
		stuck := c.openGroup(1, "stuck", &list{}, quorlog.Voters(2), quorlog.Learners(1))
		check(t, stuck.Barrier(t.Context()))
		check(t, c.nodes[2].Close())
		var futures []*quorlog.Future
		for room, command := c.within(time.Second), make([]byte, 1<<20); room.Err() == nil; {
			if futures = append(futures, stuck.ProposeAsync(room, command)); len(futures) > 40 {
				t.Fatal("there is no back-pressure")
			}
		}
		_, err := c.groups[1].Propose(c.within(5*time.Second), make([]byte, 1<<20))
		check(t, err)
		for _, f := range slices.Backward(futures) {
			_, err := f.Wait(c.within(0))
			expectError(t, err, quorlog.ErrNotCommitted, context.DeadlineExceeded)
		}
		c.eventually("the budget is free", func() bool { return quorlog.HeldBytes(c.nodes[1]) == 0 })
	})
}

// Time in a bubble passes only while everything waits for a timer.
func TestFollowersHearOfCommitsAtOnceIfTheyWaitAndSoonOtherwise(t *testing.T) {
	bubble(t, func(t *testing.T) {
		c := startCluster(t)
		leader, follower, other := c.roles()
		c.propose(leader, "a")
		began := time.Now()
		c.propose(follower, "b")
		c.propose(leader, "c")
		if check(t, c.groups[other].Barrier(t.Context())); time.Since(began) > 0 {
			t.Errorf("a follower's write and read waited %v", time.Since(began))
		}
		c.propose(leader, "d")
		time.Sleep(2 * time.Millisecond)
		synctest.Wait()
		if got, want := c.status(follower).Applied, c.status(leader).Applied; got != want {
			t.Errorf("the follower has applied %d of %d", got, want)
		}
	})
}
