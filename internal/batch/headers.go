package batch

import "iter"

// Headers yields a record's keys and values. A null value is nil.
type Headers = iter.Seq2[[]byte, []byte]

// RecordsWithHeaders is Records for a reader that wants the headers too. They are valid as long as the key.
func (b Batch) RecordsWithHeaders() iter.Seq2[Record, Headers] {
	return func(yield func(Record, Headers) bool) {
		_ = b.walk(func(record Record, encoded []byte) bool { return yield(record, headersOf(encoded)) }) // as in Records
	}
}

// headersOf is for a record that parse has accepted.
func headersOf(encoded []byte) Headers {
	return func(yield func(key, value []byte) bool) {
		fields := cursor{bytes: encoded}
		fields.varint(maxVarintBytes)  // length
		fields.take(1)                 // attributes
		fields.varint(maxVarlongBytes) // timestamp
		fields.varint(maxVarintBytes)  // offset
		fields.field(true)             // key
		fields.field(true)             // value
		for count := fields.varint(maxVarintBytes); count > 0; count-- {
			if !yield(fields.field(false), fields.field(true)) {
				return
			}
		}
	}
}
