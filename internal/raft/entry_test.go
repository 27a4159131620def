package raft

import (
	"bytes"
	"errors"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// drawEntries returns entries that continue a log, one by one.
func drawEntries(t *rapid.T, after Position) (entries []Entries) {
	at := after
	for range rapid.IntRange(1, 6).Draw(t, "count") {
		at = Position{Term: at.Term + Term(rapid.IntRange(0, 4).Draw(t, "step")/2), Index: at.Index + 1}
		if rapid.IntRange(0, 3).Draw(t, "kind") == 0 {
			entries = append(entries, AppendEntry(nil, at, KindConfig, AppendConfig(nil, drawConfig(t))))
		} else {
			entries = append(entries, AppendEntry(nil, at, KindData, rapid.SliceOfN(rapid.Byte(), 0, 20).Draw(t, "payload")))
		}
	}
	return entries
}

func TestEntryLayout(t *testing.T) {
	entry := AppendEntry(nil, Position{Term: 2, Index: 3}, KindData, []byte("a"), nil, []byte("bc")).First()
	want := "\x03\x00\x00\x00" + "\x02\x00\x00\x00\x00\x00\x00\x00" + "\x03\x00\x00\x00\x00\x00\x00\x00" + "\x01abc"
	if string(entry[4:]) != want || entry.Position() != (Position{Term: 2, Index: 3}) || entry.Kind() != KindData ||
		string(entry.Payload()) != "abc" || entry.Size() != len(entry) {
		t.Errorf("the entry is %q", entry)
	}
}

func TestEntriesAreSlicedByIndexAndSize(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		each := drawEntries(t, Position{Term: 1, Index: 2})
		all, index, maxBytes := slices.Concat(each...), Index(rapid.IntRange(0, 10).Draw(t, "index")), rapid.IntRange(0, 200).Draw(t, "max")
		var from, through Entries
		size := 0
		for i, entry := range each {
			if Entry(entry).Index() >= index {
				from = append(from, entry...)
			}
			if size += len(entry); Entry(entry).Index() <= index && (i == 0 || size <= maxBytes) {
				through = append(through, entry...)
			}
		}
		if !bytes.Equal(all.From(index), from) || !bytes.Equal(all.Through(index, maxBytes), through) ||
			!bytes.Equal(all.First(), each[0]) || !bytes.Equal(all.Last(), each[len(each)-1]) {
			t.Fatalf("from %x, through %x", all.From(index), all.Through(index, maxBytes))
		}
	})
}

func TestVerifyKeepsJustTheEntriesBeforeAnyDamage(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		each := drawEntries(t, Position{Term: 1})
		all := slices.Concat(each...)
		if sound, err := Verify(all); err != nil || len(sound) != len(all) {
			t.Fatalf("sound entries: %v", err)
		}
		start := 0
		for _, entry := range each {
			for at := start; at < start+len(entry); at++ {
				flipped := slices.Clone(all)
				flipped[at] ^= 1 << (at % 8)
				if sound, err := Verify(flipped); !errors.Is(err, ErrBadEntry) || len(sound) != start {
					t.Fatalf("a flip at %d leaves %d bytes, %v", at, len(sound), err)
				}
				if sound, err := Verify(all[:at]); (err == nil) != (at == start) || len(sound) != start {
					t.Fatalf("a cut at %d leaves %d bytes, %v", at, len(sound), err)
				}
			}
			start += len(entry)
		}
	})
}

func TestVerifyRefusesEntriesOutOfOrder(t *testing.T) {
	first := AppendEntry(nil, Position{Term: 2, Index: 5}, KindNoop)
	for _, next := range []Position{{Term: 2, Index: 5}, {Term: 2, Index: 7}, {Term: 1, Index: 6}} {
		if sound, err := Verify(AppendEntry(first, next, KindNoop)); err == nil || len(sound) != len(first) {
			t.Errorf("%v passed after 2:5", next)
		}
	}
}
