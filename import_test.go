package quorlog_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/quorlog/quorlog"
)

func TestAnImportedGroupAcknowledgesNothingThatOneDiskHolds(t *testing.T) {
	bubble(t, func(t *testing.T) {
		c := newCluster(t, 3, quorlog.JoinOnly())
		c.start(1, 2, 3)
		check(t, c.nodes[3].Ready(t.Context()))
		c.crash(3)
		err := c.nodes[1].Import(c.within(5*time.Second), "g", strings.NewReader(`["a"]`))
		expectError(t, err, quorlog.ErrOutcomeUnknown, context.DeadlineExceeded)
		for _, id := range []int{1, 2} {
			_, err = c.groups[id].Propose(t.Context(), []byte("on one disk"))
			expectError(t, err, quorlog.ErrNotCommitted)
			expectText(t, err, "imported")
		}
		waiting := c.groups[2].ProposeAsync(t.Context(), []byte("b"))
		c.start(3)
		_, err = waiting.Wait(t.Context())
		check(t, err)
		c.expect([]string{"a", "b"}, 1, 2, 3)
	})
}

func TestAnImportOutlivesItsNodeOnceItReturns(t *testing.T) {
	bubble(t, func(t *testing.T) {
		c := newCluster(t, 3, quorlog.JoinOnly())
		c.openNodes(1, 2, 3)
		check(t, c.nodes[1].Import(t.Context(), "g", strings.NewReader(`["a"]`)))
		c.crash(1)
		c.attach(2, &list{})
		c.propose(2, "b")
		c.expect([]string{"a", "b"}, 2)
	})
}

func TestAnImportGoesOnWithoutAVoterThatIsRemoved(t *testing.T) {
	bubble(t, func(t *testing.T) {
		c := newCluster(t, 3, quorlog.JoinOnly())
		c.start(1, 2, 3)
		check(t, c.nodes[3].Ready(t.Context()))
		c.crash(3)
		imported := make(chan error, 1)
		go func() { imported <- c.nodes[1].Import(t.Context(), "g", strings.NewReader(`["a"]`)) }()
		c.expect([]string{"a"}, 1)

		// A change that leaves the missing voter in the plan opens nothing.
		expectError(t, c.groups[1].AddLearner(c.within(5*time.Second), 2), context.DeadlineExceeded)
		_, err := c.groups[1].Propose(t.Context(), []byte("on one disk"))
		expectError(t, err, quorlog.ErrNotCommitted)

		check(t, c.groups[1].Remove(t.Context(), 3))
		check(t, <-imported)
		c.propose(2, "b")
		c.expect([]string{"a", "b"}, 1, 2)
	})
}

func TestAnImportedGroupOfOneTakesWritesWhileItGrows(t *testing.T) {
	bubble(t, func(t *testing.T) {
		c := newCluster(t, 3, quorlog.JoinOnly())
		c.start(1, 2, 3)
		check(t, c.nodes[1].Import(t.Context(), "g", strings.NewReader(`["a"]`), quorlog.Voters(1)))
		c.crash(3)
		expectError(t, c.groups[1].AddVoter(c.within(5*time.Second), 3), context.DeadlineExceeded)
		c.propose(1, "b")
	})
}
