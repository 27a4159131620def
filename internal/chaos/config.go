//go:build unix

package chaos

import (
	"fmt"
	"io"
	"time"

	"github.com/quorlog/quorlog/internal/cli/localcluster"
)

// Config describes a run, a scenario or a soak.
type Config struct {
	Program localcluster.Program
	// Dir gets the nodes' data and logs.
	Dir string
	// Nodes is for a run: odd, and at least 3. Every node has a replica of every partition.
	Nodes int
	Seed  uint64
	// Duration is for how long new rounds of faults begin.
	Duration time.Duration
	// Out is told what happens.
	Out io.Writer
}

func (c Config) log(format string, args ...any) {
	fmt.Fprintln(c.Out, time.Now().Format(clockFormat), fmt.Sprintf(format, args...))
}
