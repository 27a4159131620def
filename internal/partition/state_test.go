package partition

import (
	"bytes"
	"math"
	"reflect"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/quorlog/quorlog/internal/batch"
	"github.com/quorlog/quorlog/internal/batch/batchtest"
	"github.com/quorlog/quorlog/internal/raft"
)

func records(id int64, epoch int16, sequence int32, count int) batch.Batch {
	return batchtest.New(id, epoch, sequence, 1000, make([][]byte, count)...)
}

// commit applies a batch in term, or only opens the term if b is nil.
func commit(t *testing.T, s *state, term raft.Term, b batch.Batch) {
	t.Helper()
	entry := raft.AppendEntry(nil, raft.Position{Term: term}, raft.KindNoop)
	if b != nil {
		b.Stamp(int64(s.end), int32(term))
		prefix := s.with(b, 2000).prefix()
		entry = raft.AppendEntry(nil, raft.Position{Term: term}, raft.KindData, prefix[:], b)
	}
	if err := s.apply(entry.First(), DefaultLimits.Producers); err != nil {
		t.Fatal(err)
	}
}

func TestEpochEnds(t *testing.T) {
	s := newState()
	commit(t, &s, 2, records(-1, -1, -1, 10))
	commit(t, &s, 3, nil)
	commit(t, &s, 5, records(-1, -1, -1, 5))
	commit(t, &s, 7, nil)
	for asked, want := range map[int32][2]int64{
		-1: {-1, -1}, 1: {1, 0}, 2: {2, 10}, 3: {2, 10}, 4: {2, 10}, 5: {5, 15}, 6: {5, 15}, 7: {7, 15}, 8: {-1, -1},
	} {
		if epoch, end := s.EpochEnd(asked); [2]int64{int64(epoch), int64(end)} != want {
			t.Errorf("epoch %d gives epoch %d and end %d, want %v", asked, epoch, end, want)
		}
	}
	for offset, want := range map[Offset]int32{0: 2, 9: 2, 10: 5, 14: 5, 15: 7} {
		if got := s.EpochAt(offset); got != want {
			t.Errorf("offset %d is in epoch %d, want %d", offset, got, want)
		}
	}
}

func TestSequenceRules(t *testing.T) {
	known := producer{}.after(records(1, 3, 10, 2), 0, 0)
	wrapping := producer{}.after(records(1, 3, math.MaxInt32-1, 2), 0, 0)
	for name, c := range map[string]struct {
		sender    producer
		next      batch.Batch
		forgetful bool
		want      *kerr.Error
	}{
		"the next":                     {known, records(1, 3, 12, 1), false, nil},
		"a gap":                        {known, records(1, 3, 13, 1), false, kerr.OutOfOrderSequenceNumber},
		"an overlap":                   {known, records(1, 3, 10, 1), false, kerr.OutOfOrderSequenceNumber},
		"an old epoch":                 {known, records(1, 2, 12, 1), false, kerr.InvalidProducerEpoch},
		"a new epoch from 0":           {known, records(1, 4, 0, 1), false, nil},
		"a new epoch from elsewhere":   {known, records(1, 4, 12, 1), false, kerr.OutOfOrderSequenceNumber},
		"after the greatest sequence":  {wrapping, records(1, 3, 0, 1), false, nil},
		"a stranger from 0":            {producer{}, records(1, 0, 0, 1), false, nil},
		"a stranger that must be at 0": {producer{}, records(1, 0, 1, 1), false, kerr.OutOfOrderSequenceNumber},
		"one that may resume":          {producer{}, records(1, 0, 9, 1), true, nil},
	} {
		if got := c.sender.admit(c.next, c.forgetful); !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestIdleProducersAreForgottenFirstAndSnapshotsKeepTheRest(t *testing.T) {
	s := newState()
	for id := range int64(DefaultLimits.Producers) {
		commit(t, &s, 1, records(id, 0, 0, 1))
	}
	commit(t, &s, 1, records(0, 0, 1, 1))
	if s.producers.forgotten != (Forgotten{}) {
		t.Fatal("a producer was forgotten below the limit")
	}
	commit(t, &s, 2, records(int64(DefaultLimits.Producers), 0, 0, 1))
	if active, idle := s.producers.byID[0].count, s.producers.byID[1].count; active != 2 || idle != 0 {
		t.Fatalf("the active producer has %d batches and the idle one %d, want 2 and 0", active, idle)
	}

	encoded := s.encode()
	restored, err := decodeState(bytes.NewReader(encoded))
	if err != nil || !reflect.DeepEqual(restored, s) {
		t.Fatalf("the restored state differs: %v", err)
	}
	if _, err := decodeState(bytes.NewReader(encoded[:len(encoded)-1])); err == nil {
		t.Fatal("a snapshot that is cut short was restored")
	}
}

func TestUnknownEntryIsAnErrorAndNotSkipped(t *testing.T) {
	s := newState()
	entry := raft.AppendEntry(nil, raft.Position{Term: 1}, raft.KindData, []byte{99}, make([]byte, 100))
	if err := s.apply(entry.First(), 1); err == nil {
		t.Fatal("it was applied")
	}
}

func TestBatchBehindTheShorterPrefixIsRefused(t *testing.T) {
	s, prefix := newState(), [9]byte{1}
	entry := raft.AppendEntry(nil, raft.Position{Term: 1}, raft.KindData, prefix[:], records(-1, -1, -1, 20))
	if err := s.apply(entry.First(), 1); err == nil {
		t.Errorf("it is applied, and the end is %d", s.end)
	}
}

func TestShortLivedProducersStayInBoundedMemoryAndLockNobodyOut(t *testing.T) {
	s, limit := newState(), DefaultLimits.Producers
	for id := range int64(5 * limit) {
		var stranger producer
		if err := stranger.admit(records(id, 0, 0, 1), id < s.producers.forgotten.Below); err != nil {
			t.Fatalf("producer %d gets %v", id, err)
		}
		if commit(t, &s, 1, records(id, 0, 0, 1)); len(s.producers.byID) > limit {
			t.Fatalf("%d producers are remembered", len(s.producers.byID))
		}
	}
	if kept := int64(len(s.producers.byID)); s.producers.forgotten.Below != int64(5*limit)-kept {
		t.Errorf("%d are kept, and those forgotten are %+v", kept, s.producers.forgotten)
	}
}
