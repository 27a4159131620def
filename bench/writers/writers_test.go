package writers

import (
	"bytes"
	"strings"
	"sync"
	"testing"
	"time"
)

// fake gives each command to the first two replicas, and lets third decide what the last one gets.
func fake(third func(m *Machine, command []byte)) Start {
	return func(_ Spec, groups []Replicas) (func(int) Write, error) {
		var mu sync.Mutex
		return func(group int) Write {
			return func(command []byte) error {
				mu.Lock()
				defer mu.Unlock()
				groups[group][0].Apply(command)
				groups[group][1].Apply(command)
				third(&groups[group][2], command)
				return nil
			}
		}, nil
	}
}

var brief = Spec{Groups: 2, Writers: 4, CommandBytes: 100, Duration: 50 * time.Millisecond}

func TestASoundSystemIsMeasured(t *testing.T) {
	result, err := Run(t.Context(), brief, fake(func(m *Machine, command []byte) {
		m.Apply(command)
		if err := m.Restore(bytes.NewReader(m.Snapshot())); err != nil {
			t.Error(err)
		}
	}))
	if err != nil {
		t.Fatal(err)
	}
	// Each writer's last write ends after the measured time.
	if late := result.Writes - uint64(len(result.Latencies)); result.Writes == 0 || late > uint64(brief.Writers) {
		t.Errorf("%d writes have %d latencies", result.Writes, len(result.Latencies))
	}
	if got := int(result.PerSecond*brief.Duration.Seconds() + 0.5); got != len(result.Latencies) {
		t.Errorf("the rate makes %d writes of %d", got, len(result.Latencies))
	}
}

func TestAReplicaThatDiffersFailsTheTurn(t *testing.T) {
	defer func(usual time.Duration) { catchUpTimeout = usual }(catchUpTimeout)
	catchUpTimeout = 10 * time.Millisecond
	for want, third := range map[string]func(*Machine, []byte){
		"node 2 applied 0 commands": func(*Machine, []byte) {},
		"other commands":            func(m *Machine, command []byte) { m.Apply(command[1:]) },
		"different orders": func(m *Machine, command []byte) {
			m.Apply(command)
			m.digest.Order++
		},
	} {
		if _, err := Run(t.Context(), brief, fake(third)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
