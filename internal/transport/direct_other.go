//go:build !linux && !darwin

package transport

import "net"

// This system has no directWriter: every frame goes through writeLoop.
type directWriter struct{}

func newDirectWriter(net.Conn) *directWriter { return nil }

func (*directWriter) write([][]byte) int { return 0 }
