package partition

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
)

// A keyTable holds the last offset of each of some keys. It compares whole keys,
// so a collision costs only time. It is written out because a map would hold
// half as many in the same memory.
//
//	slot:   | hash (4) | place of its record, plus one (4) |
//	record: | offset (8) | key's size (4) | key |
type keyTable struct {
	seed    maphash.Seed
	slots   []uint64
	records []byte
	count   int
}

const keyRecordBytes = 12

func newKeyTable() *keyTable { return &keyTable{seed: maphash.MakeSeed(), slots: make([]uint64, 8)} }

// bytes counts each key's share of slots that are half full, which is how they are on average.
func (t *keyTable) bytes() int { return len(t.records) + 16*t.count }

func (t *keyTable) clear() {
	clear(t.slots)
	t.records, t.count = t.records[:0], 0
}

func (t *keyTable) hash(key []byte) uint32 { return uint32(maphash.Bytes(t.seed, key)) }

// find returns the key's record, or else nil and the slot for it.
func (t *keyTable) find(key []byte, hash uint32) (record []byte, slot int) {
	mask := len(t.slots) - 1
	for slot = int(hash) & mask; t.slots[slot] != 0; slot = (slot + 1) & mask {
		if uint32(t.slots[slot]>>32) == hash {
			record = t.records[uint32(t.slots[slot])-1:]
			if bytes.Equal(key, record[keyRecordBytes:][:binary.LittleEndian.Uint32(record[8:])]) {
				return record, slot
			}
		}
	}
	return nil, slot
}

// last returns a key's offset, or -1.
func (t *keyTable) last(key []byte) int64 {
	if record, _ := t.find(key, t.hash(key)); record != nil {
		return int64(binary.LittleEndian.Uint64(record))
	}
	return -1
}

// put sets the offset of a key, and adds it if it is new.
func (t *keyTable) put(key []byte, offset int64) {
	hash := t.hash(key)
	record, slot := t.find(key, hash)
	if record != nil {
		binary.LittleEndian.PutUint64(record, uint64(offset))
		return
	}
	t.slots[slot] = uint64(hash)<<32 | uint64(len(t.records)+1)
	t.records = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint64(t.records, uint64(offset)), uint32(len(key)))
	if t.records, t.count = append(t.records, key...), t.count+1; 4*t.count > 3*len(t.slots) {
		t.grow()
	}
}

func (t *keyTable) grow() {
	old := t.slots
	t.slots = make([]uint64, 2*len(old))
	mask := len(t.slots) - 1
	for _, held := range old {
		if held == 0 {
			continue
		}
		slot := int(held>>32) & mask
		for t.slots[slot] != 0 {
			slot = (slot + 1) & mask
		}
		t.slots[slot] = held
	}
}
