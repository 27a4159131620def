package engine

import (
	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/wire"
)

// A joining node knows only its listed peers, and the directory's leader may be
// none of them. So a member tells any node that it hears, and that the directory
// lacks, where that leader is.

func (e *Engine) introduceLeader(l *link) {
	if _, registered := e.directory.Node(l.node); registered || !l.up {
		return
	}
	if leader, known := e.directory.Node(e.Leadership(DirectoryGroup).Leader); known && leader.Node != e.self.Node && leader.Address != "" {
		l.sendBytes(itemIntroduction, 0, wire.AppendBytes(wire.AppendInt(nil, leader.Node), leader.Address))
	}
}

func (e *Engine) onIntroduction(body *wire.Reader) {
	node, address := wire.Int[raft.NodeID](body), string(body.Bytes())
	if body.Err() == nil && node != 0 && (e.introduced.Node != node || e.introduced.Address != address) {
		e.introduced = NodeRecord{Member: raft.Member{Node: node}, Address: address}
		e.updatePeers()
	}
}
