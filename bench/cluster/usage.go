package cluster

import (
	"errors"
	"os"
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
	// ReadBytes is what they have fetched from storage, and not from the page cache. Only Linux tells.
	ReadBytes uint64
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

// NodeUsage returns what each node has consumed.
func (c *Cluster) NodeUsage() (each [Size]Usage, err error) {
	err = c.Alive()
	for i, n := range c.nodes {
		err = errors.Join(err, each[i].add(n.process.Pid))
	}
	return each, err
}

// OpenFiles returns the most files and sockets that any one node has open.
func (c *Cluster) OpenFiles() (int, error) {
	most := 0
	for _, n := range c.nodes {
		open, err := n.inspect().NumFDs()
		if err != nil {
			return 0, err
		}
		most = max(most, int(open))
	}
	return most, nil
}

// OwnUsage returns what this process has consumed.
func OwnUsage() (Usage, error) {
	var own Usage
	err := own.add(os.Getpid())
	return own, err
}

func (u *Usage) add(pid int) error {
	p := process.Process{Pid: int32(pid)}
	cpu, err := processCPU(pid)
	if err != nil {
		return err
	}
	u.CPU += cpu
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
		u.ReadBytes += counters.DiskReadBytes
	}
	return nil
}
