package partition

import (
	"bytes"
	"errors"
	"testing"

	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/wire"
)

func TestUnknownFieldOrReasonIsNotPassedOver(t *testing.T) {
	s := newState()
	for name, payload := range map[string][]byte{
		"an order's field": append(Order{Reason: Idle}.encode(), 0),
		"a reason":         Order{Reason: Crowded + 1}.encode(),
		"a page's field":   append(page{items: []abort{{}}}.encode(), 0),
	} {
		entry := raft.AppendEntry(nil, raft.Position{Term: 1, Index: 1}, raft.KindData, payload).First()
		if err := s.apply(entry, 1); !errors.Is(err, wire.ErrNewerFormat) {
			t.Errorf("%s: %v", name, err)
		}
	}
	longer := append(s.encode(), 0)
	longer[1]++
	if _, err := decodeState(bytes.NewReader(longer)); !errors.Is(err, wire.ErrNewerFormat) {
		t.Errorf("a snapshot's field: %v", err)
	}
}
