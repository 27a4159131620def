package sim_test

import (
	"runtime"
	"slices"
	"testing"

	"github.com/quorlog/quorlog/internal/sim"
)

const steps = 20_000

func TestSeedsPassAndReachEachRarePath(t *testing.T) {
	unreached := []string{
		"truncation", "snapshot installed", "joint change", "replica removed", "quiet group woken", "transfer",
		"outcome unknown", "command not committed", "retry given its first offset", "repeated key given its first index",
		"power cut inside a disk job", "failed disk operation", "disk wiped", "damage repaired", "disk found nearly full",
		"older disk put back", "progress with a node down", "turn longer than an election timeout",
		"records expired", "compaction", "tombstones removed", "wall clock stepped",
		"node fenced", "node lost", "lost node replaced", "move redirected", "leaders balanced", "replica balanced", "drain ordered", "move cancelled",
		"offset committed", "coordinator failed over", "group protocols mixed", "access change repeated",
		"transaction committed in protocol 1", "transaction committed in protocol 2", "transaction aborted", "transaction abandoned", "zombie fenced",
		"aborted batch passed over", "page of aborted transactions", "offset held back by a transaction", "idle producers forgotten", "cut between commits",
	}
	for seed, result := range sim.RunMany(sim.Options{Seed: 1, Steps: steps}, 60, runtime.NumCPU()) {
		if result.Violation != nil {
			t.Fatalf("seed %d:\n%v", seed, result.Violation)
		}
		unreached = slices.DeleteFunc(unreached, func(path string) bool { return result.Reached[path] > 0 })
	}
	if len(unreached) > 0 {
		t.Errorf("no seed reached %q", unreached)
	}
}

// Each of these found a fault, in the product or in a check.
func TestSeedsThatOnceFailed(t *testing.T) {
	for _, seed := range []uint64{25, 105, 129, 173, 263, 291, 380, 520, 1305, 2148, 2877, 5746, 25388, 29691, 100132} {
		if violation := sim.Run(sim.Options{Seed: seed, Steps: steps}).Violation; violation != nil {
			t.Errorf("seed %d:\n%v", seed, violation)
		}
	}
}

func TestSeedReplaysExactly(t *testing.T) {
	digests := map[uint64]bool{}
	for seed := range uint64(5) {
		options := sim.Options{Seed: seed, Steps: steps}
		first, again := sim.Run(options), sim.Run(options)
		if first.Digest != again.Digest || first.Steps != again.Steps || digests[first.Digest] {
			t.Fatalf("seed %d gave %x in %d steps, then %x in %d", seed, first.Digest, first.Steps, again.Digest, again.Steps)
		}
		digests[first.Digest] = true
	}
}
