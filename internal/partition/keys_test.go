package partition

import (
	"fmt"
	"testing"
)

func TestKeysWithOneHashStayApart(t *testing.T) {
	// So many keys share a 32-bit hash a dozen times over.
	const count = 400_000
	table, key := newKeyTable(), func(i int64) []byte { return fmt.Append(nil, i) }
	for i := range int64(count) {
		table.put(key(i), i)
	}
	for i := range int64(count) {
		if got := table.last(key(i)); got != i {
			t.Fatalf("key %d has offset %d", i, got)
		}
	}
	if table.last(key(count)) != -1 || table.last([]byte{}) != -1 {
		t.Error("a key that was never put is there")
	}
}
