package command

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"testing"

	"github.com/quorlog/quorlog/internal/raft"
)

// echo answers each command with itself.
type echo struct {
	applied    []raft.Index
	restoreErr error
}

func (e *echo) Apply(commands []Command) error {
	for i, c := range commands {
		e.applied, commands[i].Result = append(e.applied, c.Index), c.Data
	}
	return nil
}

func (e *echo) Snapshot() (func(io.Writer) error, error) {
	return func(io.Writer) error { return nil }, nil
}

func (e *echo) Restore(raft.Index, io.Reader) error { return e.restoreErr }

const testSession = 7

func newTestMachine(state State) *Machine {
	m := NewMachine(state, Options{Keys: 4, ResultBytes: 32})
	m.serve(testSession)
	return m
}

func entry(index int, key string, data []byte) raft.Entries {
	return raft.AppendEntry(nil, raft.Position{Term: 1, Index: raft.Index(index)}, raft.KindData, appendTag(nil, testSession, uint64(index)), appendBody(nil, key, data))
}

func outcomes(m *Machine) (all []Outcome) {
	m.report(^raft.Index(0), 0, func(e event) {
		if e.seq != 0 {
			all = append(all, e.outcome)
		}
	})
	return all
}

func snapshotOf(t *testing.T, m *Machine) *bytes.Buffer {
	var snapshot bytes.Buffer
	write, err := m.Snapshot()
	if err := errors.Join(err, write(&snapshot)); err != nil {
		t.Fatal(err)
	}
	return &snapshot
}

func TestTheKeyTableForgetsTheOldestKeysAndResults(t *testing.T) {
	m, eight := newTestMachine(&echo{}), []byte("12345678")
	m.keys.maxKeys = 6
	var log raft.Entries
	for i, key := range []string{"a", "b", "c", "d", "e", "a", "b", "large", "large", "f", "a"} {
		data := eight
		if key == "large" {
			data = []byte("123456789")
		}
		log = append(log, entry(i+1, key, data)...)
	}
	if err := m.Apply(log); err != nil {
		t.Fatal(err)
	}
	got := outcomes(m)
	for i, want := range map[int]Outcome{
		6:  {Index: 1, Err: ErrResultForgotten},
		7:  {Index: 2, Result: eight},
		9:  {Index: 8, Err: ErrResultForgotten},
		11: {Index: 11, Result: eight},
	} {
		if !reflect.DeepEqual(got[i-1], want) {
			t.Errorf("entry %d ended with %+v, want %+v", i, got[i-1], want)
		}
	}
}

func TestOutcomesDependOnNeitherBatchesNorSnapshots(t *testing.T) {
	for seed := range uint64(200) {
		random, oneState, otherState := rand.New(rand.NewPCG(seed, 0)), &echo{}, &echo{}
		one, other := newTestMachine(oneState), newTestMachine(otherState)
		one.keys.maxKeys, other.keys.maxKeys = 8, 8
		var batch raft.Entries
		var got []Outcome
		for index := 1; index <= 100; index++ {
			next := entry(index, strconv.Itoa(random.IntN(14)), bytes.Repeat([]byte{byte(index)}, 1+random.IntN(10)))
			err := one.Apply(next)
			if batch = append(batch, next...); index == 100 || random.IntN(10) == 0 {
				err, batch = errors.Join(err, other.Apply(batch)), nil
				got = append(got, outcomes(other)...)
				snapshot := snapshotOf(t, other)
				other = newTestMachine(otherState)
				other.keys.maxKeys = 8
				_, failure := other.Restore(next.Last().Position(), snapshot)
				err = errors.Join(err, failure)
			}
			if err != nil {
				t.Fatal(err)
			}
		}
		if want := outcomes(one); !reflect.DeepEqual(got, want) || !slices.Equal(oneState.applied, otherState.applied) {
			t.Fatalf("seed %d:\n%v\n%v", seed, got, want)
		}
	}
}

func TestAMachineLeftPartlyRestoredAppliesNothingUntilItIsRestored(t *testing.T) {
	state := &echo{restoreErr: io.ErrUnexpectedEOF}
	m, at := newTestMachine(state), raft.Position{Term: 1, Index: 5}
	if _, err := m.Restore(at, snapshotOf(t, m)); err == nil {
		t.Fatal("the restore succeeded")
	}
	if m.serve(testSession); !errors.Is(m.Apply(entry(1, "", nil)), errTorn) {
		t.Fatal("it applied on top of half a state")
	}
	state.restoreErr = nil
	_, err := m.Restore(at, snapshotOf(t, newTestMachine(&echo{})))
	if err := errors.Join(err, m.Apply(entry(6, "", nil))); err != nil {
		t.Fatal(err)
	}
}

func TestOtherVersionsAndShortBytesAreRefused(t *testing.T) {
	payload := appendBody(appendTag(nil, 1, 2), "key", nil)
	snapshot := snapshotOf(t, newTestMachine(&echo{})).Bytes()
	for name, format := range map[string]struct {
		sound []byte
		read  func([]byte) error
	}{
		"envelope": {payload, func(b []byte) error { _, err := openEnvelope(b); return err }},
		"preface":  {snapshot, func(b []byte) error { return SkipPreface(bytes.NewReader(b)) }},
	} {
		for size := range len(format.sound) + 1 {
			if err := format.read(format.sound[:size]); (err == nil) != (size == len(format.sound)) {
				t.Errorf("%s of %d bytes: %v", name, size, err)
			}
		}
		if format.sound[0]++; format.read(format.sound) == nil {
			t.Errorf("a newer %s was read", name)
		}
	}
}
