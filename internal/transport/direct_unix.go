//go:build linux || darwin

package transport

import (
	"net"
	"syscall"

	"golang.org/x/sys/unix"
)

// A directWriter writes what a socket will take without waiting.
type directWriter struct {
	raw syscall.RawConn
	// The call's argument and result live here so that it allocates nothing.
	attempt func(fd uintptr) bool
	parts   [][]byte
	written int
}

func newDirectWriter(conn net.Conn) *directWriter {
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return nil
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return nil
	}
	w := &directWriter{raw: raw}
	w.attempt = func(fd uintptr) bool {
		if n, err := unix.Writev(int(fd), w.parts); err == nil {
			w.written = n
		}
		return true
	}
	return w
}

// write returns how many bytes it wrote. A lasting error is left for the
// ordinary write of the remainder to find.
func (w *directWriter) write(parts [][]byte) int {
	w.parts, w.written = parts, 0
	_ = w.raw.Write(w.attempt)
	w.parts = nil
	return w.written
}
