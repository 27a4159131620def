package chaos

import (
	"os"

	"golang.org/x/sys/unix"
)

// lease makes whoever else opens a file wait until it is closed.
func lease(file *os.File) error {
	_, err := unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_WRLCK)
	return err
}
