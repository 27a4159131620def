package store

import (
	"cmp"
	"slices"

	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/wire"
)

// maxNumber is beyond any index or size that there can be, and leaves room to add to them.
const maxNumber = 1 << 62

// A manifest is all that a round says, except for the entries' own bytes.
type manifest struct {
	founding []byte // nil if unchanged
	deleted  []raft.GroupID
	records  []record
}

// A record is one group's part in a round. It takes effect in the order of its fields.
type record struct {
	group    raft.GroupID
	hard     raft.HardState
	snapshot *raft.Snapshot // nil if unchanged
	outline  *raft.Outline  // nil if only last changed
	last     raft.Index
	harm     *harm      // nil if the group has no damage, and no new patch
	filled   []segment  // pieces that were durable before the round
	keep     raft.Index // the entries after it are discarded
	pieces   []piece    // written beside the round
	// The log's last entries may be in the round itself, after those of the records before.
	entryBytes int64
	entrySum   uint32
}

// A harm is all of a group's damage, and the patches that became durable before the round.
type harm struct {
	damage  Damage
	patches []segment
}

func appendManifest(b []byte, m manifest) []byte {
	if b = wire.AppendBool(b, m.founding != nil); m.founding != nil {
		b = wire.AppendBytes(b, m.founding)
	}
	b = wire.AppendList(b, m.deleted, wire.AppendInt)
	return wire.AppendList(b, m.records, appendRecord)
}

func readManifest(b []byte) (m manifest, err error) {
	r := wire.NewReader(b)
	if r.Bool() {
		m.founding = append([]byte{}, r.Bytes()...)
	}
	m.deleted = wire.List(r, wire.Int[raft.GroupID])
	m.records = wire.List(r, readRecord)
	return m, r.End("a manifest")
}

func appendRecord(b []byte, rec record) []byte {
	b = raft.AppendHardState(wire.AppendInt(b, rec.group), rec.hard)
	b = appendOptional(b, rec.snapshot, raft.AppendSnapshot)
	b = appendOptional(b, rec.outline, raft.AppendOutline)
	b = appendOptional(wire.AppendInt(b, rec.last), rec.harm, appendHarm)
	b = wire.AppendList(b, rec.filled, appendSegment)
	b = wire.AppendList(wire.AppendInt(b, rec.keep), rec.pieces, appendPiece)
	return wire.AppendInt(wire.AppendInt(b, rec.entryBytes), rec.entrySum)
}

func readRecord(r *wire.Reader) record {
	rec := record{
		group:      wire.Int[raft.GroupID](r),
		hard:       raft.ReadHardState(r),
		snapshot:   readOptional(r, raft.ReadSnapshot),
		outline:    readOptional(r, raft.ReadOutline),
		last:       wire.Int[raft.Index](r),
		harm:       readOptional(r, readHarm),
		filled:     wire.List(r, readSegment),
		keep:       wire.Int[raft.Index](r),
		pieces:     wire.List(r, readPiece),
		entryBytes: wire.Int[int64](r),
		entrySum:   wire.Int[uint32](r),
	}
	if rec.last > maxNumber || rec.entryBytes < 0 || rec.snapshot != nil && uint64(rec.snapshot.Bytes) > maxNumber ||
		rec.outline != nil && (rec.outline.Base.Index > rec.last ||
			!slices.IsSortedFunc(rec.outline.Terms, func(a, b raft.Position) int { return cmp.Compare(a.Index, b.Index) })) {
		r.Fail()
	}
	return rec
}

func appendHarm(b []byte, h harm) []byte {
	b = wire.AppendList(wire.AppendBool(b, h.damage.Snapshot), h.damage.Entries, func(b []byte, sp Span) []byte {
		return wire.AppendInt(wire.AppendInt(b, sp.From), sp.Through)
	})
	return wire.AppendList(b, h.patches, appendSegment)
}

func readHarm(r *wire.Reader) harm {
	var before raft.Index
	damage := Damage{Snapshot: r.Bool(), Entries: wire.List(r, func(r *wire.Reader) Span {
		sp := Span{wire.Int[raft.Index](r), wire.Int[raft.Index](r)}
		if sp.From <= before || sp.Through < sp.From || sp.Through > maxNumber {
			r.Fail()
		}
		before = sp.Through
		return sp
	})}
	return harm{damage, wire.List(r, readSegment)}
}

func appendPiece(b []byte, p piece) []byte {
	return wire.AppendInt(wire.AppendInt(appendSegment(b, p.segment), p.start), p.sum)
}

func readPiece(r *wire.Reader) piece {
	p := piece{segment: readSegment(r), start: wire.Int[int64](r), sum: wire.Int[uint32](r)}
	if p.start < 0 || p.start > p.bytes {
		r.Fail()
	}
	return p
}

func appendSegment(b []byte, seg segment) []byte {
	b = wire.AppendInt(wire.AppendInt(wire.AppendInt(b, seg.file), seg.first), seg.last)
	b = wire.AppendInt(wire.AppendInt(b, seg.bytes), seg.indexAt)
	if seg.closed() {
		seg.spans = nil // they are in the file
	}
	return appendSpans(b, seg.spans)
}

func readSegment(r *wire.Reader) segment {
	seg := segment{
		file:    wire.Int[uint64](r),
		first:   wire.Int[raft.Index](r),
		last:    wire.Int[raft.Index](r),
		bytes:   wire.Int[int64](r),
		indexAt: wire.Int[int64](r),
		spans:   readSpans(r),
	}
	if !seg.possible() {
		r.Fail()
	}
	return seg
}

func appendOptional[T any](b []byte, v *T, appendValue func([]byte, T) []byte) []byte {
	if b = wire.AppendBool(b, v != nil); v == nil {
		return b
	}
	return appendValue(b, *v)
}

func readOptional[T any](r *wire.Reader, readValue func(*wire.Reader) T) *T {
	if !r.Bool() {
		return nil
	}
	return new(readValue(r))
}
