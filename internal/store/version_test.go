package store

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/wire"
)

func wantNewer(t *testing.T, err error, file string) {
	t.Helper()
	if !errors.Is(err, wire.ErrNewerFormat) || !strings.Contains(err.Error(), "file "+file) {
		t.Fatalf("got %v, want ErrNewerFormat for %s", err, file)
	}
}

func (n *node) contents() map[string]string {
	all := map[string]string{}
	for _, name := range n.files("") {
		all[name] = string(n.content(name))
	}
	return all
}

// Each would otherwise pass for a torn round, which is dropped, or for lost state, which is set aside.
func TestNewerDirectoryIsRefusedAndLeftAlone(t *testing.T) {
	// addRound writes a last round that is sound, with another version or manifest.
	addRound := func(n *node, version uint32, manifest []byte) string {
		j := &n.journal
		h := j.encodeHeader(header{generation: j.generation, round: j.round + 1, start: j.offset, manifestBytes: int64(len(manifest)), manifestSum: checksum(manifest)})
		le.PutUint32(h[8:], version)
		n.overwrite(n.journalName(), j.offset, append(appendChecksum(h[:headerBytes-checksumBytes]), manifest...))
		return n.journalName()
	}
	for name, plant := range map[string]func(*node) (file string){
		"identity": func(n *node) string {
			n.overwrite(identityName, 0, identity{version: formatVersion + 1}.encode())
			return identityName
		},
		"round":    func(n *node) string { return addRound(n, formatVersion+1, []byte("anything")) },
		"field":    func(n *node) string { return addRound(n, formatVersion, append(appendManifest(nil, manifest{}), 7)) },
		"manifest": func(n *node) string { return addRound(n, formatVersion, []byte{2, 0, 0, 0}) },
	} {
		t.Run(name, func(t *testing.T) {
			n := startNode(t, Options{SetAsideIfLost: true})
			n.append(1, 2, 10)
			n.settle()
			file := plant(n)
			before := n.contents()
			wantNewer(t, n.open(), file)
			_, err := Inspect(n.fs)
			wantNewer(t, err, file)
			if !maps.Equal(before, n.contents()) {
				t.Fatal("the directory has changed")
			}
		})
	}
}

func TestNewerSegmentOrSnapshotIsNoDamage(t *testing.T) {
	options := tiny
	options.ScrubBytesPerTick, options.ScrubPauseTicks = 1<<20, 1
	n := startNode(t, options)
	n.append(1, 12, 150)
	n.writeSnapshot(1, raft.Write{}, raft.Position{Term: 1, Index: 2}, 8)
	n.seal()
	segment, snapshot := fileID{1, n.groups[1].log.segments[0].file, segmentFile}, fileID{1, n.groups[1].stored.Snapshot.File, snapshotFile}
	content := []byte("anything")
	n.replace(segment.String(), slices.Concat(segmentHeader(1, segment.number, formatVersion+1), content))
	n.replace(snapshot.String(), slices.Concat(blockHeader(snapshot, 0, formatVersion+1, content), content))
	if err := n.open(); err != nil {
		t.Fatal(err)
	}
	_, err := n.read(1, 1, 1, 1)
	wantNewer(t, err, segment.String())
	reader := n.OpenSnapshot(1)
	_, err = readSnapshot(reader)
	reader.Close()
	wantNewer(t, err, snapshot.String())
	for range 10 {
		n.Tick()
		n.settle()
	}
	if damage := n.Damage(1); damage.Snapshot || len(damage.Entries) > 0 {
		t.Fatalf("taken for damage: %+v", damage)
	}
}
