package service

import "sync/atomic"

// lastStretch is shared by all connections, so that no two have the same.
var lastStretch atomic.Uint64

// A Connection is what the writes of one client's connection share. Only the engine's goroutine looks inside.
type Connection struct {
	// stretch is zero until one is needed.
	stretch uint64
}

// Stretch implements partition.ConnectedWrite.
func (w *pendingWrite) Stretch() uint64 {
	c := w.request.Connection
	if c == nil {
		return 0
	}
	if c.stretch == 0 {
		c.stretch = lastStretch.Add(1)
	}
	return c.stretch
}

// endStretch is due when the client will retry a batch of which no partition has been told.
func (c *Connection) endStretch() {
	if c != nil {
		c.stretch = 0
	}
}
