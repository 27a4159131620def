package cluster

import "syscall"

// dieWithParent leaves no server behind even if this process crashes.
func dieWithParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
