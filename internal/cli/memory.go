package cli

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"runtime/debug"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/quorlog/quorlog/internal/batch"
	"github.com/quorlog/quorlog/internal/memory"
)

// outsideGoBytes allows for the program's code and the disk's buffers, which Go's limit does not count.
const outsideGoBytes = 48 << 20

func (o *serverOptions) registerMemory(cmd *cobra.Command) {
	cmd.Flags().Var(&o.memory, "memory", "keep each node within `SIZE`, such as 512MiB (default: the container's limit, or 3/4 of the machine's memory)")
}

// limitMemory returns the budget of each of the process's nodes, and sets what they share. GOMEMLIMIT overrides Go's limit.
func (o *serverOptions) limitMemory(nodes int) (int64, error) {
	plan, err := memory.ForBroker(cmp.Or(int64(o.memory), memory.Default(nodes)))
	if err != nil {
		return 0, fmt.Errorf("--memory: %w: write a size such as 512MiB or 4GiB", err)
	}
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(int64(max(nodes, 1))*plan.TotalBytes - outsideGoBytes)
	}
	batch.LimitMemory(plan.Inflaters)
	paceCollector(nodeGarbageBytes)
	return plan.TotalBytes, nil
}

// A byteSize is a flag such as 512MiB, 512Mi or 2GB.
type byteSize int64

func (s *byteSize) Set(text string) error {
	bytes, err := humanize.ParseBytes(text)
	if err != nil || bytes > math.MaxInt64>>10 {
		return errors.New("write a size such as 512MiB or 4GiB")
	}
	*s = byteSize(bytes)
	return nil
}

func (s *byteSize) String() string {
	if *s == 0 {
		return ""
	}
	return humanize.IBytes(uint64(*s))
}

func (*byteSize) Type() string { return "size" }
