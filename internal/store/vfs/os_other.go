//go:build !linux

package vfs

import "os"

func bypassCache(*os.File) {}

// syncData reaches the medium on macOS too, where Sync is F_FULLFSYNC.
func syncData(file *os.File) error { return file.Sync() }

func hugePage() []byte { return Buffer(hugePageBytes) }
