package kafka

import (
	"testing"

	"github.com/quorlog/quorlog/internal/memory"
)

// The overload scenario has 5,532 connections that misbehave, and its other clients must still get in.
func TestSmallNodeHasRoomBesideFiveThousandConnections(t *testing.T) {
	plan, _ := memory.ForBroker(512 << 20)
	berths := newBerths(plan, 1<<20, 1)
	for open := range 5700 {
		if _, _, refusal := berths.take(false); refusal != "" {
			t.Fatalf("after %d connections: %s", open, refusal)
		}
	}
}
