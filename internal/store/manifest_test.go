package store

import (
	"bytes"
	"reflect"
	"testing"

	"github.com/quorlog/quorlog/internal/wire"
)

// The golden data is sound, so it has none of these bytes. They never change.
func TestStoredDamageKeepsItsLayout(t *testing.T) {
	stored := []byte{1, 2, 3, 4, 7, 9, 1, 5, 11, 12, 100, 80, 0}
	want := harm{
		damage:  Damage{Snapshot: true, Entries: []Span{{From: 3, Through: 4}, {From: 7, Through: 9}}},
		patches: []segment{{file: 5, first: 11, last: 12, bytes: 100, indexAt: 80}},
	}
	r := wire.NewReader(stored)
	if got := readHarm(r); r.End("damage") != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("read %+v (%v), want %+v", got, r.Err(), want)
	}
	if got := appendHarm(nil, want); !bytes.Equal(got, stored) {
		t.Errorf("wrote %v, want %v", got, stored)
	}
}
