package vfs

import (
	"slices"
	"sync"
)

const hugePageBytes = 2 << 20

// The sizes of the buffers in each pool.
const (
	MediumBufferBytes = hugePageBytes / 8
	LargeBufferBytes  = hugePageBytes / 2
)

// The pools for transfers.
var (
	MediumBuffers = &Pool{bufferBytes: MediumBufferBytes}
	LargeBuffers  = &Pool{bufferBytes: LargeBufferBytes}
)

// A Pool lends buffers to any goroutine. It keeps as many as were ever out at once.
//
// Where it can, it cuts them from huge pages. Direct I/O hands the device a list
// of physical pieces, and one piece in place of 256 can double a virtual disk's speed.
type Pool struct {
	bufferBytes int

	mutex sync.Mutex
	free  [][]byte
}

// Get returns a buffer, whose bytes are left from its last use.
func (p *Pool) Get() []byte {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if len(p.free) == 0 {
		p.free = slices.AppendSeq(p.free, slices.Chunk(hugePage(), p.bufferBytes))
	}
	buffer := p.free[len(p.free)-1]
	p.free = p.free[:len(p.free)-1]
	return buffer
}

// Put takes back what Get returned.
func (p *Pool) Put(buffer []byte) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.free = append(p.free, buffer)
}
