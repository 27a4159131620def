//go:build !linux

package cluster

import (
	"errors"
	"os"
	"os/exec"
	"time"

	"github.com/shirou/gopsutil/v4/process"
)

func dieWithParent(*exec.Cmd) {}

func processCPU(pid int) (time.Duration, error) {
	times, err := (&process.Process{Pid: int32(pid)}).Times()
	if err != nil {
		return 0, err
	}
	return time.Duration((times.User + times.System) * float64(time.Second)), nil
}

func evict(*os.File) error { return errors.New("dropping a file from the page cache needs Linux") }
