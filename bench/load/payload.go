package load

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"slices"
)

const (
	// payloadBytes is more than any batch holds, so a value does not repeat within one.
	payloadBytes = 4 << 20
	idBytes      = 4
)

// payloads is a fixed set of random values of one size. Each starts with its own id,
// so a reader can check a value without having been told what was written where.
type payloads struct {
	flat  []byte
	size  int
	count int
}

func newPayloads(size int, compressible bool) payloads {
	p := payloads{size: size, count: payloadBytes/size + 1}
	p.flat = make([]byte, p.count*size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(p.flat) // Never fails.
	if compressible {
		for run := range slices.Chunk(p.flat, 64) {
			clear(run[len(run)/2:])
		}
	}
	for id := range p.count {
		binary.LittleEndian.PutUint32(p.value(id), uint32(id))
	}
	return p
}

func (p payloads) value(id int) []byte { return p.flat[id*p.size : (id+1)*p.size] }

func (p payloads) contains(value []byte) bool {
	return len(value) == p.size && int(idOf(value)) < p.count && bytes.Equal(value, p.value(int(idOf(value))))
}

func idOf(value []byte) uint32 { return binary.LittleEndian.Uint32(value) }

// tally sums up which values stand at which offsets of a partition, in whatever order it is told of them.
type tally struct {
	records int64
	digest  uint64
}

func (t *tally) add(offset int64, id uint32) {
	// The mix must not be linear, or two records that swap places would cancel out.
	x := (uint64(offset)<<32 | uint64(id)) * 0x9e3779b97f4a7c15
	x ^= x >> 29
	x *= 0xbf58476d1ce4e5b9
	t.digest += x ^ x>>32
	t.records++
}

func (t *tally) merge(other tally) {
	t.records += other.records
	t.digest += other.digest
}
