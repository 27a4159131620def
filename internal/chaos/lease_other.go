//go:build unix && !linux

package chaos

import (
	"errors"
	"os"
)

func lease(*os.File) error { return errors.New("stalling a disk needs Linux's file leases") }
