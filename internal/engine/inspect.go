package engine

import (
	"math"

	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/wire"
)

var itemNames = [...]string{
	"", "raft", "empty", "founding", "hello", "leadership", "read-request", "read-reply",
	"snapshot-offer", "snapshot-request", "snapshot-piece", "directory-request", "directory-reply", "app",
	"repair-request", "repair-reply", "snapshot-wanted", "introduction", "survey", "report", "prefer-leader",
	"inventory", "settlement", "told", "query", "answer", "witness",
}

// InspectPacket shows each item of a packet that an engine sent to a checker or
// a trace. The message is zero unless the kind is "raft".
func InspectPacket(packet []byte, visit func(group raft.GroupID, kind string, m raft.Message)) {
	var c content
	_, err := c.open(packet, math.MaxUint8)
	items := &c.items
	for err == nil && len(items.Rest()) > 0 {
		kind, group := wire.Int[itemKind](items), wire.Int[raft.GroupID](items)
		var m raft.Message
		if kind == itemRaft {
			m = raft.ReadMessage(items, &c.entries)
		} else {
			items.Bytes()
		}
		visit(group, itemNames[kind], m)
	}
}
