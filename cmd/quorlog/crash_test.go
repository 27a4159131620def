//go:build unix

package main

import (
	"testing"
	"time"

	"github.com/quorlog/quorlog/internal/chaos"
)

// value returns the bytes of a partition's record n.
func value(partition int32, n int) []byte {
	return chaos.ID{Stream: chaos.Stream{Partition: partition}, N: int32(n)}.Value()
}

func TestAcknowledgedRecordsSurviveKillsAndPauses(t *testing.T) {
	t.Parallel()
	const partitions = 3
	c := startCluster(t, partitions)
	written := chaos.Topic{Addrs: c.Addrs(), Name: topic, ID: c.topicID, Partitions: partitions}
	w, err := chaos.StartWorkload(written, chaos.Load{Producers: 1, Interval: 100 * time.Microsecond, Consumers: 1})
	must(t, err)
	t.Cleanup(w.Close)
	awaitProgress := func(when string) {
		t.Helper()
		if err := w.AwaitProgress(c.ctx, 200); err != nil {
			t.Fatalf("writing %s: %v", when, err)
		}
	}
	awaitProgress("to a healthy cluster")

	leader := c.awaitPartitions(3)
	must(t, c.Kill(leader))
	awaitProgress("after the leader was killed")
	must(t, c.Start(c.ctx, leader))

	leader = c.awaitPartitions(3)
	must(t, c.Pause(leader))
	awaitProgress("while the leader was paused")
	must(t, c.Resume(leader))
	awaitProgress("after the old leader woke")

	must(t, c.Kill(c.IDs()...))
	// Whichever majority returns first must have all that was acknowledged.
	must(t, c.Start(c.ctx, leader, leader%3+1))
	awaitProgress("after all three were killed and two returned")
	must(t, c.Start(c.ctx, (leader+1)%3+1))
	c.awaitPartitions(3)
	awaitProgress("after all three returned")

	history, err := w.Finish(c.ctx)
	must(t, err)
	t.Log(history)
	final, err := written.ReadAll(c.ctx)
	must(t, err)
	must(t, chaos.Check(history, final))
	must(t, c.Stop(c.ctx, c.IDs()...))
}
