package command

import (
	"encoding/binary"

	"github.com/quorlog/quorlog/internal/wire"
)

// An envelope is the payload of a command's entry. The session is eight bytes,
// little-endian, and the other integers are varints.
//
//	version session seq key-length key command
//	<------ tag ------> <------- body ------->
type envelope struct {
	session, seq uint64
	key, command []byte
}

const (
	formatVersion = 1
	// sessionEnd is where an envelope's varints start.
	sessionEnd        = 1 + 8
	maxTagBytes       = sessionEnd + binary.MaxVarintLen64
	maxKeyLengthBytes = 2

	// MaxCommandBytes bounds a command.
	MaxCommandBytes = 16 << 20
	// MaxKeyBytes bounds a caller's key.
	MaxKeyBytes = 255
)

func appendTag(b []byte, session, seq uint64) []byte {
	return wire.AppendInt(binary.LittleEndian.AppendUint64(append(b, formatVersion), session), seq)
}

func appendBody(b []byte, key string, command []byte) []byte {
	return append(wire.AppendBytes(b, key), command...)
}

func openEnvelope(payload []byte) (envelope, error) {
	if len(payload) < sessionEnd {
		return envelope{}, wire.ErrMalformed
	}
	if payload[0] != formatVersion {
		return envelope{}, unknownVersion(payload[0])
	}
	r := wire.NewReader(payload[sessionEnd:])
	e := envelope{session: binary.LittleEndian.Uint64(payload[1:]), seq: wire.Int[uint64](r), key: r.Bytes()}
	if e.command = r.Rest(); len(e.key) > MaxKeyBytes || len(e.command) > MaxCommandBytes {
		r.Fail()
	}
	return e, r.Err()
}

func unknownVersion(version byte) error {
	return wire.Unknown("version %d of a library group's data", version)
}
