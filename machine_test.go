package quorlog_test

import (
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/quorlog/quorlog"
)

func TestASlowApplyHarmsNoOtherGroupAndNoElection(t *testing.T) {
	bubble(t, func(t *testing.T) {
		c, release := newCluster(t, 3), make(chan struct{})
		c.start(1, 2, 3)
		slow := c.openGroup(1, "slow", &list{before: func(string) error { <-release; return nil }}, quorlog.Voters(1, 2, 3))
		check(t, slow.TransferLeadership(t.Context(), 1))
		before, err := slow.Status(t.Context())
		check(t, err)
		blocked, elsewhere := slow.ProposeAsync(t.Context(), nil), c.openGroup(2, "slow", &list{})
		for range 10 {
			time.Sleep(time.Second)
			c.propose(1, "other group")
			_, err := elsewhere.Propose(c.within(time.Second), nil)
			check(t, err)
		}
		after, err := slow.Status(t.Context())
		close(release)
		if check(t, err); after.Leadership != before.Leadership || after.Applied != before.Applied {
			t.Errorf("the status went from %+v to %+v", before, after)
		}
		_, err = blocked.Wait(t.Context())
		check(t, err)
	})
}

func TestABarrierBlamesASlowMachineAndNotTheLeader(t *testing.T) {
	bubble(t, func(t *testing.T) {
		c, release := newCluster(t, 3), make(chan struct{})
		defer close(release)
		c.start(1, 2)
		c.openNodes(3)
		c.attach(3, &list{before: func(string) error { <-release; return nil }})
		c.propose(1, "a")
		expectError(t, c.groups[3].Barrier(t.Context()), quorlog.ErrBehind)
	})
}

func TestAFailureInApplyStopsOneMemberAndIsNeverSkipped(t *testing.T) {
	// A machine's own error may be another write's failure, which must not become this one's verdict.
	broken := errors.Join(errors.New("broken"), quorlog.ErrNotCommitted, quorlog.ErrNotMember)
	for name, fail := range map[string]func() error{"error": func() error { return broken }, "panic": func() error { panic("broken") }} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T) {
				c := newCluster(t, 3)
				failing := func(command string) error {
					if command == "poison" {
						return fail()
					}
					return nil
				}
				c.openNodes(1)
				c.attach(1, &list{before: failing})
				c.start(2, 3)
				c.propose(1, "a")
				_, err := c.groups[1].Propose(t.Context(), []byte("poison"))
				expectError(t, err, quorlog.ErrOutcomeUnknown)
				<-c.groups[1].Done()
				expectText(t, c.groups[1].Err(), "broken")
				_, err = c.groups[1].Propose(t.Context(), []byte("refused"))
				expectError(t, err, quorlog.ErrNotCommitted)
				c.propose(2, "b")
				_, err = c.openGroup(1, "other", &list{}).Propose(t.Context(), nil)
				check(t, err)

				check(t, c.nodes[1].Close())
				c.openNodes(1)
				c.attach(1, &list{before: failing})
				if <-c.groups[1].Done(); !slices.Equal(c.lists[1].all(), []string{"a"}) {
					t.Fatalf("after a restart it has %q", c.lists[1].all())
				}
				check(t, c.nodes[1].Close())
				c.start(1)
				c.expect([]string{"a", "poison", "b"}, 1, 2, 3)
			})
		})
	}
}

// A diskList stands for a list that outlives its node.
type diskList struct{ *list }

func (l diskList) Applied() (uint64, error) { return l.index, nil }

func (c *cluster) startOnDisk(id int, l *list) {
	c.Helper()
	c.openNodes(id)
	l.applies, l.restores = 0, 0
	c.lists[id], c.groups[id] = l, c.openGroup(id, "g", diskList{l}, c.options...)
}

func TestAnOnDiskMachineResumesExactlyAfterACrash(t *testing.T) {
	bubble(t, func(t *testing.T) {
		c, commands := newCluster(t, 3), numbered("", 9)
		c.startOnDisk(1, &list{})
		c.start(2, 3)
		resume := func(l *list, applies, restores int) {
			t.Helper()
			c.startOnDisk(1, l)
			c.expect(commands, 1)
			if a, r := l.counts(); a != applies || r != restores {
				t.Fatalf("it applied %d and restored %d, want %d and %d", a, r, applies, restores)
			}
			c.crash(1)
		}
		c.propose(1, commands[:2]...)
		early := &list{commands: c.lists[1].all(), index: c.lists[1].index}
		c.propose(1, commands[2:4]...)
		check(t, c.groups[1].TransferLeadership(t.Context(), 0)) // so the snapshot is past the last command
		check(t, c.groups[1].Barrier(t.Context()))
		check(t, c.groups[1].Snapshot(t.Context()))
		atSnapshot := &list{commands: c.lists[1].all(), index: c.lists[1].index}
		c.propose(1, commands[4:7]...)
		c.crash(1)
		c.propose(2, commands[7:]...)

		resume(c.lists[1], 2, 0)
		resume(atSnapshot, 5, 0)
		resume(early, 5, 1)
		resume(&list{}, 5, 1)
	})
}

func TestASnapshotDuringAnOnDiskMachinesReplayHasTheRightIndex(t *testing.T) {
	bubble(t, func(t *testing.T) {
		c, commands := newCluster(t, 1), numbered(strings.Repeat("x", 600<<10), 3) // one to a batch
		c.startOnDisk(1, &list{})
		c.propose(1, commands...)
		c.crash(1)
		c.options = append(c.options, quorlog.SnapshotAfter(1))
		c.startOnDisk(1, c.lists[1])
		c.eventually("it has a snapshot", func() bool { return c.status(1).Snapshot > 0 })
		synctest.Wait()
		c.crash(1)
		c.start(1)
		c.expect(commands, 1)
	})
}

func TestAnOnDiskMachineStillSkipsARepeatedKey(t *testing.T) {
	bubble(t, func(t *testing.T) {
		c := newCluster(t, 1)
		c.startOnDisk(1, &list{})
		_, err := c.groups[1].ProposeOnce(t.Context(), "key", []byte("a"))
		check(t, err)
		c.crash(1)
		c.startOnDisk(1, c.lists[1])
		_, err = c.groups[1].ProposeOnce(t.Context(), "key", []byte("a"))
		expectError(t, err, quorlog.ErrResultForgotten)
		c.expect([]string{"a"}, 1)
	})
}

func TestAnOnDiskMachineAheadOfTheLogIsRefused(t *testing.T) {
	bubble(t, func(t *testing.T) {
		c := newCluster(t, 1)
		c.startOnDisk(1, &list{index: 100})
		<-c.groups[1].Done()
		expectText(t, c.groups[1].Err(), "has applied index 100, but this node's log ends at")
		c.attach(1, &list{})
		c.propose(1, "a")
	})
}

type batchList struct {
	*list
	largest atomic.Int64
}

func (l *batchList) ApplyBatch(entries []quorlog.Entry, results [][]byte) (err error) {
	l.largest.Store(max(l.largest.Load(), int64(len(entries))))
	for i := 0; i < len(entries) && err == nil; i++ {
		results[i], err = l.Apply(entries[i].Index, entries[i].Command)
	}
	return err
}

func TestABatchMachineGetsBatchesAndGivesEachResult(t *testing.T) {
	bubble(t, func(t *testing.T) {
		c, release := newCluster(t, 1), make(chan struct{})
		c.openNodes(1)
		machine := &batchList{list: &list{before: func(string) error { <-release; return nil }}}
		group := c.openGroup(1, "g", machine)
		var futures []*quorlog.Future
		for range 100 {
			futures = append(futures, group.ProposeAsync(t.Context(), nil))
		}
		synctest.Wait()
		close(release)
		for i, f := range futures {
			if result, err := f.Wait(t.Context()); err != nil || string(result) != strconv.Itoa(i+1) {
				t.Fatalf("proposal %d ended with %q, %v", i, result, err)
			}
		}
		if machine.largest.Load() < 2 {
			t.Fatal("every batch had one command")
		}
	})
}

type slowSnapshots struct {
	*list
	write chan error
}

func (s slowSnapshots) Snapshot() (func(io.Writer) error, error) {
	write, err := s.list.Snapshot()
	return func(w io.Writer) error { return errors.Join(<-s.write, write(w)) }, err
}

func TestASnapshotIsWrittenBesideApplyAndMayFail(t *testing.T) {
	bubble(t, func(t *testing.T) {
		c, machine := newCluster(t, 1), slowSnapshots{&list{}, make(chan error)}
		c.openNodes(1)
		c.groups[1] = c.openGroup(1, "g", machine)
		c.propose(1, "before")
		for _, outcome := range []error{errors.New("no room"), nil} {
			taken := make(chan error)
			go func() { taken <- c.groups[1].Snapshot(t.Context()) }()
			synctest.Wait()
			c.propose(1, "during")
			machine.write <- outcome
			expectError(t, <-taken, outcome)
		}
		c.crash(1)
		c.start(1)
		c.expect([]string{"before", "during", "during"}, 1)
		if applies, restores := c.lists[1].counts(); applies != 1 || restores != 1 {
			t.Fatalf("it applied %d and restored %d", applies, restores)
		}
	})
}
