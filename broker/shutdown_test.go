package broker

import (
	"context"
	"errors"
	"testing"
	"time"
)

func TestShutdownWaitsOnlyWhileTheNodeIsNeededAndTheContextLasts(t *testing.T) {
	t.Parallel()
	cluster, err := Start(ClusterConfig{Nodes: 3})
	if err != nil {
		t.Fatal(err)
	}
	defer cluster.Close()
	if err := cluster.members[0].broker.Shutdown(t.Context()); err != nil {
		t.Fatalf("a node that can be spared: %v", err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
	defer cancel()
	needed := cluster.members[1].broker
	if err := needed.Shutdown(ctx); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a node that is needed: %v", err)
	}
	select {
	case <-needed.Done():
	default:
		t.Error("it still runs")
	}
}
