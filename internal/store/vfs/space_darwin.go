package vfs

import "golang.org/x/sys/unix"

func (d *osDir) Space() (Space, error) {
	var stat unix.Statfs_t
	err := unix.Statfs(d.path, &stat)
	return Space{FreeBytes: int64(stat.Bavail) * int64(stat.Bsize), TotalBytes: int64(stat.Blocks) * int64(stat.Bsize)}, err
}
