package writers

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/quorlog/quorlog/bench/cluster"
)

// snapshotAfterBytes is how much log Quorlog applies between snapshots, by default.
const snapshotAfterBytes = 32 << 20

// Spec describes a turn.
type Spec struct {
	// Writers are spread evenly over Groups.
	Groups, Writers, CommandBytes int
	// LeadIn is how long the load runs before it is measured, and Duration how long it is measured.
	LeadIn, Duration time.Duration
	// Dir is an empty directory on the disk to measure.
	Dir string
	// Growing has the bare pipeline lengthen its files, as a log that keeps its records must.
	Growing bool
	// Profile, if set, is the stem of the names of a CPU and an allocation profile.
	Profile string
}

// NodeDir returns where a node keeps its data. Nodes count from zero.
func (s Spec) NodeDir(node int) string { return filepath.Join(s.Dir, fmt.Sprint("node", node)) }

// SnapshotEvery returns after how many commands a peer takes a snapshot, and how many it keeps behind one.
func (s Spec) SnapshotEvery() uint64 { return uint64(max(1, snapshotAfterBytes/s.CommandBytes)) }

// Replicas are the machines of one group, by node.
type Replicas [cluster.Size]Machine

// A Write returns once a command is synced on a majority and applied by the leader. The command's bytes never change.
type Write func(command []byte) error

// A Start starts three nodes with one replica of each group, and waits for their leaders. What it returns makes the
// Write of one goroutine, to one group's leader.
type Start func(spec Spec, groups []Replicas) (newWriter func(group int) Write, err error)

// Main reads a Spec from standard input, runs it, and prints the Result. Both are JSON.
func Main(name string, start Start) {
	cluster.Main(name, func(ctx context.Context) error {
		var spec Spec
		if err := json.NewDecoder(os.Stdin).Decode(&spec); err != nil {
			return fmt.Errorf("read the turn's description: %w", err)
		}
		result, err := Run(ctx, spec, start)
		if err != nil {
			return err
		}
		return json.NewEncoder(os.Stdout).Encode(result)
	})
}
