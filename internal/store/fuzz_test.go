package store

import (
	"bytes"
	"io"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/quorlog/quorlog/internal/fuzztest"
	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/store/vfs"
)

// An edit replaces one part of a directory, and corrects the checksums over it.
type edit struct {
	original []byte
	write    func(n *node, content []byte)
}

// sampleDirectory returns a stopped node with tails, open and closed segments and a snapshot, and its parts.
func sampleDirectory(t testing.TB) (*node, []edit) {
	n := startNode(t, tiny)
	for range 3 {
		n.append(1, 12, 150)
		n.append(2, 2, 10)
		n.settle()
	}
	n.writeSnapshot(2, raft.Write{}, raft.Position{Term: 1, Index: 2}, 100)
	n.settle()
	n.restart()
	n.append(1, 12, 100)
	n.append(2, 2, 10)
	n.append(3, 1, 10)
	n.settle()
	j, name := n.journal, n.journalName()
	found, _ := j.scan(int(j.generation % 2))
	rounds, _ := j.rounds(found, j.generation)
	var edits []edit
	for i, r := range rounds {
		rewrite := func(n *node, change func(h *header, manifest, entries *[]byte)) {
			var content []byte
			for k, r := range rounds {
				h, manifest, entries := r.header, appendManifest(nil, r.manifest), r.entries
				if k == i {
					change(&h, &manifest, &entries)
				}
				h.start, h.manifestBytes, h.entryBytes, h.manifestSum = int64(len(content)), int64(len(manifest)), int64(len(entries)), checksum(manifest)
				for _, part := range [][]byte{slices.Concat(j.encodeHeader(h), manifest, entries), slices.Concat(j.encodeHeader(h), manifest)} {
					content = slices.Concat(content, part, j.sector.padding(int64(len(part))))
				}
			}
			n.replace(name, content)
		}
		edits = append(edits, edit{appendManifest(nil, r.manifest), func(n *node, b []byte) {
			rewrite(n, func(_ *header, manifest, _ *[]byte) { *manifest = b })
		}}, edit{r.entries, func(n *node, b []byte) {
			fuzztest.SealEntries(b)
			rewrite(n, func(_ *header, _, entries *[]byte) { *entries = b })
		}}, edit{j.encodeHeader(r.header)[:headerBytes-checksumBytes], func(n *node, b []byte) {
			content := bytes.Clone(found.content)
			copy(content[r.start:], appendChecksum(b))
			n.replace(name, content)
		}})
	}
	for _, seg := range n.groups[1].log.segments {
		edits = append(edits, segmentEdits(n, *seg)...)
	}
	snapshot := fileID{2, n.groups[2].stored.Snapshot.File, snapshotFile}
	identity := n.identity.encode()[:identityBytes-checksumBytes]
	edits = append(edits,
		edit{n.content(snapshot.String())[:128], func(n *node, b []byte) { n.replace(snapshot.String(), b) }},
		edit{identity, func(n *node, b []byte) { n.replace(identityName, appendChecksum(b)) }})
	n.fs.Kill()
	return n, edits
}

func segmentEdits(n *node, seg segment) []edit {
	name := fileID{1, seg.file, segmentFile}.String()
	original := n.content(name)
	patch := func(n *node, at int64, b []byte) {
		content := bytes.Clone(original)
		copy(content[at:], b)
		n.replace(name, content)
	}
	edits := []edit{{original[segmentHeaderBytes:400], func(n *node, b []byte) {
		fuzztest.SealEntries(b)
		patch(n, segmentHeaderBytes, b)
	}}}
	if size := (seg.bytes-seg.indexAt-int64(n.sector()))/2 - checksumBytes; seg.closed() {
		edits = append(edits, edit{original[seg.indexAt:][:size], func(n *node, b []byte) {
			patch(n, seg.indexAt, appendChecksum(append(b, make([]byte, size)...)[:size]))
		}})
	}
	return edits
}

func (n *node) content(name string) (content []byte) {
	other := &node{t: n.t, fs: n.fs.Clone()}
	other.tamper(func(dir vfs.Dir) error {
		file, err := dir.Open(name)
		if err == nil {
			content, err = n.sector().readFront(file, math.MaxInt64)
		}
		return err
	})
	return content
}

func (n *node) replace(name string, content []byte) {
	n.tamper(func(dir vfs.Dir) error {
		_ = dir.Remove(name) // Create reports what matters.
		file, err := dir.Create(name)
		if err != nil {
			return err
		}
		return n.sector().writeAndSync(file, 0, content)
	})
}

// survey reads the first entries of each log and each snapshot, and returns what the groups' states are.
func (n *node) survey() (states []byte) {
	for _, id := range n.Groups() {
		stored, _ := n.Stored(id)
		states = append(states, encodeStored(stored)...)
		for from, reads := stored.Log.Base.Index+1, 0; from <= stored.Log.Last && reads < 20; reads++ {
			entries, err := n.read(id, from, stored.Log.Last, 1<<20)
			if err != nil {
				from += 5
				continue
			}
			if _, unsound := raft.Verify(entries); unsound != nil || len(entries) == 0 || entries.First().Index() != from || !stored.Log.Holds(entries.Last().Position()) {
				n.t.Fatalf("group %d gives %d bytes at %d that are not its entries: %v", id, len(entries), from, unsound)
			}
			from = entries.Last().Index() + 1
		}
		reader := n.OpenSnapshot(id)
		content, err := io.ReadAll(io.NewSectionReader(reader, 0, stored.Snapshot.Bytes))
		if want := n.world()[id]; err == nil && len(content) > 0 && !bytes.Equal(content, want.snapshot) {
			n.t.Fatalf("group %d has a snapshot that was never written", id)
		}
		reader.Close()
	}
	return states
}

// FuzzDirectory changes one part of a journal, a segment, a snapshot or the identity. The store must refuse
// to open, or else serve only sound entries and snapshots, and hold the same when it is opened again.
func FuzzDirectory(f *testing.F) {
	sample, edits := sampleDirectory(f)
	if !slices.ContainsFunc(sample.groups[1].log.segments, (*segment).closed) || !strings.HasSuffix(sample.dataFiles()[0], ".segment") {
		f.Fatal("the sample has no closed segment")
	}
	for i, edit := range edits {
		f.Add(uint8(i), edit.original)
	}
	f.Fuzz(func(t *testing.T, part uint8, content []byte) {
		n, edit := newNode(t, 1, tiny), edits[int(part)%len(edits)]
		n.fs, n.history = sample.fs.Clone(), sample.history
		edit.write(n, bytes.Clone(content))
		fuzztest.WantAllocationBelow(t, 8<<20+256*len(content), func() {
			if err := n.open(); bytes.Equal(content, edit.original) {
				if err != nil || n.compare(sample.world()) != nil {
					t.Fatalf("the sample itself is not read: %v, %v", err, n.compare(sample.world()))
				}
			} else if err != nil {
				return
			}
			before := n.survey()
			n.fs.Kill()
			if err := n.open(); err != nil || !bytes.Equal(n.survey(), before) {
				t.Fatalf("the store holds something else when it is opened again: %v", err)
			}
		})
	})
}
