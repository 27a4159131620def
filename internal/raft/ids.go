package raft

import (
	"cmp"
	"fmt"

	"github.com/quorlog/quorlog/internal/wire"
)

type (
	// Term numbers a group's elections.
	Term uint64
	// Index numbers a group's entries, from 1.
	Index uint64
	// NodeID names a node. It is never zero.
	NodeID uint32
	// DiskID is drawn at random when a data directory is first used.
	DiskID uint64
	// GroupID names a group. An id is never used twice in a cluster.
	GroupID uint64
)

// A Member is a node with a particular disk. A node whose disk was emptied
// has forgotten its votes and its log, so it is a different member.
type Member struct {
	Node NodeID `json:"node"`
	Disk DiskID `json:"disk"`
}

func (m Member) String() string { return fmt.Sprintf("%d/%x", m.Node, uint64(m.Disk)) }

// AppendMember appends the encoding of m.
func AppendMember(b []byte, m Member) []byte {
	return wire.AppendInt(wire.AppendInt(b, m.Node), m.Disk)
}

// ReadMember reads what AppendMember wrote.
func ReadMember(r *wire.Reader) Member {
	return Member{Node: wire.Int[NodeID](r), Disk: wire.Int[DiskID](r)}
}

// A Position names one entry, and with it the whole log up to that entry.
type Position struct {
	Term  Term  `json:"term"`
	Index Index `json:"index"`
}

func (p Position) String() string { return fmt.Sprintf("%d:%d", p.Term, p.Index) }

// Before reports whether a log that ends at p is older than one that ends at q.
func (p Position) Before(q Position) bool {
	return cmp.Or(cmp.Compare(p.Term, q.Term), cmp.Compare(p.Index, q.Index)) < 0
}

// AppendPosition appends the encoding of p.
func AppendPosition(b []byte, p Position) []byte {
	return wire.AppendInt(wire.AppendInt(b, p.Term), p.Index)
}

// ReadPosition reads what AppendPosition wrote.
func ReadPosition(r *wire.Reader) Position {
	return Position{Term: wire.Int[Term](r), Index: wire.Int[Index](r)}
}
