package partition

import (
	"encoding/binary"
	"slices"

	"github.com/quorlog/quorlog/internal/batch"
	"github.com/quorlog/quorlog/internal/raft"
)

// An entry's payload is an order, a page of aborts, or a record batch behind a
// little-endian tally. A marker has its serial, of 8 bytes, between the two, and
// the first batch of a transaction has the serial of the one before.
//
//	0      1        9          17      25
//	+------+--------+----------+-------+--------------+
//	| type | newest | appended | total | record batch |
//	+------+--------+----------+-------+--------------+
const (
	// No type is 1, with which a library's command begins.
	typeOrder  = 2
	typeBatch  = 3
	typeSerial = 4
	typePage   = 5
)

const (
	prefixBytes = 25
	serialBytes = 8
)

// A tally sums up the log as far as some batch, so that the log can be searched by time or size.
type tally struct {
	age
	// total is the bytes of this batch and all before it.
	total int64
}

// An age is what decides when a batch falls due.
type age struct {
	// newest is the greatest timestamp in the batch. In a tally, those before it count too.
	newest int64
	// appended is the leader's wall time. It falls only to correct a time that a majority disproves.
	appended int64
}

// ageOf dates a batch with no timestamp by when it was appended.
func ageOf(b batch.Batch, appended int64) age {
	if b.MaxTimestamp() < 0 {
		return age{newest: appended, appended: appended}
	}
	return age{newest: b.MaxTimestamp(), appended: appended}
}

func (t tally) with(b batch.Batch, now int64) tally {
	return tally{age: age{newest: max(t.newest, ageOf(b, now).newest), appended: now}, total: t.total + int64(len(b))}
}

func (t tally) prefix() (prefix [prefixBytes]byte) {
	prefix[0] = typeBatch
	binary.LittleEndian.PutUint64(prefix[1:], uint64(t.newest))
	binary.LittleEndian.PutUint64(prefix[9:], uint64(t.appended))
	binary.LittleEndian.PutUint64(prefix[17:], uint64(t.total))
	return prefix
}

type batchEntry []byte

// batchIn returns nil for orders, for pages and for Raft's own entries.
func batchIn(entry raft.Entry) batchEntry {
	if e := entry.Payload(); entry.Kind() == raft.KindData && len(e) >= prefixBytes+batch.HeaderBytes &&
		(e[0] == typeBatch || e[0] == typeSerial && len(e) >= prefixBytes+serialBytes+batch.HeaderBytes) {
		return e
	}
	return nil
}

// headOf copies as much of a batch's entry as holds all but its records. It is for keeping while the disk
// is awaited: the entry itself would keep all that was read with it, and every partition may wait at once.
func headOf(entry raft.Entry) raft.Entry {
	return slices.Clone(entry[:min(len(entry), raft.EntryHeaderBytes+prefixBytes+serialBytes+batch.HeaderBytes)])
}

// BatchIn returns the record batch in one of a partition's entries, or nil.
func BatchIn(entry raft.Entry) batch.Batch {
	if e := batchIn(entry); e != nil {
		return e.batch()
	}
	return nil
}

// serialPrefix returns all that goes before a batch that has a serial.
func (t tally) serialPrefix(serial uint64) []byte {
	prefix := t.prefix()
	prefix[0] = typeSerial
	return binary.LittleEndian.AppendUint64(prefix[:], serial)
}

func (e batchEntry) batch() batch.Batch {
	if e[0] == typeSerial {
		return batch.Batch(e[prefixBytes+serialBytes:])
	}
	return batch.Batch(e[prefixBytes:])
}

func (e batchEntry) serial() uint64 {
	if e[0] == typeSerial {
		return binary.LittleEndian.Uint64(e[prefixBytes:])
	}
	return 0
}

// IsPage reports whether one of a partition's entries is a page of its aborted transactions.
func IsPage(entry raft.Entry) bool {
	return entry.Kind() == raft.KindData && len(entry.Payload()) > 0 && entry.Payload()[0] == typePage
}

// end returns the offset after the batch.
func (e batchEntry) end() Offset { return Offset(e.batch().LastOffset()) + 1 }

func (e batchEntry) tally() tally {
	at := func(i int) int64 { return int64(binary.LittleEndian.Uint64(e[i:])) }
	return tally{age: age{newest: at(1), appended: at(9)}, total: at(17)}
}

// age returns that of the batch alone.
func (e batchEntry) age() age { return ageOf(e.batch(), e.tally().appended) }
