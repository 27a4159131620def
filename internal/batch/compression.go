package batch

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"github.com/quorlog/quorlog/internal/memory"
)

// MaxDecompressedBytes bounds the records of a compressed batch.
const MaxDecompressedBytes = 64 << 20

const (
	firstOutputBytes, zstdBlockBytes = 512 << 10, 128 << 10
	// maxZstdWindowBytes is what zstd's highest level asks for, and the most that
	// consumers' decoders accept. Only the output is allocated, never the window.
	maxZstdWindowBytes = 128 << 20
	// A batch in the large lane is decoded as a stream, which does allocate the window. RFC 8878 recommends this bound.
	maxStreamWindowBytes = 8 << 20
	// No snappy element yields more than 64 bytes from 3, and no zstd block more than 128 KiB from 4.
	maxSnappyRatio, maxZstdRatio = 22, zstdBlockBytes / 4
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

var (
	errInflatesTooFar = fmt.Errorf("the records decompress to more than %d MiB", MaxDecompressedBytes>>20)
	errWindowTooLarge = fmt.Errorf("%w, or to more than %d MiB with a zstd window above %d MiB",
		errInflatesTooFar, memory.InflaterBytes>>20, maxStreamWindowBytes>>20)
)

// An inflater holds the decoders and the output buffer for one batch at a time.
type inflater struct {
	source     bytes.Reader
	output     []byte
	limitBytes int
	gzip       gzip.Reader
	lz4        *lz4.Reader
	zstd       *zstd.Decoder
}

func (f *inflater) inflate(codec codec, compressed []byte) error {
	f.source.Reset(compressed)
	f.output = f.output[:0]
	switch codec {
	case codecGzip:
		if err := f.gzip.Reset(&f.source); err != nil {
			return err
		}
		return f.drain(&f.gzip)
	case codecSnappy:
		return f.inflateSnappy(compressed)
	case codecLz4:
		return f.inflateLz4(compressed)
	case codecZstd:
		return f.inflateZstd(compressed)
	default:
		return fmt.Errorf("compression codec %d is unknown", codec)
	}
}

// reserve makes room for output of this size, or for one byte past the limit, which is enough to see it passed.
func (f *inflater) reserve(size int) {
	if size > cap(f.output) && cap(f.output) <= f.limitBytes {
		size = min(max(size, 4*cap(f.output), firstOutputBytes), f.limitBytes+1)
		f.output = append(make([]byte, 0, size), f.output...)
	}
}

func (f *inflater) drain(decoder io.Reader) error {
	for {
		f.reserve(len(f.output) + 1)
		n, err := decoder.Read(f.output[len(f.output):cap(f.output)])
		f.output = f.output[:len(f.output)+n]
		switch {
		case len(f.output) > f.limitBytes:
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
	if f.limitBytes == MaxDecompressedBytes {
		return f.streamZstd()
	}
	if f.zstd == nil {
		f.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1),
			zstd.WithDecoderMaxMemory(maxZstdWindowBytes), zstd.WithDecodeAllCapLimit(true))
		if err != nil {
			return err
		}
	}
	for f.reserve(1); ; f.reserve(cap(f.output) + 1) {
		output, err := f.zstd.DecodeAll(compressed, f.output)
		switch {
		case err == nil:
			f.output = output
			return nil
		// A block that does not fit may give any error.
		case !errors.Is(err, zstd.ErrDecoderSizeExceeded) && len(output)+2*zstdBlockBytes < cap(f.output),
			cap(f.output)/maxZstdRatio > len(compressed):
			return err
		case cap(f.output) > f.limitBytes:
			return errInflatesTooFar
		}
	}
}

// streamZstd is slower than DecodeAll, which copies its whole output to a larger buffer before it sees that it has passed a limit.
func (f *inflater) streamZstd() error {
	decoder, err := zstd.NewReader(&f.source, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxStreamWindowBytes))
	if err != nil {
		return err
	}
	defer decoder.Close()
	if err = f.drain(decoder); errors.Is(err, zstd.ErrWindowSizeExceeded) || errors.Is(err, zstd.ErrDecoderSizeExceeded) {
		return errWindowTooLarge
	}
	return err
}

func (f *inflater) inflateSnappy(compressed []byte) error {
	// A header with no block after it is refused as a bad block, since clients fail on it.
	if len(compressed) <= snappyJavaHeaderBytes || !bytes.HasPrefix(compressed, []byte(snappyJavaMagic)) {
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
	case size > f.limitBytes-start:
		return errInflatesTooFar
	}
	f.reserve(start + size)
	f.output = f.output[:start+size]
	// Plain Decode also takes S2's extensions, which consumers cannot read.
	_, err = snappy.DecodeStrict(f.output[start:], block)
	return err
}
