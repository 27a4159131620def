package backup

import (
	"bytes"
	"encoding/binary"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/quorlog/quorlog/internal/batch"
	"github.com/quorlog/quorlog/internal/batch/batchtest"
	"github.com/quorlog/quorlog/internal/fuzztest"
	"github.com/quorlog/quorlog/internal/operator"
)

func sampleBackup(f testing.TB) []byte {
	file, err := os.Create(filepath.Join(f.TempDir(), "backup"))
	if err != nil {
		f.Fatal(err)
	}
	defer file.Close()
	first, second := batchtest.New(-1, -1, -1, 0, []byte("a"), []byte("b")), batch.Empty(2, 1, 0, 0, 1)
	w := newFrameWriter(file)
	_ = w.writeJSON(kindCluster, origin{ClusterID: "id", Configs: map[string]string{"a": "b"}}) // Flush repeats any error.
	_ = w.writeJSON(kindOffsets, offsets{Group: []byte("g"), Topic: "t", Partitions: []committed{{Offset: 1, Metadata: []byte("m")}}})
	_ = w.writeJSON(kindTopic, operator.Topic{Name: "t", Partitions: 2})
	_ = w.write(kindBatches, slices.Concat(first, second))
	_ = w.writeJSON(kindBounds, bounds{Start: 1, End: 4})
	_ = w.writeJSON(kindBounds, bounds{})
	_ = w.writeJSON(kindEnd, ending{})
	if err := w.output.Flush(); err != nil {
		f.Fatal(err)
	}
	content, err := os.ReadFile(file.Name())
	if _, unsound := Verify(f.Context(), file.Name()); err != nil || unsound != nil {
		f.Fatal(err, unsound)
	}
	return content
}

// reseal corrects the checksums of a backup's frames and batches.
func reseal(content []byte) {
	for p := (place{at: int64(len(magic)) + 1}); p.at+headBytes <= int64(len(content)); {
		head, rest := content[p.at:p.at+headBytes], content[p.at+headBytes:]
		size := int64(binary.BigEndian.Uint32(head[1:]))
		if size+crcBytes > int64(len(rest)) {
			return
		}
		for joined := rest[:size]; head[0] == kindBatches && len(joined) >= batch.HeaderBytes; {
			end := min(int64(len(joined)), max(batch.HeaderBytes, 12+int64(binary.BigEndian.Uint32(joined[8:]))))
			batch.Batch(joined[:end]).Seal()
			joined = joined[end:]
		}
		p = p.after(head, rest[:size])
		binary.BigEndian.PutUint32(rest[size:], p.crc)
	}
}

// FuzzFiles checks that a restore is shown only whole topics whose batches are in order, and that no byte can change unseen.
func FuzzFiles(f *testing.F) {
	sample := sampleBackup(f)
	f.Add(sample, uint16(100))
	f.Add(binary.BigEndian.AppendUint32(append([]byte(magic), formatVersion, kindCluster), maxPayloadBytes), uint16(0))
	f.Fuzz(func(t *testing.T, content []byte, flip uint16) {
		content = bytes.Clone(content)
		reseal(content)
		var due, end int64
		visit := visitor{
			topic: func(topic operator.Topic) error { due += int64(topic.Partitions); return nil },
			batches: func(_ string, _ int32, joined []byte) error {
				batches, _ := batch.Split(joined)
				for _, b := range batches {
					if b.BaseOffset() < end || b.LastOffset() < b.BaseOffset() {
						t.Fatalf("offsets %d to %d come after %d", b.BaseOffset(), b.LastOffset(), end)
					}
					end = b.LastOffset() + 1
				}
				return nil
			},
			bounds: func(string, int32, bounds) error { due, end = due-1, 0; return nil },
		}
		var summary Summary
		var err error
		fuzztest.WantAllocationBelow(t, 64*len(content), func() { summary, err = scanFrom(t.Context(), "it", bytes.NewReader(content), visit) })
		if err != nil {
			return
		}
		if due != 0 || summary.Records < 0 || summary.Bytes != int64(len(content)) {
			t.Fatalf("%d bytes that lack %d partitions passed as %+v", len(content), due, summary)
		}
		content[int(flip)/8%len(content)] ^= 1 << (flip % 8)
		if _, err := scanFrom(t.Context(), "it", bytes.NewReader(content), visitor{}); err == nil {
			t.Fatal("a flipped bit went unseen")
		}
	})
}
