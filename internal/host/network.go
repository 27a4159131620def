package host

import (
	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/transport"
)

// After a packet of smallPacketBytes or more, another may well be waiting, so its reader is not free to take a turn.
const smallPacketBytes = 64 << 10

// network joins the engine to the transport, which starts after it.
type network struct {
	host      *Host
	config    Config
	transport *transport.Transport
	peers     map[raft.NodeID]string
	cluster   uint64
}

func (n *network) start() {
	if n.config.Listener == nil {
		return
	}
	h, options := n.host, n.config.Engine
	n.transport = transport.Start(transport.Config{
		Self:      options.Store.Node,
		Advertise: options.Address,
		Listener:  n.config.Listener,
		Dial:      n.config.Dial,
		TLS:       n.config.TLS,
		Logger:    options.Logger,
		Receive: func(from raft.NodeID, packet []byte) {
			if !h.isolated.Load() {
				h.deliver(event{from: from, packet: packet}, len(packet) < smallPacketBytes)
			}
		},
		Lost:      func(peer raft.NodeID) { h.Post(func() { h.engine.PeerLost(peer) }) },
		Connected: func(peer raft.NodeID) { h.Post(func() { h.engine.PeerConnected(peer) }) },
		Twin:      func(cause error) { h.Post(func() { h.engine.Fail(cause) }) },
	})
	n.SetCluster(n.cluster)
	n.SetPeers(n.peers)
}

func (n *network) Send(to raft.NodeID, parts [][]byte) {
	n.host.startJobs() // the disk need not wait for the socket
	if n.transport != nil && !n.host.isolated.Load() {
		n.transport.Send(to, parts)
	}
}

func (n *network) SetPeers(addresses map[raft.NodeID]string) {
	if n.peers = addresses; n.transport != nil {
		n.transport.SetPeers(addresses)
	}
}

func (n *network) SetCluster(id uint64) {
	if n.cluster = id; n.transport != nil {
		n.transport.SetCluster(id)
	}
}

func (n *network) close() error {
	if n.transport == nil {
		return nil
	}
	return n.transport.Close()
}
