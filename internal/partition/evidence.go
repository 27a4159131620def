package partition

import (
	"fmt"

	"github.com/quorlog/quorlog/internal/raft"
)

// EndBefore returns where the records of the terms before one end. The replica must have
// applied an entry of that term. If they have all expired, it returns the start.
func (p *Partition) EndBefore(term raft.Term) Offset {
	_, end := p.EpochEnd(int32(term) - 1)
	return end
}

// Expired returns the entry through which the partition holds nothing.
func (p *Partition) Expired() raft.Index { return p.start.index }

// Compacted returns the entry through which the records are compacted, or are to be. Replicas
// hold the same records there if their shapes are equal. The shape is empty until this one has compacted them.
func (p *Partition) Compacted() (through raft.Index, shape string) {
	if !p.whole() || p.Cleaning() {
		return p.clean.index, ""
	}
	return p.clean.index, fmt.Sprint(p.start.offset, p.clean.index, p.tombstonesBefore)
}

// ReadCompacted reads some of those entries. They have gaps.
func (p *Partition) ReadCompacted(from raft.Index, maxBytes int, done func(raft.Entries, error)) {
	p.read(from, p.clean.index, maxBytes, done)
}
