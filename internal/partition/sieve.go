package partition

import (
	"crypto/sha256"
	"encoding/binary"
	"iter"

	"github.com/quorlog/quorlog/internal/store"
)

const (
	minPiles, maxPiles = 4, 256
	pileChunkBytes     = 64 << 10
)

// A sieve tells which of a sequence of keys come again, when they do not fit in
// memory together. It deals them by hash onto piles on disk, so that equal keys
// meet, in order. It judges each pile by itself, and one that is still too large
// with a sieve of its own. Going through the sequence again then takes each key's
// verdict from the top of its pile.
//
// The hash is one that no producer can skew. Its methods block.
type sieve struct {
	scratch     *store.Scratch
	memoryBytes int
	// depth chooses the byte of the hash.
	depth int
	piles []pile
	table *keyTable
	item  []byte
}

type pile struct {
	// keys holds sizes and keys, and verdicts a byte for each: 1 if it comes again.
	keys, verdicts *store.Tape
	chunksRead     int
	unread         []byte
}

func newSieve(scratch *store.Scratch, memoryBytes int) *sieve {
	chunksBytes := memoryBytes / 4
	s := &sieve{
		scratch: scratch, memoryBytes: memoryBytes, table: newKeyTable(),
		piles: make([]pile, min(max(chunksBytes/pileChunkBytes, minPiles), maxPiles)),
	}
	for i := range s.piles {
		s.piles[i] = pile{keys: scratch.NewTape(chunksBytes / len(s.piles)), verdicts: scratch.NewTape(chunksBytes / len(s.piles))}
	}
	return s
}

func (s *sieve) pileOf(key []byte) *pile {
	return &s.piles[int(sha256.Sum256(key)[s.depth])%len(s.piles)]
}

func (s *sieve) add(key []byte) {
	s.item = append(binary.AppendUvarint(s.item[:0], uint64(len(key))), key...)
	s.pileOf(key).keys.Append(s.item)
}

// judge must be called for each pile, after the last add.
func (s *sieve) judge(p *pile) {
	comesAgain := func(place int64, key []byte) bool { return s.table.last(key) > place }
	if !s.tabulate(p) {
		finer := s.refine(p)
		comesAgain = func(_ int64, key []byte) bool { return finer.comesAgain(key) }
	}
	for place, key := range p.all() {
		var verdict [1]byte
		if comesAgain(place, key) {
			verdict[0] = 1
		}
		p.verdicts.Append(verdict[:])
	}
	p.keys = nil
}

// tabulate puts the last place of each of a pile's keys in the table, and reports whether they fit.
func (s *sieve) tabulate(p *pile) bool {
	s.table.clear()
	for place, key := range p.all() {
		s.table.put(key, place)
		if s.table.bytes() > s.memoryBytes && s.table.count > 1 && s.depth < sha256.Size-1 {
			return false
		}
	}
	return true
}

func (s *sieve) refine(p *pile) *sieve {
	finer := newSieve(s.scratch, s.memoryBytes)
	finer.depth, finer.table = s.depth+1, s.table
	for _, key := range p.all() {
		finer.add(key)
	}
	for i := range finer.piles {
		finer.judge(&finer.piles[i])
	}
	return finer
}

// comesAgain must be called with the keys that were added, in the same order.
func (s *sieve) comesAgain(key []byte) bool {
	p := s.pileOf(key)
	if len(p.unread) == 0 {
		if p.unread, p.chunksRead = p.verdicts.Chunk(p.chunksRead), p.chunksRead+1; s.scratch.Err() != nil {
			return false
		}
	}
	verdict := p.unread[0]
	p.unread = p.unread[1:]
	return verdict == 1
}

func (p *pile) all() iter.Seq2[int64, []byte] {
	return func(yield func(int64, []byte) bool) {
		var place int64
		for chunk := range p.keys.Chunks() {
			for ; len(chunk) > 0; place++ {
				size, n := binary.Uvarint(chunk)
				if !yield(place, chunk[n:][:size]) {
					return
				}
				chunk = chunk[n:][size:]
			}
		}
	}
}
