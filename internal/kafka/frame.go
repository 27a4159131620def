package kafka

import (
	"math/bits"
	"sync"
)

// A frame is a buffer for one request. Frames come in four sizes to each
// doubling, so a pooled one is at most a quarter larger than was asked for.
type frame struct{ bytes []byte }

const minFrameBytes = 512

var framePools [4 * 32]sync.Pool

func frameClass(size int) (class, capacity int) {
	last := max(size, minFrameBytes) - 1
	shift := bits.Len(uint(last)) - 3
	return 4*shift + (last>>shift)&3, (last>>shift + 1) << shift
}

func frameCapacity(size int) int {
	_, capacity := frameClass(size)
	return capacity
}

// newFrame returns a frame of this size, whose bytes are left from its last use.
func newFrame(size int) *frame {
	class, capacity := frameClass(size)
	if f, ok := framePools[class].Get().(*frame); ok {
		f.bytes = f.bytes[:size]
		return f
	}
	return &frame{bytes: make([]byte, size, capacity)}
}

func (f *frame) recycle() {
	class, _ := frameClass(cap(f.bytes))
	framePools[class].Put(f)
}
