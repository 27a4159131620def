// Package wire reads and writes the fields of Quorlog's binary formats.
// Integers are unsigned varints, and byte strings carry their length first.
package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// ErrMalformed reports bytes that end early or do not follow their format.
var ErrMalformed = errors.New("malformed data")

// ErrNewerFormat reports stored data that is sound, and that this release cannot read.
// It is never damage: nothing may repair it, pass over it or start afresh for it.
var ErrNewerFormat = errors.New("a later release of Quorlog wrote it: run that release, or a newer one")

// Unknown returns an ErrNewerFormat for a version, kind or field in data that has passed its checksum.
func Unknown(format string, args ...any) error {
	return fmt.Errorf("%s is not known to this release, so %w", fmt.Sprintf(format, args...), ErrNewerFormat)
}

// Integer is any integer type that a field may have.
type Integer interface {
	~int | ~int16 | ~int32 | ~int64 | ~uint8 | ~uint32 | ~uint64
}

// AppendInt appends v as a varint. A negative value takes ten bytes.
func AppendInt[T Integer](b []byte, v T) []byte {
	return binary.AppendUvarint(b, uint64(v))
}

// AppendBool appends v as one byte.
func AppendBool(b []byte, v bool) []byte {
	if v {
		return append(b, 1)
	}
	return append(b, 0)
}

// AppendBytes appends the length of v, then v.
func AppendBytes[T ~[]byte | ~string](b []byte, v T) []byte {
	return append(AppendInt(b, len(v)), v...)
}

// AppendList appends the length of list, then each item.
func AppendList[T any](b []byte, list []T, appendItem func([]byte, T) []byte) []byte {
	b = AppendInt(b, len(list))
	for _, item := range list {
		b = appendItem(b, item)
	}
	return b
}

// A Reader takes fields from the front of a byte slice. After its first
// failure it returns zeros, so a caller reads every field and checks Err once.
type Reader struct {
	rest   []byte
	failed bool
}

// NewReader returns a Reader of b.
func NewReader(b []byte) *Reader { return &Reader{rest: b} }

// Int reads a varint, and fails if it does not fit T.
func Int[T Integer](r *Reader) T {
	v, n := binary.Uvarint(r.rest)
	if n <= 0 || uint64(T(v)) != v {
		r.Fail()
		return 0
	}
	r.rest = r.rest[n:]
	return T(v)
}

// Enum is Int for a value that must be from least to most.
func Enum[T Integer](r *Reader, least, most T) T {
	v := Int[T](r)
	if v < least || v > most {
		r.Fail()
		return least
	}
	return v
}

// List reads what AppendList wrote. It allocates only as items are read.
func List[T any](r *Reader, readItem func(*Reader) T) []T {
	var list []T
	for n := Int[uint64](r); n > 0 && !r.failed; n-- {
		list = append(list, readItem(r))
	}
	return list
}

// Bool reads what AppendBool wrote.
func (r *Reader) Bool() bool { return Enum(r, uint8(0), 1) == 1 }

// Bytes reads what AppendBytes wrote. The result points into the input.
func (r *Reader) Bytes() []byte { return r.Take(Int[uint64](r)) }

// Take reads n bytes. The result points into the input.
func (r *Reader) Take(n uint64) []byte {
	if n > uint64(len(r.rest)) {
		r.Fail()
		return nil
	}
	b := r.rest[:n:n]
	r.rest = r.rest[n:]
	return b
}

// Rest returns the bytes not yet read.
func (r *Reader) Rest() []byte { return r.rest }

// Fail marks the input as malformed.
func (r *Reader) Fail() { r.rest, r.failed = nil, true }

// Err returns ErrMalformed if any read has failed.
func (r *Reader) Err() error {
	if r.failed {
		return ErrMalformed
	}
	return nil
}

// End is Err for stored data, which has passed its checksum. If a read has
// failed or bytes are left over, it returns Unknown for the thing that was read.
func (r *Reader) End(thing string) error {
	if r.failed || len(r.rest) > 0 {
		return Unknown("the form of %s", thing)
	}
	return nil
}
