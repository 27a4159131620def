package quorlog_test

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/quorlog/quorlog"
)

func TestMembersOpenAGroupInAnyOrder(t *testing.T) {
	bubble(t, func(t *testing.T) {
		c := newCluster(t, 3, quorlog.Voters(1, 2, 3))
		c.start(3)
		expectError(t, c.nodes[3].Ready(c.within(time.Second)), context.DeadlineExceeded)
		_, err := c.groups[3].Propose(t.Context(), []byte("too early"))
		expectError(t, err, quorlog.ErrNotCommitted, quorlog.ErrNoLeader)
		c.openNodes(2, 1)
		if c.propose(3, "a"); c.status(3).Leader != 1 {
			t.Fatal("node 1 should lead without having opened the group")
		}
		c.attach(1, &list{})
		c.attach(2, &list{})
		c.expect([]string{"a"}, 1, 2, 3)
	})
}

func TestGroupsAreListedDeletedAndCreatedAnew(t *testing.T) {
	bubble(t, func(t *testing.T) {
		c := startCluster(t)
		c.propose(1, "a")
		check(t, c.openGroup(2, "elsewhere", &list{}, quorlog.Voters(2)).Barrier(t.Context()))
		expectNames := func(want ...string) {
			t.Helper()
			if names, err := c.nodes[3].Groups(t.Context()); err != nil || !slices.Equal(names, want) {
				t.Fatalf("the groups are %q, %v", names, err)
			}
		}
		expectNames("elsewhere", "g")
		check(t, c.nodes[1].DeleteGroup(t.Context(), "g"))
		expectNames("elsewhere")
		expectError(t, c.nodes[1].DeleteGroup(t.Context(), "g"), quorlog.ErrNotCommitted, quorlog.ErrNoGroup)
		for id, group := range c.groups {
			<-group.Done()
			_, err := group.Propose(t.Context(), nil)
			expectError(t, err, quorlog.ErrNotCommitted, quorlog.ErrDeleted)
			c.attach(id, &list{})
		}
		c.propose(2, "b")
		c.expect([]string{"b"}, 1, 2, 3)
	})
}

func TestAGroupThatCannotBeOpenedSaysWhy(t *testing.T) {
	bubble(t, func(t *testing.T) {
		c := newCluster(t, 1)
		c.start(1)
		refused := func(why, name string, machine quorlog.StateMachine, options ...quorlog.GroupOption) {
			t.Helper()
			group, err := c.nodes[1].Group(name, machine, options...)
			if err == nil {
				<-group.Done()
				err = group.Err()
			}
			expectText(t, err, why)
		}
		refused("already open", "g", &list{})
		refused("UTF-8", "", &list{})
		refused("UTF-8", "\xff", &list{})
		refused("needs a state machine", "h", nil)
		refused("node's id", "h", &list{}, quorlog.Voters(0))
		refused("positive", "h", &list{}, quorlog.SnapshotAfter(0))
		refused("node 7 has not joined", "h", &list{}, quorlog.Voters(1, 7))
		check(t, c.nodes[1].Close())
		refused("stopped", "h", &list{})
	})
}

func TestAFollowerCatchesUpBySnapshot(t *testing.T) {
	bubble(t, func(t *testing.T) {
		c, commands := startCluster(t, quorlog.SnapshotAfter(512)), numbered("", 200)
		leader, follower, _ := c.roles()
		c.crash(follower)
		// The leader pins its log for a follower that it has heard lately, and
		// snapshots are written in the background. The fake clock settles both.
		time.Sleep(2 * time.Second)
		for some := range slices.Chunk(commands, 20) {
			c.propose(leader, some...)
			time.Sleep(time.Millisecond)
		}
		c.start(follower)
		c.expect(commands, follower)
		if applies, restores := c.lists[follower].counts(); restores != 1 || applies > 100 {
			t.Fatalf("it applied %d and restored %d", applies, restores)
		}
	})
}

// read returns some commands from Entries, and their indexes.
func (c *cluster) read(id int, from uint64, count int) (commands []string, indexes []uint64, err error) {
	for entry, err := range c.groups[id].Entries(c.within(time.Minute), from) {
		if err != nil {
			return commands, indexes, err
		}
		if commands, indexes = append(commands, string(entry.Command)), append(indexes, entry.Index); len(commands) == count {
			break
		}
	}
	return commands, indexes, nil
}

func (c *cluster) expectEntries(id int, from uint64, want ...string) (indexes []uint64) {
	c.Helper()
	got, indexes, err := c.read(id, from, len(want))
	if err != nil || !slices.Equal(got, want) {
		c.Fatalf("node %d has the entries %q, %v; want %q", id, got, err, want)
	}
	return indexes
}

func TestEntriesReplaysThenTailsAndReportsWhatWasTrimmed(t *testing.T) {
	bubble(t, func(t *testing.T) {
		c := startCluster(t)
		c.propose(1, "a", "b")
		time.AfterFunc(time.Second, func() { c.groups[3].ProposeAsync(t.Context(), []byte("c")) })
		indexes := c.expectEntries(2, 0, "a", "b", "c")
		c.expectEntries(3, indexes[1], "b", "c")
		check(t, c.groups[2].Snapshot(t.Context()))
		_, _, err := c.read(2, indexes[1], 1)
		expectError(t, err, quorlog.ErrTrimmed)
		c.propose(1, "d")
		c.expectEntries(2, 0, "d")
		c.expectEntries(2, c.status(2).First, "d")
		time.AfterFunc(time.Second, func() { _ = c.nodes[2].Close() })
		_, _, err = c.read(2, 0, 2)
		expectError(t, err, quorlog.ErrClosed)
	})
}

func TestARetainedLogReachesNewMembersWithoutRepeatedKeys(t *testing.T) {
	bubble(t, func(t *testing.T) {
		c := startCluster(t, quorlog.RetainLog())
		for _, key := range []string{"a", "a", "b", "a", "c"} {
			_, err := c.groups[1].ProposeOnce(t.Context(), key, []byte(key))
			check(t, err)
		}
		for id, group := range c.groups {
			c.expectEntries(id, 1, "a", "b", "c")
			check(t, group.Snapshot(t.Context()))
		}
		c.crash(1)
		c.start(1, 4)
		check(t, c.groups[4].AddLearner(t.Context(), 4))
		c.expectEntries(1, 1, "a", "b", "c")
		c.expectEntries(4, 1, "a", "b", "c")
	})
}

func TestAGroupIsExportedAndAnotherFoundedFromIt(t *testing.T) {
	bubble(t, func(t *testing.T) {
		old := startCluster(t)
		old.propose(1, "a", "b")
		var state bytes.Buffer
		if check(t, old.groups[2].Export(t.Context(), &state)); state.String() != `["a","b"]`+"\n" {
			t.Fatalf("exported %q", state.String())
		}
		expectError(t, old.nodes[1].Import(t.Context(), "g", strings.NewReader("[]")), quorlog.ErrNotCommitted, quorlog.ErrGroupExists)

		c := newCluster(t, 3, quorlog.JoinOnly())
		c.start(1, 2)
		c.startOnDisk(3, &list{})
		unreadable := errors.New("unreadable")
		expectError(t, c.nodes[2].Import(t.Context(), "g", iotest.ErrReader(unreadable)), unreadable)
		check(t, c.nodes[2].Import(t.Context(), "g", &state))
		c.propose(3, "c")
		c.expect([]string{"a", "b", "c"}, 1, 2, 3)
		c.eventually("all vote", func() bool { return c.members(1) == "1 2 3" })
	})
}

func TestTrimmedRetainedLogStillFeedsANewDisk(t *testing.T) {
	bubble(t, func(t *testing.T) {
		c := startCluster(t, quorlog.RetainLog())
		c.propose(1, "a", "b")
		cut := c.groups[1].ProposeAsync(t.Context(), []byte("c"))
		c.propose(1, "d", "e")
		for id := 1; id <= 3; id++ {
			check(t, c.groups[id].Barrier(t.Context()))
			check(t, c.groups[id].Trim(t.Context(), cut.Index()))
		}
		c.crash(3)
		delete(c.disks, 3)
		c.start(3)
		check(t, c.groups[3].Barrier(t.Context()))
		for entry, err := range c.groups[3].Entries(t.Context(), 0) {
			if err != nil || string(entry.Command) != "d" {
				t.Fatalf("the log starts with %q: %v", entry.Command, err)
			}
			break
		}
		if got := c.lists[3].all(); len(got) != 5 {
			t.Fatalf("the state is %q", got)
		}
	})
}
