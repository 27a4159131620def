package batch

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// MaxDecompressedBytes bounds the records of a compressed batch.
const MaxDecompressedBytes = 64 << 20

const (
	// maxIdleBytes is the largest output buffer that is kept for another batch.
	maxIdleBytes = 8 << 20
	// maxZstdWindowBytes is what zstd's highest level asks for, and the most that
	// consumers' decoders accept. Only the output is allocated, never the window.
	maxZstdWindowBytes = 128 << 20
	// No snappy element yields more than 64 bytes from 3.
	maxSnappyRatio = 22
	// Java frames snappy blocks after a magic string and two version numbers.
	snappyJavaMagic       = "\x82SNAPPY\x00"
	snappyJavaHeaderBytes = 16
)

type codec int8

const (
	codecNone codec = iota
	codecGzip
	codecSnappy
	codecLz4
	codecZstd
)

var errInflatesTooFar = fmt.Errorf("the records decompress to more than %d MiB", MaxDecompressedBytes>>20)

// An inflater holds the decoders and the output buffer for one batch at a time.
type inflater struct {
	source bytes.Reader
	output []byte
	gzip   gzip.Reader
	lz4    *lz4.Reader
	zstd   *zstd.Decoder
}

var (
	inflaters = sync.Pool{New: func() any { return new(inflater) }}
	// inflating bounds memory. The work is all CPU, so more at once gains nothing.
	inflating = make(chan struct{}, max(2, runtime.GOMAXPROCS(0)))
)

func acquireInflater() *inflater {
	inflating <- struct{}{}
	return inflaters.Get().(*inflater)
}

func (f *inflater) release() {
	f.source.Reset(nil)
	if cap(f.output) > maxIdleBytes {
		f.output = nil
	}
	inflaters.Put(f)
	<-inflating
}

// inflate returns the decompressed bytes, which are valid until release.
func (f *inflater) inflate(codec codec, compressed []byte) ([]byte, error) {
	f.source.Reset(compressed)
	f.output = f.output[:0]
	var err error
	switch codec {
	case codecGzip:
		if err = f.gzip.Reset(&f.source); err == nil {
			err = f.drain(&f.gzip)
		}
	case codecSnappy:
		err = f.inflateSnappy(compressed)
	case codecLz4:
		err = f.inflateLz4(compressed)
	case codecZstd:
		err = f.inflateZstd(compressed)
	default:
		err = fmt.Errorf("compression codec %d is unknown", codec)
	}
	return f.output, err
}

func (f *inflater) drain(decoder io.Reader) error {
	for {
		if len(f.output) == cap(f.output) {
			// Doubling ends one byte past the limit, which is enough to see it passed.
			size := min(max(2*len(f.output), 64<<10), MaxDecompressedBytes+1)
			f.output = append(make([]byte, 0, size), f.output...)
		}
		n, err := decoder.Read(f.output[len(f.output):cap(f.output)])
		f.output = f.output[:len(f.output)+n]
		switch {
		case len(f.output) > MaxDecompressedBytes:
			return errInflatesTooFar
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		}
	}
}

func (f *inflater) inflateLz4(compressed []byte) error {
	if !isOneLz4Frame(compressed) {
		return errors.New("lz4 data must be one whole frame of independent blocks")
	}
	if f.lz4 == nil {
		f.lz4 = lz4.NewReader(nil)
	}
	f.lz4.Reset(&f.source)
	return f.drain(f.lz4)
}

// isOneLz4Frame keeps to what Java's consumer reads. The library also takes
// legacy, skippable and concatenated frames, and blocks that refer to each other.
func isOneLz4Frame(frame []byte) bool {
	const (
		magic                                                    = "\x04\x22\x4d\x18"
		independent, blockChecksum, contentSize, contentChecksum = 0x20, 0x10, 0x08, 0x04
		storedFlag                                               = 1 << 31
	)
	if len(frame) <= len(magic) || string(frame[:len(magic)]) != magic {
		return false
	}
	flags := frame[len(magic)]
	optional := func(flag byte, size int) int { return size * int(flags&flag/flag) }
	for at := len(magic) + 3 + optional(contentSize, 8); at >= 0 && at <= len(frame)-4; {
		block := binary.LittleEndian.Uint32(frame[at:])
		if block == 0 {
			return flags&independent != 0 && at+4+optional(contentChecksum, 4) == len(frame)
		}
		at += 4 + int(block&^storedFlag) + optional(blockChecksum, 4)
	}
	return false
}

func (f *inflater) inflateZstd(compressed []byte) (err error) {
	if f.zstd == nil {
		f.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1),
			zstd.WithDecoderMaxMemory(maxZstdWindowBytes))
		if err != nil {
			return err
		}
	}
	f.output, err = f.zstd.DecodeAll(compressed, f.output)
	if errors.Is(err, zstd.ErrDecoderSizeExceeded) || len(f.output) > MaxDecompressedBytes {
		return errInflatesTooFar
	}
	return err
}

func (f *inflater) inflateSnappy(compressed []byte) error {
	if len(compressed) < snappyJavaHeaderBytes || !bytes.HasPrefix(compressed, []byte(snappyJavaMagic)) {
		return f.inflateSnappyBlock(compressed)
	}
	for rest := compressed[snappyJavaHeaderBytes:]; len(rest) > 0; {
		if len(rest) < 4 || int64(binary.BigEndian.Uint32(rest)) > int64(len(rest)-4) {
			return snappy.ErrCorrupt
		}
		end := 4 + int(binary.BigEndian.Uint32(rest))
		if err := f.inflateSnappyBlock(rest[4:end]); err != nil {
			return err
		}
		rest = rest[end:]
	}
	return nil
}

func (f *inflater) inflateSnappyBlock(block []byte) error {
	size, err := snappy.DecodedLen(block)
	start := len(f.output)
	switch {
	case err != nil:
		return err
	case size/maxSnappyRatio > len(block):
		return snappy.ErrCorrupt
	case size > MaxDecompressedBytes-start:
		return errInflatesTooFar
	}
	f.output = slices.Grow(f.output, size)[:start+size]
	// Plain Decode also takes S2's extensions, which consumers cannot read.
	_, err = snappy.DecodeStrict(f.output[start:], block)
	return err
}
