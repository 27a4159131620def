//go:build unix

package kafka

import (
	"math"
	"syscall"
)

// openFileLimit returns the process's limit, which Go has raised as far as it may.
func openFileLimit() int {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return math.MaxInt32
	}
	return int(min(limit.Cur, math.MaxInt32))
}
