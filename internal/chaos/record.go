package chaos

import (
	"bytes"
	"encoding/binary"
	"fmt"
)

// A Stream is one writer's records for one partition.
type Stream struct{ Writer, Partition int32 }

// An ID names a record: the Nth of its stream, from 0. It decides the record's bytes.
type ID struct {
	Stream
	N int32
}

// garbled stands for bytes that no writer would send.
var garbled = ID{N: -1}

const idBytes = 12

func (id ID) String() string {
	if id == garbled {
		return "a garbled record"
	}
	return fmt.Sprintf("writer %d's record %d for partition %d", id.Writer, id.N, id.Partition)
}

// Value returns the record's bytes, about 450 on average. A few records are
// large enough to take the store's bulk path.
func (id ID) Value() []byte {
	size := idBytes + int(id.N%191)
	switch {
	case id.N%400 == 200:
		size = 96 << 10
	case id.N%20 == 10:
		size = 2 << 10
	}
	var name []byte
	for _, field := range []int32{id.Writer, id.Partition, id.N} {
		name = binary.BigEndian.AppendUint32(name, uint32(field))
	}
	return bytes.Repeat(name, size/idBytes)
}

// identify is the inverse of Value.
func identify(value []byte) ID {
	if len(value) < idBytes {
		return garbled
	}
	field := func(i int) int32 { return int32(binary.BigEndian.Uint32(value[4*i:])) }
	id := ID{Stream{field(0), field(1)}, field(2)}
	if id.N < 0 || !bytes.Equal(value, id.Value()) {
		return garbled
	}
	return id
}
