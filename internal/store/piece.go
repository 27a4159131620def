package store

import (
	"cmp"
	"hash/crc32"
	"slices"

	"github.com/quorlog/quorlog/internal/raft"
)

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
