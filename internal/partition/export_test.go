package partition

import (
	"bytes"

	"github.com/quorlog/quorlog/internal/batch"
	"github.com/quorlog/quorlog/internal/raft"
)

// CompactedSample returns a snapshot that has only compacted entries and their summary.
func CompactedSample(b batch.Batch) []byte {
	var snapshot bytes.Buffer
	w := cleanedWriter{to: &snapshot, cleaned: cleaned{clean: cut{index: 9}}}
	for index := range raft.Index(3) {
		_ = w.writeBatch(raft.Position{Term: 1, Index: 2 * (index + 1)}, age{}, b) // A buffer does not fail.
	}
	_ = w.finish()
	return snapshot.Bytes()
}

// ReadCompacted returns the entries in a snapshot, from an index on, as a fetch would read them.
func ReadCompacted(snapshot []byte, from raft.Index) (raft.Entries, error) {
	file := bytes.NewReader(snapshot)
	c, err := readCleaned(file, file.Size())
	if err != nil || from > c.clean.index || c == nothingCleaned {
		return nil, err
	}
	return c.read(file, from, 100)
}
