package partition

import (
	"encoding/binary"
	"fmt"

	"github.com/quorlog/quorlog/internal/batch"
	"github.com/quorlog/quorlog/internal/raft"
)

// An entry's payload is a record batch behind a short prefix.
//
//	0      1                 9
//	+------+-----------------+--------------+
//	| type | newest time yet | record batch |
//	+------+-----------------+--------------+
//
// The time, little-endian, is the greatest timestamp in this batch or any
// before it. It never falls, so the log can be searched by it.
const (
	typeBatch   = 1
	prefixBytes = 9
)

type batchEntry []byte

func makePrefix(newest int64) (prefix [prefixBytes]byte) {
	prefix[0] = typeBatch
	binary.LittleEndian.PutUint64(prefix[1:], uint64(newest))
	return prefix
}

// batchIn returns nil for Raft's own entries.
func batchIn(entry raft.Entry) batchEntry {
	if entry.Kind() != raft.KindData {
		return nil
	}
	return entry.Payload()
}

// BatchIn returns the record batch in one of a partition's data entries.
func BatchIn(entry raft.Entry) batch.Batch { return batchIn(entry).batch() }

func (e batchEntry) check() error {
	if len(e) < prefixBytes+batch.HeaderBytes || e[0] != typeBatch {
		return fmt.Errorf("an entry of %d bytes is of no type known to this release", len(e))
	}
	return nil
}

func (e batchEntry) newest() int64      { return int64(binary.LittleEndian.Uint64(e[1:])) }
func (e batchEntry) batch() batch.Batch { return batch.Batch(e[prefixBytes:]) }
