// Package quorlogtest runs a program's own state machine under Quorlog's
// deterministic simulator, from a test.
//
// Each seed makes a cluster of one to seven nodes on one thread, and proposes
// the program's commands through crashes, partitions, disk faults, changes of
// membership and snapshots. It finds a machine that is not deterministic, or
// whose snapshot misses part of its state or sees later commands.
package quorlogtest

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/quorlog/quorlog"
	"github.com/quorlog/quorlog/internal/sim"
)

// Config describes a machine of type M, and how to try it.
type Config[M quorlog.StateMachine] struct {
	// New returns an empty machine. It is called for each start of each
	// replica, so a machine that keeps its state on disk needs a new place each time.
	New func() M
	// Command returns a command to propose. It must draw only on rng, or a seed would not replay.
	Command func(rng *rand.Rand) []byte
	// Equal compares two machines that have applied the same commands. The
	// default is reflect.DeepEqual. Each command's results are always compared.
	Equal func(a, b M) bool
	// Check, if set, tests the program's own invariants on each machine at the end of a run.
	Check func(M) error

	// FirstSeed and Seeds choose the runs: by default, 20 from seed 1.
	FirstSeed, Seeds uint64
	// Steps is how long the faults of each run go on: by default, 20,000 steps.
	Steps int
}

// Run fails the test at the first seed that breaks an invariant, with that
// seed, the invariant's name and a trace of the last steps.
func Run[M quorlog.StateMachine](t testing.TB, config Config[M]) {
	t.Helper()
	if config.New == nil || config.Command == nil {
		t.Fatal("quorlogtest: Config needs New and Command")
	}
	workload := &sim.Workload{
		New:     func() sim.UserMachine { return machine[M]{StateMachine: config.New()} },
		Command: config.Command,
		Check:   config.check,
	}
	first := cmp.Or(config.FirstSeed, 1)
	for seed := first; seed < first+cmp.Or(config.Seeds, 20); seed++ {
		result := sim.Run(sim.Options{Seed: seed, Steps: cmp.Or(config.Steps, 20_000), Workload: workload})
		if result.Violation != nil {
			t.Fatalf("%v\nseed %d failed: replay it with FirstSeed: %[2]d, Seeds: 1", result.Violation, seed)
		}
	}
}

func (c Config[M]) check(machines []sim.UserMachine) error {
	equal := c.Equal
	if equal == nil {
		equal = func(a, b M) bool { return reflect.DeepEqual(a, b) }
	}
	own := func(m sim.UserMachine) M { return m.(machine[M]).StateMachine.(M) }
	for _, m := range machines {
		if !equal(own(machines[0]), own(m)) {
			return errors.New("two members hold different states after the same commands")
		}
		if c.Check != nil {
			if err := c.Check(own(m)); err != nil {
				return fmt.Errorf("the program's check fails: %w", err)
			}
		}
	}
	return nil
}

type machine[M any] struct{ quorlog.StateMachine }

func (m machine[M]) Apply(index uint64, command []byte) ([]byte, error) {
	batcher, batches := m.StateMachine.(quorlog.BatchStateMachine)
	if !batches {
		return m.StateMachine.Apply(index, command)
	}
	results := make([][]byte, 1)
	err := batcher.ApplyBatch([]quorlog.Entry{{Index: index, Command: command}}, results)
	return results[0], err
}
