package vfs

import "golang.org/x/sys/unix"

func (d *osDir) Space() (Space, error) {
	var stat unix.Statfs_t
	err := unix.Statfs(d.path, &stat)
	unit := int64(stat.Frsize) //nolint:unconvert // it has 32 bits on some systems
	return Space{FreeBytes: int64(stat.Bavail) * unit, TotalBytes: int64(stat.Blocks) * unit}, err
}
