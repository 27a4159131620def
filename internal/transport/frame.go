package transport

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"slices"
)

const (
	// Bytes that pass through the buffer are copied twice, so it is only big
	// enough to take a run of small frames in one read.
	readBufferBytes = 32 << 10
	// A frame's buffer is never more than frameGrowth times what the peer has
	// sent, of this frame or of an earlier one, or else readBufferBytes.
	frameGrowth = 4
)

// A frameReader splits a stream into frames.
type frameReader struct {
	in      *bufio.Reader
	cluster uint64 // the sender's, as of the last frame
	word    [8]byte
	// largestBytes is the most that has arrived of any frame.
	largestBytes int
}

func newFrameReader(r io.Reader, cluster uint64) *frameReader {
	return &frameReader{in: bufio.NewReaderSize(r, readBufferBytes), cluster: cluster}
}

// next returns the next frame, in a buffer of its own.
func (r *frameReader) next() ([]byte, error) {
	for {
		if _, err := io.ReadFull(r.in, r.word[:headerBytes]); err != nil {
			return nil, err
		}
		length := binary.BigEndian.Uint32(r.word[:])
		if length <= MaxFrameBytes {
			return r.body(int(length))
		}
		if length != clusterNotice {
			return nil, refuse(faultOversize, "a frame claims %d bytes, over the limit of %d: check the network between the nodes", length, MaxFrameBytes)
		}
		if _, err := io.ReadFull(r.in, r.word[:]); err != nil {
			return nil, err
		}
		r.cluster = binary.BigEndian.Uint64(r.word[:])
	}
}

func (r *frameReader) body(length int) ([]byte, error) {
	if length <= r.in.Buffered() {
		buffered, _ := r.in.Peek(length)
		frame := bytes.Clone(buffered) // unlike make, does not clear it first
		_, err := r.in.Discard(length)
		return slices.Clip(frame), err
	}
	var frame []byte
	for len(frame) < length {
		grown := make([]byte, min(length, max(readBufferBytes, frameGrowth*r.largestBytes)))
		if _, err := io.ReadFull(r.in, grown[copy(grown, frame):]); err != nil {
			return nil, err
		}
		frame, r.largestBytes = grown, max(r.largestBytes, len(grown))
	}
	return frame, nil
}
