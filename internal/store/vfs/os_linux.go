package vfs

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// bypassCache turns on direct I/O, which costs a fraction of the CPU of a
// write through the page cache. A file system without it refuses the flag, and
// the file works as before.
func bypassCache(file *os.File) {
	_, _ = unix.FcntlInt(file.Fd(), unix.F_SETFL, unix.O_DIRECT)
}

func syncData(file *os.File) error {
	for {
		err := unix.Fdatasync(int(file.Fd()))
		if err == nil {
			return nil
		}
		if !errors.Is(err, unix.EINTR) {
			return &os.PathError{Op: "fdatasync", Path: file.Name(), Err: err}
		}
	}
}

// hugePage returns memory that lasts as long as the process. It is mapped apart from
// the heap, whose pages may be in place already, and small.
func hugePage() []byte {
	mapped, err := unix.Mmap(-1, 0, 2*hugePageBytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		return Buffer(hugePageBytes)
	}
	page := align(mapped, hugePageBytes, hugePageBytes)
	_ = unix.Madvise(page, unix.MADV_HUGEPAGE) // without it, the pages are only smaller
	return page
}
