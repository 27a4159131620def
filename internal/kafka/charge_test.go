package kafka

import (
	"context"
	"testing"
)

// Each request here takes its frame, a little for its partitions, and then room to recompress.
func TestRequestsThatFillTheBudgetDoNotWaitForEachOther(t *testing.T) {
	const frameBytes = 1024
	ctx, cancel := context.WithCancel(t.Context())
	cancel() // so that a wait is an error
	server, shared := &Server{ctx: ctx}, &budget{limitBytes: 2 * frameBytes}
	connections, calls := [2]connection{}, [2]call{}
	charge := func(i, bytes int) error { return connections[i].charge(&calls[i], bytes) }
	for _, bytes := range []int{frameBytes, frameBytes / 16} {
		for i := range connections {
			connections[i].server, connections[i].requests.budget = server, shared
			if err := charge(i, bytes); err != nil {
				t.Fatal(err)
			}
			calls[i].frame = newFrame(frameBytes)
		}
	}
	if charge(0, frameBytes) != nil {
		t.Fatal("the first waits for memory that only the second, which will wait too, can give back")
	}
	connections[0].requests.settle()
	if charge(1, frameBytes) == nil {
		t.Fatal("the second overdraws before the first has given anything back")
	}
	connections[0].refund(&calls[0], calls[0].costBytes)
	if charge(1, frameBytes) != nil {
		t.Fatal("the second still waits")
	}
}
