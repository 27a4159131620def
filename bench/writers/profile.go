package writers

import (
	"bytes"
	"context"
	"errors"
	"os"
	"runtime/pprof"

	"github.com/quorlog/quorlog/bench/cluster"
)

// profile waits out the measured time, and profiles it if spec says so.
func profile(ctx context.Context, spec Spec) error {
	if spec.Profile == "" {
		return cluster.Sleep(ctx, spec.Duration)
	}
	var cpu, allocations bytes.Buffer
	if err := pprof.StartCPUProfile(&cpu); err != nil {
		return err
	}
	err := cluster.Sleep(ctx, spec.Duration)
	pprof.StopCPUProfile()
	return errors.Join(err, pprof.Lookup("allocs").WriteTo(&allocations, 0),
		os.WriteFile(spec.Profile+".pprof", cpu.Bytes(), 0o644),
		os.WriteFile(spec.Profile+"-allocs.pprof", allocations.Bytes(), 0o644))
}
