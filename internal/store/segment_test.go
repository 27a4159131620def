package store

import (
	"bytes"
	"slices"
	"testing"

	"github.com/quorlog/quorlog/internal/raft"
)

func TestAPieceHasArrivedOnlyIfEveryByteHas(t *testing.T) {
	// The piece has a header, two entries and an index.
	plan := func(payload string) (piece, []byte) {
		var entries raft.Entries
		for index := range raft.Index(2) {
			entries = raft.AppendEntry(entries, raft.Position{Term: 1, Index: index + 1}, raft.KindData, []byte(payload))
		}
		s := &Store{disk: newDisk(64, 1)}
		p := s.planPieces(1, segment{}, []run{{first: 1, last: 2, entries: entries}}, len(entries))[0]
		return p, bytes.Join(p.parts, nil)
	}
	p, written := plan("the payload that was meant to be written here")
	if !p.closed() || p.last != 2 || !p.arrived(written) {
		t.Fatalf("the whole piece has not arrived: %+v", p.segment)
	}
	for i := range written {
		flipped := slices.Clone(written)
		if flipped[i]++; p.arrived(flipped) || p.arrived(written[:i]) {
			t.Fatalf("it has arrived with byte %d wrong or missing", i)
		}
	}
	if _, stale := plan("the payload that an earlier write left behind"); len(stale) != len(written) || p.arrived(stale) {
		t.Fatal("other sound entries pass for it")
	}
}
