package batch

import (
	"errors"
	"runtime"
	"sync"
	"weak"

	"github.com/quorlog/quorlog/internal/memory"
)

// Batches are decompressed and recompressed in two lanes, which bound the process's memory for it. The work is
// all CPU, so the usual lane has a place for each processor. A batch that outgrows its place
// starts again in the other lane, which has one, and so holds up only its own kind.
var (
	usualLane = make(chan struct{}, max(2, runtime.GOMAXPROCS(0)))
	largeLane = make(chan struct{}, 1)
	// largeBuffer belongs to whoever is in that lane. The garbage collector takes it when nobody is.
	largeBuffer weak.Pointer[[MaxDecompressedBytes + 1]byte]

	inflaters  idleInflaters
	narrowLane sync.Once
)

// idleInflaters never outnumber the lanes' places. A sync.Pool may make another while it still holds one.
type idleInflaters struct {
	mutex sync.Mutex
	stack []*inflater
}

func (idle *idleInflaters) take() *inflater {
	idle.mutex.Lock()
	defer idle.mutex.Unlock()
	last := len(idle.stack) - 1
	if last < 0 {
		return new(inflater)
	}
	f := idle.stack[last]
	idle.stack = idle.stack[:last]
	return f
}

func (idle *idleInflaters) giveBack(f *inflater) {
	f.source.Reset(nil)
	idle.mutex.Lock()
	defer idle.mutex.Unlock()
	idle.stack = append(idle.stack, f)
}

// LimitMemory narrows the usual lane of the whole process to about so many bytes. Only the first call counts.
func LimitMemory(bytes int) {
	narrowLane.Do(func() {
		for range cap(usualLane) - max(1, bytes/memory.InflaterBytes) {
			usualLane <- struct{}{}
		}
	})
}

// decompress lends use the decompressed bytes, and holds a place in a lane for as long as it runs.
func decompress(codec codec, compressed []byte, use func([]byte) error) error {
	err := inLane(usualLane, codec, compressed, use)
	if errors.Is(err, errInflatesTooFar) {
		err = inLane(largeLane, codec, compressed, use)
	}
	return err
}

func inLane(lane chan struct{}, codec codec, compressed []byte, use func([]byte) error) error {
	lane <- struct{}{}
	defer func() { <-lane }()
	if codec == codecNone {
		return use(compressed)
	}
	f := inflaters.take()
	defer inflaters.giveBack(f)
	if f.limitBytes = memory.InflaterBytes; lane == largeLane {
		buffer := largeBuffer.Value()
		if buffer == nil {
			buffer = new([MaxDecompressedBytes + 1]byte)
			largeBuffer = weak.Make(buffer)
		}
		defer func(own []byte) { f.output = own }(f.output)
		f.output, f.limitBytes = buffer[:], MaxDecompressedBytes
	}
	if err := f.inflate(codec, compressed); err != nil {
		return err
	}
	return use(f.output)
}
