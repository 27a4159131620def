package partition

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/quorlog/quorlog/internal/store"
	"github.com/quorlog/quorlog/internal/store/vfs"
)

func newScratch(t *testing.T) *store.Scratch {
	s, err := store.Open(store.Options{FS: vfs.NewMemory(), Rand: rand.New(rand.NewPCG(1, 1)), Node: 1, JournalBytes: 32 << 10})
	if err != nil {
		t.Fatal(err)
	}
	return s.NewScratch(1)
}

func TestASieveAgreesWithAMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	keys, last := [][]byte{{}, bytes.Repeat([]byte("larger than all memory"), 1000)}, map[string]int{}
	for range 5000 {
		keys = append(keys, fmt.Append(nil, random.IntN(2000)), keys[random.IntN(len(keys))])
	}
	for _, memoryBytes := range []int{100, 4 << 10, 64 << 20} {
		scratch := newScratch(t)
		s := newSieve(scratch, memoryBytes)
		for place, key := range keys {
			s.add(key)
			last[string(key)] = place
		}
		for i := range s.piles {
			s.judge(&s.piles[i])
		}
		for place, key := range keys {
			if got, want := s.comesAgain(key), last[string(key)] > place; got != want {
				t.Fatalf("in %d bytes, whether key %d comes again is %v: %v", memoryBytes, place, got, scratch.Err())
			}
		}
	}
}
