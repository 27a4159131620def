package transport

import (
	"bytes"
	"encoding/binary"
	"runtime"
	"testing"

	"pgregory.net/rapid"
)

func TestClaimedLengthIsNotAllocatedFarAhead(t *testing.T) {
	frames := newFrameReader(bytes.NewReader(binary.BigEndian.AppendUint32(nil, MaxFrameBytes)), 0)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := frames.next()
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; err == nil || allocated > MaxFrameBytes/4 {
		t.Errorf("got error %v after allocating %d bytes", err, allocated)
	}
}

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

func FuzzStream(f *testing.F) {
	f.Add(append(hello{from: 1, to: 2, advertise: "a:1"}.encode(), "\xff\xff\xff\xff12345678\x00\x00\x00\x02hi"...))
	f.Fuzz(func(t *testing.T, data []byte) {
		stream := bytes.NewReader(data)
		h, err := readHello(stream)
		if err != nil {
			return
		}
		if !bytes.HasPrefix(data, h.encode()) {
			t.Fatalf("%+v is not what was read", h)
		}
		for frames := newFrameReader(stream, 0); ; {
			frame, err := frames.next()
			if err != nil {
				return
			}
			if !bytes.Contains(data, append(binary.BigEndian.AppendUint32(nil, uint32(len(frame))), frame...)) {
				t.Fatalf("frame %q was never sent", frame)
			}
		}
	})
}
