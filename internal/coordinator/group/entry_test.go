package group

import (
	"bytes"
	"reflect"
	"testing"

	"github.com/google/uuid"
)

// fullEntry sets every field that is kept.
func fullEntry() (*group, []byte) {
	a, b := partition{uuid.UUID{1}, 3}, partition{uuid.UUID{2}, 0}
	g := &group{offsets: map[uuid.UUID]map[int32]offset{}}
	g.header = header{consumer, stable, 9, "type", "protocol", "leader", 1234, 8, 1 << 63}
	m := g.putProfile(profile{"id", "instance", "client", "host", 1, 2, []protocol{{"name", "metadata"}}, []string{"topic"}, "pattern", "assignor", "rack", "user"})
	g.putStanding(m, standing{"assignment", away, 7, []partition{a, b}, []grant{{a, 5, true}, {b, 6, false}}})
	g.putOffset(a, offset{1 << 40, -1, "note", lifetime{99, 0}})
	g.putOffset(b, offset{-1, 4, "", lifetime{undated, 5}})
	g.commit(a, offset{7, 1, "first", lifetime{100, 0}}, transaction{9, 2})
	g.commit(a, offset{8, 1, "second", lifetime{101, 0}}, transaction{0, 1})
	return g, g.appendRecords(beginEntry(nil, "group", 42))
}

func TestSnapshotKeepsEveryField(t *testing.T) {
	want, entry := fullEntry()
	s := state{groups: map[string]*group{}}
	var snapshot bytes.Buffer
	if err := s.apply(entry); err != nil {
		t.Fatal(err)
	}
	captured := s.capture()
	if err := s.apply(append(beginEntry(nil, "group", 43), recordDate, 1, recordNoMember, 2, 'i', 'd', recordNoGroup)); err != nil || s.bytes != 0 {
		t.Fatalf("the deletion gave %v, and left %d bytes", err, s.bytes)
	}
	if err := captured.write(&snapshot); err != nil {
		t.Fatal(err)
	}
	restored, err := readState(&snapshot)
	if err != nil || restored.directory != 42 || !reflect.DeepEqual(restored.groups["group"], want) {
		t.Fatalf("got %+v, %v, want %+v", restored.groups["group"], err, want)
	}
}

func TestBadEntryIsAnErrorAndNoPanic(t *testing.T) {
	_, entry := fullEntry()
	apply := func(entry []byte) error { return (&state{groups: map[string]*group{}}).apply(entry) }
	for i := range entry {
		_ = apply(entry[:i])
		_ = apply(append(append(bytes.Clone(entry[:i]), ^entry[i]), entry[i+1:]...))
	}
	for _, bad := range [][]byte{entry[:len(entry)-1], append([]byte{formatVersion + 1}, entry[1:]...), append(bytes.Clone(entry), 99)} {
		if apply(bad) == nil {
			t.Errorf("%x was applied", bad)
		}
	}
}

// The golden data was written under a sound clock, so it has no such record. Its bytes never change.
func TestStoredDatingKeepsItsLayout(t *testing.T) {
	_, entry := fullEntry()
	s := state{groups: map[string]*group{}}
	for _, entry := range [][]byte{entry, append(beginEntry(nil, "group", 43), 8, 0xac, 0x02)} {
		if err := s.apply(entry); err != nil {
			t.Fatal(err)
		}
	}
	offsets := s.groups["group"].offsets
	if dated, wasUndated := offsets[uuid.UUID{1}][3].since, offsets[uuid.UUID{2}][0].since; dated != 99 || wasUndated != 300 {
		t.Errorf("the offsets date from %d and %d, want 99 and 300", dated, wasUndated)
	}
}
