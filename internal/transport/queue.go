package transport

import "slices"

const (
	// Below maxCopyBytes, copying a part is cheaper than a vector of its own.
	maxCopyBytes = 1 << 10
	scratchBytes = 32 << 10
)

// A queue is bytes that wait to be written. It refers to large parts and packs
// runs of small ones together.
type queue struct {
	parts   [][]byte
	size    int
	scratch []byte
	packing bool // the last part ends where scratch does
}

func (q *queue) add(part []byte) {
	if len(part) < maxCopyBytes {
		q.addCopy(part)
		return
	}
	q.parts = append(q.parts, part)
	q.size += len(part)
	q.packing = false
}

func (q *queue) addCopy(part []byte) {
	if len(part) == 0 {
		return
	}
	if len(part) > cap(q.scratch)-len(q.scratch) {
		q.scratch, q.packing = make([]byte, 0, scratchBytes), false
	}
	start := len(q.scratch)
	q.scratch = append(q.scratch, part...)
	q.size += len(part)
	if q.packing {
		last := len(q.parts) - 1
		q.parts[last] = q.scratch[start-len(q.parts[last]):]
		return
	}
	q.parts = append(q.parts, q.scratch[start:])
	q.packing = true
}

// discard drops the first n bytes.
func (q *queue) discard(n int) {
	if n == q.size {
		q.reset()
		return
	}
	q.size -= n
	whole := 0
	for ; n >= len(q.parts[whole]); whole++ {
		n -= len(q.parts[whole])
	}
	q.parts[whole] = q.parts[whole][n:]
	q.parts = slices.Delete(q.parts, 0, whole)
}

func (q *queue) reset() {
	clear(q.parts)
	*q = queue{parts: q.parts[:0], scratch: q.scratch[:0]}
}
