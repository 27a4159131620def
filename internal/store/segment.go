package store

import (
	"bytes"
	"cmp"
	"hash/crc32"
	"math"
	"slices"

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

// A piece is one write to a segment. Its first and its spans describe the new
// entries alone; its other fields, the segment after it.
type piece struct {
	segment
	start int64
	// sum lets recovery tell whether the bytes from start on all arrived. It adds up the entries' own
	// checksums and those of the header and the index, so that no entry is read for it.
	sum uint32

	id    fileID
	spare fileID   // if not zero, the file that becomes id
	parts [][]byte // the bytes; not set in recovery
}

// planTail lays out the whole tail of g at the end of its segments. It changes nothing in g.
func (s *Store) planTail(g *group) []piece {
	// Space is freed a segment at a time, so a short log has short segments,
	// and one that is partly trimmed grows no further.
	open, limit := g.log.openSegment(), min(firstSegmentBytes<<min(len(g.log.segments)/2, 8), s.segmentBytes)
	if open.first <= g.stored.Log.Base.Index && open.bytes >= minTrimmedBytes {
		limit = min(limit, int(open.bytes))
	}
	pieces := s.planPieces(g.id, open, g.log.tail.list, limit)
	s.useSpares(pieces)
	return pieces
}

// planPieces lays out runs behind open, which may be zero. A gap starts a new file.
func (s *Store) planPieces(g raft.GroupID, open segment, list []run, segmentBytes int) []piece {
	var (
		pieces    []piece
		p         *piece
		last      = open.last
		spanBytes = max(s.segmentBytes/spansPerSegment, minSpanBytes)
	)
	for _, r := range list {
		if r.first != last+1 {
			p, open = nil, segment{}
		}
		last = r.last
		for rest := r.entries; len(rest) > 0; {
			if p == nil {
				pieces = append(pieces, s.startPiece(g, open, rest.First().Index()))
				p = &pieces[len(pieces)-1]
			}
			rest = p.take(rest, spanBytes, int64(segmentBytes))
			if p.bytes >= int64(segmentBytes) || len(open.spans)+len(p.spans) >= 2*spansPerSegment {
				p.close(open.spans, s.disk.sector)
				p, open = nil, segment{}
			}
		}
	}
	return pieces
}

// close ends the piece with its segment's index, given the spans before it. Every
// entry in the file depends on the index, so there are two, a sector apart.
func (p *piece) close(earlier []span, sector sectorSize) {
	index := appendChecksum(appendSpans(nil, slices.Concat(earlier, p.spans)))
	p.indexAt = p.bytes
	p.addFrame(slices.Concat(index, zeros[:sector], index))
}

// startPiece begins a piece at the end of open, or of a new file if open is zero.
func (s *Store) startPiece(g raft.GroupID, open segment, first raft.Index) piece {
	start := s.disk.sector.roundUp(open.bytes)
	p := piece{segment: segment{file: open.file, first: first, bytes: start}, start: start}
	if p.file == 0 {
		p.file = s.newFileNumber()
		p.addFrame(segmentHeader(g, p.file, formatVersion))
	}
	p.id = fileID{g, p.file, segmentFile}
	return p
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

func (p *piece) add(part []byte) {
	p.parts, p.bytes = append(p.parts, part), p.bytes+int64(len(part))
}

// addFrame adds what comes before or after the entries.
func (p *piece) addFrame(part []byte) {
	p.add(part)
	p.sum += frameSum(part)
}

// frameSum cannot be a CRC-32C. That is the same for all bytes of one length that end in
// their own, so it would not tell an index from the one that a spare had in its place.
func frameSum(b []byte) uint32 { return crc32.ChecksumIEEE(b) }

// arrived reports whether b, which was read from where the piece belongs, is the piece.
func (p *piece) arrived(b []byte) bool {
	from, through := max(segmentHeaderBytes-p.start, 0), cmp.Or(p.indexAt, p.bytes)-p.start
	entries, err := raft.Verify(within(b, from, through-from))
	sum := frameSum(within(b, 0, from)) + frameSum(within(b, through, int64(len(b))))
	for entry := range entries.All() {
		sum += entry.Checksum()
	}
	return err == nil && sum == p.sum
}

// take adds entries, at least one, until the segment is full, and returns the rest.
func (p *piece) take(entries raft.Entries, spanBytes int, segmentBytes int64) raft.Entries {
	taken := 0
	for entry := range entries.All() {
		if n := len(p.spans); n == 0 || int(p.spans[n-1].bytes)+len(entry) > spanBytes {
			p.spans = append(p.spans, span{first: entry.Index(), offset: uint32(p.bytes + int64(taken))})
		}
		p.spans[len(p.spans)-1].bytes += uint32(len(entry))
		p.last, p.sum, taken = entry.Index(), p.sum+entry.Checksum(), taken+len(entry)
		if p.bytes+int64(taken) >= segmentBytes {
			break
		}
	}
	p.add(entries[:taken])
	return entries[taken:]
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
