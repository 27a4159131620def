package vfs

import "sync"

// LargeBufferBytes is the size of the buffers in [LargeBuffers].
const LargeBufferBytes = hugePageBytes / 2

const hugePageBytes = 2 << 20

// LargeBuffers holds a *[]byte for each large transfer. Keep the pointer for as
// long as the bytes are in use.
//
// Where it can, it cuts them from huge pages. Direct I/O hands the device a list
// of physical pieces, and one piece in place of 256 can double a virtual disk's speed.
var LargeBuffers sync.Pool

func init() {
	LargeBuffers.New = func() any {
		halves := new([2][]byte)
		page := hugePage(halves)
		halves[0], halves[1] = page[:LargeBufferBytes:LargeBufferBytes], page[LargeBufferBytes:]
		LargeBuffers.Put(&halves[1])
		return &halves[0]
	}
}
