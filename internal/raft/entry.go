package raft

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"iter"
)

// An Entry is one log entry in the encoding that it has everywhere: in the
// cache, on the wire and on disk. Integers are little-endian.
//
//	0        4        8        16       24     25
//	+--------+--------+--------+--------+------+---------+
//	| CRC32C | length |  term  | index  | kind | payload |
//	+--------+--------+--------+--------+------+---------+
//
// The length is the payload's. The checksum covers everything after it.
type Entry []byte

// Entries is a run of consecutive entries, back to back. Its bytes never
// change once written, so any number of goroutines may hold it.
type Entries []byte

// Kind says who reads an entry's payload.
type Kind uint8

// The kinds of entry.
const (
	KindData   Kind = 1 // for the state machine
	KindNoop   Kind = 2 // opens a term
	KindConfig Kind = 3 // holds a Config
)

const (
	// EntryHeaderBytes is the size of an entry with an empty payload.
	EntryHeaderBytes = 25
	// MaxPayloadBytes bounds the payload of one entry.
	MaxPayloadBytes = 33 << 20
)

// ErrBadEntry reports entries that are cut short, fail their checksum or are out of order.
var ErrBadEntry = errors.New("damaged log entry")

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// AppendEntry appends an entry whose payload is parts, joined.
func AppendEntry(b Entries, at Position, kind Kind, parts ...[]byte) Entries {
	start := len(b)
	b = binary.LittleEndian.AppendUint64(b, 0)
	b = binary.LittleEndian.AppendUint64(b, uint64(at.Term))
	b = binary.LittleEndian.AppendUint64(b, uint64(at.Index))
	b = append(b, byte(kind))
	for _, part := range parts {
		b = append(b, part...)
	}
	entry := b[start:]
	binary.LittleEndian.PutUint32(entry[4:], uint32(len(entry)-EntryHeaderBytes))
	binary.LittleEndian.PutUint32(entry, crc32.Checksum(entry[4:], castagnoli))
	return b
}

// Size returns the entry's whole size. Like Term, Index and Kind, it reads
// only the header.
func (e Entry) Size() int { return EntryHeaderBytes + int(binary.LittleEndian.Uint32(e[4:])) }

// Checksum returns the checksum that the entry carries.
func (e Entry) Checksum() uint32 { return binary.LittleEndian.Uint32(e) }

// Term returns the term of the leader that made the entry.
func (e Entry) Term() Term { return Term(binary.LittleEndian.Uint64(e[8:])) }

// Index returns the entry's index.
func (e Entry) Index() Index { return Index(binary.LittleEndian.Uint64(e[16:])) }

// Position returns the entry's term and index.
func (e Entry) Position() Position { return Position{Term: e.Term(), Index: e.Index()} }

// Kind returns the entry's kind.
func (e Entry) Kind() Kind { return Kind(e[24]) }

// Payload returns the entry's content.
func (e Entry) Payload() []byte { return e[EntryHeaderBytes:] }

// First returns the first entry of es, which must not be empty.
func (es Entries) First() Entry {
	size := Entry(es).Size()
	return Entry(es[:size:size])
}

// Last returns the last entry of es, or nil if it is empty. It walks them all.
func (es Entries) Last() (last Entry) {
	for last = range es.All() {
	}
	return last
}

// All yields each entry in order.
func (es Entries) All() iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		for rest := es; len(rest) > 0; {
			entry := rest.First()
			if !yield(entry) {
				return
			}
			rest = rest[len(entry):]
		}
	}
}

// From returns the entries at index and after.
func (es Entries) From(index Index) Entries {
	for len(es) > 0 && Entry(es).Index() < index {
		es = es[Entry(es).Size():]
	}
	return es
}

// Through returns the entries up to index that fit in maxBytes. The first is
// returned whatever its size, so that a large entry cannot stall a reader.
func (es Entries) Through(index Index, maxBytes int) Entries {
	end := 0
	for entry := range es.All() {
		if entry.Index() > index || (end > 0 && end+len(entry) > maxBytes) {
			break
		}
		end += len(entry)
	}
	return es[:end:end]
}

// Verify checks bytes that came from a peer or a disk: framing, checksums,
// consecutive indexes and terms that never fall. It returns the sound entries
// at the front of b, and ErrBadEntry unless those are all of b. The other
// methods may be used only on verified entries.
func Verify(b []byte) (Entries, error) {
	var previous Position
	for end := 0; end < len(b); {
		entry := Entry(b[end:])
		if len(entry) < EntryHeaderBytes || entry.Size() < EntryHeaderBytes || entry.Size() > len(entry) ||
			crc32.Checksum(entry[4:entry.Size()], castagnoli) != binary.LittleEndian.Uint32(entry) ||
			(end > 0 && (entry.Index() != previous.Index+1 || entry.Term() < previous.Term)) {
			return b[:end:end], ErrBadEntry
		}
		previous = entry.Position()
		end += entry.Size()
	}
	return b, nil
}
