package backup

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
)

// A file is its magic, its version and then frames. Integers are big-endian.
//
//	+----------+------------+---------+-------------+
//	| kind (1) | length (4) | payload | CRC-32C (4) |
//	+----------+------------+---------+-------------+
//
// Each CRC goes on from the one before, so a frame is sound only in its own place.
const (
	magic         = "quorlog backup\n"
	formatVersion = 1
	headBytes     = 5
	crcBytes      = 4
	// maxPayloadBytes leaves room for the largest batch.
	maxPayloadBytes = 64 << 20
)

// The frames come in the order: cluster offsets* (topic (batches* bounds)*)* end.
const (
	kindCluster = 'C'
	kindOffsets = 'O'
	kindTopic   = 'T'
	kindBatches = 'R'
	kindBounds  = 'P'
	kindEnd     = 'E'
)

var kinds = []byte{kindCluster, kindOffsets, kindTopic, kindBatches, kindBounds, kindEnd}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// A place is a point between frames.
type place struct {
	at  int64
	crc uint32
}

func (p place) after(head, payload []byte) place {
	crc := crc32.Update(crc32.Update(p.crc, castagnoli, head), castagnoli, payload)
	return place{at: p.at + headBytes + int64(len(payload)) + crcBytes, crc: crc}
}

type frameWriter struct {
	file   *os.File
	output *bufio.Writer
	place
}

func newFrameWriter(file *os.File) *frameWriter {
	w := &frameWriter{file: file, output: bufio.NewWriterSize(file, 256<<10), place: place{at: int64(len(magic)) + 1}}
	_, _ = w.output.Write(append([]byte(magic), formatVersion)) // A bufio.Writer keeps its error for the next write.
	return w
}

func (w *frameWriter) write(kind byte, payload []byte) error {
	head := binary.BigEndian.AppendUint32([]byte{kind}, uint32(len(payload)))
	w.place = w.after(head, payload)
	for _, part := range [][]byte{head, payload, binary.BigEndian.AppendUint32(nil, w.crc)} {
		if _, err := w.output.Write(part); err != nil {
			return err
		}
	}
	return nil
}

func (w *frameWriter) writeJSON(kind byte, value any) error {
	payload, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return w.write(kind, payload)
}

// rewind drops the frames after a place.
func (w *frameWriter) rewind(to place) error {
	if err := errors.Join(w.output.Flush(), w.file.Truncate(to.at)); err != nil {
		return err
	}
	w.place = to
	_, err := w.file.Seek(to.at, io.SeekStart)
	return err
}

type frameReader struct {
	name   string
	input  *bufio.Reader
	buffer bytes.Buffer
	// frameAt is where the latest frame began.
	frameAt int64
	place
}

func newFrameReader(name string, file io.Reader) (*frameReader, error) {
	r := &frameReader{name: name, input: bufio.NewReaderSize(file, 256<<10), place: place{at: int64(len(magic)) + 1}}
	head := make([]byte, r.at)
	n, err := io.ReadFull(r.input, head)
	switch n = min(n, len(magic)); {
	case string(head[:n]) != magic[:n]:
		return nil, fmt.Errorf("%s is not a Quorlog backup, or its start is damaged; if it is compressed, unpack it first", name)
	case err != nil:
		return nil, r.unreadable(err)
	case head[len(magic)] != formatVersion:
		return nil, fmt.Errorf("%s has format version %d, and this release reads only %d: use the release that wrote it, or a newer one. If there is none, the file is damaged", name, head[len(magic)], formatVersion)
	}
	return r, nil
}

// next returns a payload that is good until the next call.
func (r *frameReader) next() (kind byte, payload []byte, _ error) {
	r.frameAt = r.at
	var head [headBytes]byte
	if _, err := io.ReadFull(r.input, head[:]); err != nil {
		return 0, nil, r.unreadable(err)
	}
	size := binary.BigEndian.Uint32(head[1:])
	if size > maxPayloadBytes {
		return 0, nil, r.damaged("has an impossible length")
	}
	r.buffer.Reset()
	if _, err := io.CopyN(&r.buffer, r.input, int64(size)+crcBytes); err != nil {
		return 0, nil, r.unreadable(err)
	}
	payload = r.buffer.Next(int(size))
	if r.place = r.after(head[:], payload); r.crc != binary.BigEndian.Uint32(r.buffer.Bytes()) {
		return 0, nil, r.damaged("fails its checksum")
	}
	return head[0], payload, nil
}

func (r *frameReader) unreadable(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("%s is truncated or damaged: it ends before its last frame, and is sound only to byte %d", r.name, r.frameAt)
	}
	return err
}

func (r *frameReader) damaged(how string) error {
	return fmt.Errorf("%s is damaged: the frame at byte %d %s", r.name, r.frameAt, how)
}
