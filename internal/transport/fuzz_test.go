package transport

import (
	"bytes"
	"encoding/binary"
	"io"
	"testing"
	"testing/iotest"

	"github.com/quorlog/quorlog/internal/fuzztest"
)

// FuzzStream checks that a handshake and its frames are exactly what was sent,
// however the bytes arrive, and that a length alone takes no memory.
func FuzzStream(f *testing.F) {
	greeting := hello{from: 1, to: 2, advertise: "a:1"}.encode()
	f.Add(append(bytes.Clone(greeting), "\xff\xff\xff\xff12345678\x00\x00\x00\x02hi"...), uint16(0), true)
	f.Add(binary.BigEndian.AppendUint32(bytes.Clone(greeting), 200_000), uint16(50_001), false)
	f.Add(binary.BigEndian.AppendUint32(bytes.Clone(greeting), MaxFrameBytes), uint16(0), false)
	f.Fuzz(func(t *testing.T, data []byte, padding uint16, piecemeal bool) {
		data = append(bytes.Clone(data), bytes.Repeat([]byte("more"), int(padding))...)
		var stream io.Reader = bytes.NewReader(data)
		if piecemeal {
			stream = iotest.HalfReader(stream)
		}
		fuzztest.WantAllocationBelow(t, 8*len(data), func() {
			h, err := readHello(stream)
			if err != nil {
				return
			}
			rest, same := bytes.CutPrefix(data, h.encode())
			if !same {
				t.Fatalf("%+v is not what was read", h)
			}
			for frames, cluster := newFrameReader(stream, 0), uint64(0); ; {
				frame, err := frames.next()
				for len(rest) >= 12 && binary.BigEndian.Uint32(rest) == clusterNotice {
					cluster, rest = binary.BigEndian.Uint64(rest[4:]), rest[12:]
				}
				if whole := len(rest) >= 4 && int64(binary.BigEndian.Uint32(rest)) <= int64(len(rest)-4); whole != (err == nil) {
					t.Fatalf("with %d bytes left, got %v", len(rest), err)
				} else if !whole {
					return
				}
				end := 4 + binary.BigEndian.Uint32(rest)
				if !bytes.Equal(frame, rest[4:end]) || frames.cluster != cluster {
					t.Fatalf("frame %q of cluster %d was never sent", frame, frames.cluster)
				}
				rest = rest[end:]
			}
		})
	})
}
