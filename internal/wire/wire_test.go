package wire

import (
	"bytes"
	"errors"
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

type record struct {
	small  int16
	signed int64
	large  uint64
	flag   bool
	text   []byte
	list   []uint32
}

func (v record) encode() []byte {
	b := AppendBool(AppendInt(AppendInt(AppendInt(nil, v.small), v.signed), v.large), v.flag)
	return AppendList(AppendBytes(b, v.text), v.list, AppendInt)
}

func readRecord(r *Reader) record {
	return record{Int[int16](r), Int[int64](r), Int[uint64](r), r.Bool(), r.Bytes(), List(r, Int[uint32])}
}

func TestFieldsRoundTripAndNoPrefixPasses(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := record{
			rapid.Int16().Draw(t, "small"), rapid.Int64().Draw(t, "signed"), rapid.Uint64().Draw(t, "large"),
			rapid.Bool().Draw(t, "flag"), rapid.SliceOf(rapid.Byte()).Draw(t, "text"), rapid.SliceOf(rapid.Uint32()).Draw(t, "list"),
		}
		b := want.encode()
		r := NewReader(append(slices.Clone(b), "rest"...))
		got := readRecord(r)
		if r.Err() != nil || string(r.Rest()) != "rest" || got.small != want.small || got.signed != want.signed ||
			got.large != want.large || got.flag != want.flag || !bytes.Equal(got.text, want.text) || !slices.Equal(got.list, want.list) {
			t.Fatalf("read %+v, %v, leaving %q", got, r.Err(), r.Rest())
		}
		for size := range len(b) {
			r := NewReader(b[:size])
			if readRecord(r); !errors.Is(r.Err(), ErrMalformed) {
				t.Fatalf("%d of %d bytes passed for a whole record", size, len(b))
			}
		}
	})
}

func TestMalformedFieldFailsAndEndsTheInput(t *testing.T) {
	huge := AppendInt(nil, uint64(math.MaxUint64))
	for name, test := range map[string]struct {
		input []byte
		read  func(*Reader)
	}{
		"above a byte":       {AppendInt(nil, 256), func(r *Reader) { Int[uint8](r) }},
		"above an int16":     {AppendInt(nil, math.MaxInt16+1), func(r *Reader) { Int[int16](r) }},
		"below an int32":     {AppendInt(nil, int64(math.MinInt32-1)), func(r *Reader) { Int[int32](r) }},
		"negative, unsigned": {huge, func(r *Reader) { Int[uint32](r) }},
		"endless varint":     {bytes.Repeat([]byte{0xff}, 11), func(r *Reader) { Int[uint64](r) }},
		"huge string":        {huge, func(r *Reader) { r.Bytes() }},
		"huge list":          {huge, func(r *Reader) { List(r, Int[uint8]) }},
	} {
		r := NewReader(append(slices.Clone(test.input), 1, 1))
		if test.read(r); r.Err() == nil || Int[uint8](r) != 0 || len(r.Rest()) != 0 {
			t.Errorf("%s: the error is %v, with %d bytes left", name, r.Err(), len(r.Rest()))
		}
	}
}

func TestAppendingToBytesLeavesTheInputAlone(t *testing.T) {
	r := NewReader(AppendBytes(AppendBytes(nil, "one"), "two"))
	if one, two := append(r.Bytes(), "!!!"...), r.Bytes(); string(one) != "one!!!" || string(two) != "two" {
		t.Errorf("read %q and %q", one, two)
	}
}
