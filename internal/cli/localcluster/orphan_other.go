//go:build unix && !linux

package localcluster

import "syscall"

// A paused child cannot watch its input, but once it is orphaned in a process
// group of its own the kernel sends it SIGHUP and SIGCONT.
func dieWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
