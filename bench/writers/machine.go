package writers

import (
	"encoding/binary"
	"hash/crc32"
	"io"
	"sync/atomic"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// A Machine is one replica's state: a digest of the commands that it has applied. Call its methods one at a time.
type Machine struct {
	digest digest
	// applied is stored last, so whoever sees the final count may read the digest.
	applied   atomic.Uint64
	snapshots atomic.Int64
	_         [32]byte // Replicas run on different cores, and must not share a cache line.
}

type digest struct {
	// Commands and Sum say which commands there were, and Order in what order.
	Commands, Sum, Order uint64
}

func (d *digest) add(checksum uint32) {
	const odd = 0x9e3779b97f4a7c15
	d.Commands, d.Sum, d.Order = d.Commands+1, d.Sum+uint64(checksum), (d.Order^uint64(checksum))*odd
}

// Apply reads the whole command.
func (m *Machine) Apply(command []byte) {
	m.digest.add(crc32.Checksum(command, castagnoli))
	m.applied.Store(m.digest.Commands)
}

// Snapshot returns the state.
func (m *Machine) Snapshot() []byte {
	m.snapshots.Add(1)
	state, _ := binary.Append(nil, binary.LittleEndian, m.digest) // Never fails for a type of fixed size.
	return state
}

// Restore replaces the state with a snapshot's.
func (m *Machine) Restore(snapshot io.Reader) error {
	err := binary.Read(snapshot, binary.LittleEndian, &m.digest)
	m.applied.Store(m.digest.Commands)
	return err
}
