package store

import (
	"bytes"
	"math"

	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/wire"
)

// A segment is a file of one group's entries. It grows by pieces, each of
// which starts in a fresh sector, and the piece that fills it ends in its index.
//
//	+--------+---------+-----+---------+-----+---------+-------+-----+-------+-----+
//	| header | entries | pad | entries | pad | entries | index | gap | index | pad |
//	+--------+---------+-----+---------+-----+---------+-------+-----+-------+-----+
//
// Nothing in it is ever overwritten: truncated entries stay, and no span leads
// to them. Only the journal says which of its bytes are part of the log.
type segment struct {
	file        uint64
	first, last raft.Index
	bytes       int64  // the end of the last piece, without its padding
	indexAt     int64  // where the index starts; zero while the segment is open
	spans       []span // of a closed segment, only while cached
}

// A span is a stretch of entries that lie back to back: the unit of the sparse
// index. It is in force up to the entry before the next span's first.
type span struct {
	first         raft.Index
	offset, bytes uint32
}

const (
	segmentMagic       = "QLOGSEGM"
	segmentHeaderBytes = 32
	// spansPerSegment sets the size of a span. A segment of many small pieces closes early, at twice this.
	spansPerSegment = 1024
	minSpanBytes    = 256
	// A log's first two segments close at firstSegmentBytes, and each later pair at twice the size of the last.
	firstSegmentBytes = 4 << 20
	// minTrimmedBytes is the least size at which a segment closes for being partly trimmed.
	minTrimmedBytes = 256 << 10
)

func (seg *segment) closed() bool { return seg.indexAt > 0 }

// possible reports whether the store could have made the segment, and so can look things up in it.
func (seg *segment) possible() bool {
	if seg.file == 0 || seg.first == 0 || seg.first > seg.last || seg.last > maxNumber || seg.indexAt < 0 || seg.indexAt > seg.bytes || seg.bytes > math.MaxUint32 {
		return false
	}
	if len(seg.spans) == 0 {
		return seg.closed()
	}
	for i, sp := range seg.spans[1:] {
		if previous := seg.spans[i]; sp.first <= previous.first || int64(sp.offset) < previous.end() {
			return false
		}
	}
	return seg.spans[0].first == seg.first && seg.spans[len(seg.spans)-1].end() <= seg.bytes
}

func (sp span) end() int64 { return int64(sp.offset) + int64(sp.bytes) }

func appendSpans(b []byte, spans []span) []byte {
	var previous span
	return wire.AppendList(b, spans, func(b []byte, sp span) []byte {
		b = wire.AppendInt(b, sp.first-previous.first)
		b = wire.AppendInt(b, int64(sp.offset)-previous.end())
		previous = sp
		return wire.AppendInt(b, sp.bytes)
	})
}

func readSpans(r *wire.Reader) []span {
	var sp span
	return wire.List(r, func(r *wire.Reader) span {
		sp = span{
			first:  sp.first + wire.Int[raft.Index](r),
			offset: sp.offset + sp.bytes + wire.Int[uint32](r),
			bytes:  wire.Int[uint32](r),
		}
		return sp
	})
}

func segmentHeader(g raft.GroupID, file uint64, version uint32) []byte {
	header := le.AppendUint32([]byte(segmentMagic), version)
	return appendChecksum(le.AppendUint64(le.AppendUint64(header, uint64(g)), file))
}

// checkSegmentVersion passes a header that is bad or unreadable, since no entry depends on it.
func (d *disk) checkSegmentVersion(id fileID) error {
	b, _ := d.read(id, 0, segmentHeaderBytes)
	if b, sound := cutChecksum(b); sound && len(b) == segmentHeaderBytes-checksumBytes && bytes.HasPrefix(b, []byte(segmentMagic)) {
		return checkVersion(id.String(), le.Uint32(b[len(segmentMagic):]))
	}
	return nil
}

// readIndex returns the spans of a closed segment.
func (d *disk) readIndex(id fileID, seg segment) ([]span, error) {
	size := d.indexBytes(seg)
	spans, err := d.readIndexCopy(id, seg, seg.indexAt, size)
	if problemOf(err) != "" {
		return d.readIndexCopy(id, seg, seg.bytes-size, size)
	}
	return spans, err
}

// indexBytes returns the length of one copy of a closed segment's index.
func (d *disk) indexBytes(seg segment) int64 {
	return max(seg.bytes-seg.indexAt-int64(d.sector), 0) / 2
}

func (d *disk) readIndexCopy(id fileID, seg segment, offset, size int64) ([]span, error) {
	b, err := d.read(id, offset, offset+size)
	if err != nil {
		return nil, err
	}
	b, _ = cutChecksum(b)
	r := wire.NewReader(b)
	if seg.spans = readSpans(r); r.Err() != nil || len(seg.spans) == 0 || !seg.possible() || seg.spans[len(seg.spans)-1].end() != seg.indexAt {
		return nil, errChecksum
	}
	return seg.spans, nil
}
