package kafka_test

import (
	"testing"

	"github.com/quorlog/quorlog/internal/service"
)

func TestTheLatestOffsetNeverFallsThroughAFailover(t *testing.T) {
	c := startCluster(t, 3)
	topic := c.dial(1).createTopic(1)
	old, partition := c.awaitLeader(topic, 1, 2, 3)
	// The followers hold this record, and are cut off before they hear that it is committed.
	old.wantWritten(topic, plainBatch("a"), 0)
	c.Isolate(int(partition.Leader))
	if answer := old.listOffset(7, topic, service.Latest); answer.ErrorCode == 0 {
		t.Fatalf("a leader that cannot prove that it leads gave offset %d", answer.Offset)
	}
	survivors := []*wire{c.dial(others(partition.Leader)[0]), c.dial(others(partition.Leader)[1])}
	eventually(t, "an answer from the new leader", func() bool {
		for _, survivor := range survivors {
			if answer := survivor.listOffset(7, topic, service.Latest); answer.ErrorCode == 0 {
				wantEqual(t, "the latest offset", answer.Offset, 1)
				return true
			}
		}
		return false
	})
}
