package transport

import (
	"bytes"
	"testing"

	"pgregory.net/rapid"
)

func TestQueueHoldsWhatWasAddedAndNotDiscarded(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var (
			q    queue
			want []byte
			fill byte
		)
		t.Repeat(map[string]func(*rapid.T){
			"add": func(t *rapid.T) {
				size := rapid.SampledFrom([]int{0, 1, 7, maxCopyBytes - 1, maxCopyBytes}).Draw(t, "size")
				for range rapid.IntRange(1, 40).Draw(t, "parts") {
					fill++
					part := bytes.Repeat([]byte{fill}, size)
					q.add(part)
					want = append(want, part...)
				}
			},
			"discard": func(t *rapid.T) {
				n := rapid.IntRange(0, len(want)).Draw(t, "bytes")
				q.discard(n)
				want = want[n:]
			},
			"": func(t *rapid.T) {
				if q.size != len(want) || !bytes.Equal(bytes.Join(q.parts, nil), want) {
					t.Fatalf("the queue holds %d bytes that differ from the %d wanted", q.size, len(want))
				}
			},
		})
	})
}
