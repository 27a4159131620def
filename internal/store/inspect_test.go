package store

import (
	"errors"
	"io"
	"slices"
	"testing"

	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/store/vfs"
)

// A sighting is all that an inspection showed of one group.
type sighting struct {
	snapshot, entries []byte
	faults            []Fault
}

func (s *sighting) Snapshot(_ raft.Position, r io.Reader) { s.snapshot, _ = io.ReadAll(r) }
func (s *sighting) Entries(entries raft.Entries)          { s.entries = append(s.entries, entries...) }
func (s *sighting) Fault(f Fault)                         { s.faults = append(s.faults, f) }

// inspect returns every fault. What it is shown as sound must be just what the
// model has outside them, and it may change nothing.
func (n *node) inspect(w world) (*Inspection, []Fault) {
	n.t.Helper()
	n.fs.SetHook(func(op vfs.Op) error {
		if slices.Contains([]vfs.OpKind{vfs.OpCreate, vfs.OpRename, vfs.OpRemove, vfs.OpWrite}, op.Kind) {
			n.t.Errorf("an inspection did %+v", op)
		}
		return nil
	})
	defer n.fs.SetHook(nil)
	in, err := Inspect(n.fs)
	if err != nil {
		n.t.Fatal(err)
	}
	defer in.Close()
	faults := in.Faults
	for _, id := range in.Groups {
		var seen sighting
		if err := in.Verify(n.t.Context(), id, &seen); err != nil {
			n.t.Fatal(err)
		}
		faults = append(faults, seen.faults...)
		var want []byte
		for _, entry := range w[id].entries {
			if !slices.ContainsFunc(seen.faults, func(f Fault) bool { return f.Entries.From <= entry.Index() && entry.Index() <= f.Entries.Through }) {
				want = append(want, entry...)
			}
		}
		if !slices.Equal(seen.entries, want) {
			n.t.Fatalf("group %d showed %d bytes of entries, want %d, with faults %+v", id, len(seen.entries), len(want), seen.faults)
		}
		if slices.Equal(seen.snapshot, w[id].snapshot) == slices.ContainsFunc(seen.faults, func(f Fault) bool { return f.Cost == CostsSnapshot }) {
			n.t.Fatalf("group %d showed %d bytes of snapshot, with faults %+v", id, len(seen.snapshot), seen.faults)
		}
	}
	return in, faults
}

func TestInspectionNamesTheFileAndBytesOfAFlippedBit(t *testing.T) {
	sound := filledNode(t)
	if in, faults := sound.inspect(sound.world()); len(faults) > 0 || in.Torn != nil || in.Node != 1 || len(in.Groups) != 2 {
		t.Fatalf("a sound store gave %+v and %+v", in, faults)
	}
	costs := map[Cost]int{}
	for _, name := range append(sound.dataFiles(), sound.journalName(), identityName) {
		for offset := int64(5); offset < sound.fs.FileBytes(name); offset += 211 {
			n := sound.fork()
			n.fs.FlipBit(name, 8*offset)
			_, faults := n.inspect(n.world())
			for _, f := range faults {
				if costs[f.Cost]++; f.File != name || (f.ToByte > 0 && (offset < f.FromByte || offset >= f.ToByte)) {
					t.Fatalf("a flip at %d of %s gave %+v", offset, name, f)
				}
			}
			// A flip in padding is no fault, and then the store must not miss anything either.
			if costly := slices.ContainsFunc(faults, func(f Fault) bool { return f.Cost != CostsNothing }); costly != n.damageFound() {
				t.Fatalf("a flip at %d of %s gave %+v, and the store disagrees", offset, name, faults)
			}
		}
	}
	if costs[CostsNothing] == 0 || costs[CostsEntries] == 0 || costs[CostsSnapshot] == 0 {
		t.Errorf("the flips cost only %v", costs)
	}
}

func TestInspectionFindsBadSpareCopies(t *testing.T) {
	sound := filledNode(t)
	seg := sound.groups[1].log.segments[0]
	segmentName := fileID{1, seg.file, segmentFile}.String()
	for _, flip := range []struct {
		name   string
		offset int64
	}{
		{identityName, 9}, {identityName, vfs.MaxSectorBytes + 9}, {sound.journalName(), 20},
		{segmentName, 9}, {segmentName, seg.indexAt}, {segmentName, seg.bytes - 1},
	} {
		n := sound.fork()
		n.fs.FlipBit(flip.name, 8*flip.offset)
		if _, faults := n.inspect(n.world()); len(faults) != 1 || faults[0].File != flip.name || faults[0].Cost != CostsNothing {
			t.Errorf("a flip at %v gave %+v", flip, faults)
		}
	}
}

func TestInspectionNamesAMissingFile(t *testing.T) {
	sound := filledNode(t)
	for name, want := range map[string]Cost{
		identityName: CostsEverything, journalNames[0]: CostsEverything,
		sound.files(".segment")[0]: CostsEntries, sound.files(".snapshot")[0]: CostsSnapshot,
	} {
		n := sound.fork()
		n.tamper(func(dir vfs.Dir) error { return dir.Remove(name) })
		if _, faults := n.inspect(n.world()); len(faults) != 1 || faults[0].File != name || faults[0].Cost != want || faults[0].Problem != problemMissing {
			t.Errorf("without %s: %+v", name, faults)
		}
	}
	if _, err := Inspect(vfs.NewMemory()); !errors.Is(err, ErrNoStore) {
		t.Errorf("an empty directory gave %v", err)
	}
}

func TestInspectionNeverTakesAPowerCutForDamage(t *testing.T) {
	kept, dropped := 0, 0
	for seed := range uint64(150) {
		n := newNode(t, seed, tiny)
		n.mustOpen()
		var cut *node
		syncs := 1 + n.rng.IntN(40)
		n.fs.SetHook(func(op vfs.Op) error {
			if op.Kind == vfs.OpSync {
				if syncs--; syncs == 0 {
					cut = n.fork()
				}
			}
			return nil
		})
		for i := 0; cut == nil; i++ {
			n.append(1, 2, []int{10, 300, 600}[i%3])
			n.settle()
		}
		cut.fs.Crash(cut.rng)
		recovered := cut.fork()
		recovered.mustOpen()
		switch in, faults := cut.inspect(recovered.world()); {
		case len(faults) > 0:
			t.Fatalf("seed %d: %+v", seed, faults)
		case in.Torn != nil && in.Torn.Kept:
			kept++
		case in.Torn != nil:
			dropped++
		}
	}
	if kept == 0 || dropped == 0 {
		t.Errorf("%d torn rounds were kept, and %d dropped", kept, dropped)
	}
}
