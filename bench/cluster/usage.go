package cluster

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"time"

	"github.com/shirou/gopsutil/v4/process"
)

// Usage is what some processes have consumed, added up.
type Usage struct {
	// CPU is user and system time since the processes started.
	CPU time.Duration
	// WrittenBytes is what they have sent to storage, or left in the page cache to be sent. Only Linux tells.
	WrittenBytes uint64
	// ResidentBytes is their memory now.
	ResidentBytes uint64
}

// Usage returns what all the nodes have consumed.
func (c *Cluster) Usage() (Usage, error) {
	if err := c.Alive(); err != nil {
		return Usage{}, err
	}
	var total Usage
	for _, n := range c.nodes {
		if err := total.add(n.process.Pid); err != nil {
			return Usage{}, err
		}
	}
	return total, nil
}

// OwnUsage returns what this process has consumed.
func OwnUsage() (Usage, error) {
	var own Usage
	err := own.add(os.Getpid())
	return own, err
}

func (u *Usage) add(pid int) error {
	p := process.Process{Pid: int32(pid)}
	times, err := p.Times()
	if err != nil {
		return err
	}
	u.CPU += time.Duration((times.User + times.System) * float64(time.Second))
	memory, err := p.MemoryInfo()
	if err != nil {
		return err
	}
	u.ResidentBytes += memory.RSS
	if runtime.GOOS == "linux" {
		counters, err := p.IOCounters()
		if err != nil {
			return err
		}
		u.WrittenBytes += counters.DiskWriteBytes
	}
	return nil
}

// An idle cluster still writes a little: Kafka's controller logs its heartbeats.
const (
	settleTimeout = 2 * time.Minute
	idleWindow    = 500 * time.Millisecond
	idleBytes     = 1 << 20
)

// Settle waits until the cluster has finished its background work, and the kernel has written out what that left dirty.
// The nodes count as idle when together they use no more than idleCores.
func (c *Cluster) Settle(ctx context.Context, idleCores float64) error {
	if err := c.await(ctx, settleTimeout, func(ctx context.Context) error { return c.idle(ctx, idleCores) }); err != nil {
		return fmt.Errorf("wait for background work to end: %w", err)
	}
	_, err := Output(exec.CommandContext(ctx, "sync"))
	return err
}

// idle watches the cluster for a moment, and says what it is busy with.
func (c *Cluster) idle(ctx context.Context, idleCores float64) error {
	before, beforeErr := c.Usage()
	storedBefore, storedBeforeErr := c.storedBytes()
	sleepErr := Sleep(ctx, idleWindow)
	after, afterErr := c.Usage()
	storedAfter, storedAfterErr := c.storedBytes()
	if err := errors.Join(beforeErr, storedBeforeErr, sleepErr, afterErr, storedAfterErr); err != nil {
		return err
	}
	cores := (after.CPU - before.CPU).Seconds() / idleWindow.Seconds()
	written, freed := after.WrittenBytes-before.WrittenBytes, max(0, storedBefore-storedAfter)
	if cores > idleCores || written > idleBytes || freed > idleBytes {
		return fmt.Errorf("in %v it used %.2f cores, wrote %d bytes and freed %d", idleWindow, cores, written, freed)
	}
	return nil
}

func (c *Cluster) storedBytes() (int64, error) {
	var total int64
	err := filepath.WalkDir(c.dir, func(_ string, entry fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err == nil {
			info, err = entry.Info()
		}
		switch {
		case err == nil:
			total += info.Size()
		case !errors.Is(err, fs.ErrNotExist): // Files vanish during the walk.
			return err
		}
		return nil
	})
	return total, err
}
