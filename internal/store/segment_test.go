package store

import (
	"bytes"
	"slices"
	"testing"

	"github.com/quorlog/quorlog/internal/raft"
)

// closedPiece has a header, two entries and an index.
func closedPiece(first raft.Index, payload string) (piece, []byte) {
	var entries raft.Entries
	for i := range raft.Index(2) {
		entries = raft.AppendEntry(entries, raft.Position{Term: 1, Index: first + i}, raft.KindData, []byte(payload))
	}
	s := &Store{disk: newDisk(64, 1)}
	p := s.planPieces(1, segment{}, []run{{first: first, last: first + 1, entries: entries}}, len(entries))[0]
	return p, bytes.Join(p.parts, nil)
}

func TestAPieceHasArrivedOnlyIfEveryByteHas(t *testing.T) {
	p, written := closedPiece(1, "the payload that was meant to be written here")
	if !p.closed() || p.last != 2 || !p.arrived(written) {
		t.Fatalf("the whole piece has not arrived: %+v", p.segment)
	}
	for i := range written {
		flipped := slices.Clone(written)
		if flipped[i]++; p.arrived(flipped) || p.arrived(written[:i]) {
			t.Fatalf("it has arrived with byte %d wrong or missing", i)
		}
	}
	if _, stale := closedPiece(1, "the payload that an earlier write left behind"); len(stale) != len(written) || p.arrived(stale) {
		t.Fatal("other sound entries pass for it")
	}
}

// A spare's old index is sound in itself, and lies in the same place if the entries are of one size.
func TestAnotherSegmentsIndexDoesNotPassForAPieces(t *testing.T) {
	p, written := closedPiece(11, "payload")
	_, stale := closedPiece(1, "payload")
	if torn := slices.Concat(written[:p.indexAt], stale[p.indexAt:]); len(torn) != len(written) || p.arrived(torn) {
		t.Fatal("the piece has arrived without its index")
	}
}
