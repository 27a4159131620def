package sim

import (
	"bytes"
	"time"

	"github.com/quorlog/quorlog/internal/raft"
)

// Weather is how a network misbehaves. The rates are for each packet.
type Weather struct {
	Loss, Duplication float64
	// Delay is the rate at which a packet is held up and overtaken.
	Delay float64
	// Latency is the most that any other packet takes.
	Latency time.Duration
	// BytesPerSecond, if set, is the speed of each direction between two nodes.
	BytesPerSecond int
}

var fairWeather = Weather{Latency: 200 * time.Microsecond}

type network struct {
	weather Weather
	// paths[from-1][to-1] is one direction between two nodes.
	paths [][]path
}

type path struct {
	cut bool
	// resets counts broken connections, each of which loses what was on its way.
	resets      int
	lastArrival time.Duration
}

func (n *network) init(nodes int) {
	n.weather = fairWeather
	for range nodes {
		n.paths = append(n.paths, make([]path, nodes))
	}
}

func (w *World) path(from, to raft.NodeID) *path { return &w.network.paths[from-1][to-1] }

// CutOneWay silently drops what one node sends to another.
func (w *World) CutOneWay(from, to raft.NodeID) {
	w.note("cut %d->%d", from, to)
	w.path(from, to).cut = true
}

// Cut silently drops all that passes between a node and each of the others.
func (w *World) Cut(node raft.NodeID, others ...raft.NodeID) {
	for _, other := range others {
		if other != node {
			w.CutOneWay(node, other)
			w.CutOneWay(other, node)
		}
	}
}

// Isolate cuts a node off from every other.
func (w *World) Isolate(node raft.NodeID) {
	for _, other := range w.nodes {
		w.Cut(node, other.ID)
	}
}

// Heal undoes every cut.
func (w *World) Heal() {
	w.note("heal the network")
	for _, paths := range w.network.paths {
		for i := range paths {
			paths[i].cut = false
		}
	}
}

// Reset breaks the connections between two nodes, which notice and reconnect.
func (w *World) Reset(a, b *Node) {
	w.note("reset the connections of %d and %d", a.ID, b.ID)
	w.disconnect(a, b)
	w.disconnect(b, a)
	w.After(w.between(time.Millisecond, 200*time.Millisecond), func() { w.connect(a, b) })
}

// disconnect lets the observer know that its connection with peer is gone.
func (w *World) disconnect(observer, peer *Node) {
	w.path(peer.ID, observer.ID).resets++
	if p := observer.process; p != nil && !w.path(peer.ID, observer.ID).cut {
		p.after(w.latency(), func() { p.engine.PeerLost(peer.ID) })
	}
}

func (w *World) connect(a, b *Node) {
	if pa, pb := a.process, b.process; pa != nil && pb != nil && (pa.peers[b.ID] != "" || pb.peers[a.ID] != "") &&
		!w.path(a.ID, b.ID).cut && !w.path(b.ID, a.ID).cut {
		pa.after(w.latency(), func() { pa.engine.PeerConnected(b.ID) })
		pb.after(w.latency(), func() { pb.engine.PeerConnected(a.ID) })
	}
}

func (w *World) latency() time.Duration {
	return w.between(20*time.Microsecond, w.network.weather.Latency)
}

func (w *World) send(from *process, to raft.NodeID, parts [][]byte) {
	packet, weather, route := bytes.Join(parts, nil), w.network.weather, w.path(from.node.ID, to)
	w.digestPacket(packet)
	w.checkPacket(from, to, packet)
	if route.cut || w.chance(weather.Loss) {
		return
	}
	resets := route.resets
	arrive := func(inOrder bool) {
		if receiver := w.Node(to).process; receiver != nil && !route.cut && route.resets == resets {
			receiver.turn(func() {
				w.trace.add(happening{at: w.now, from: from.node.ID, to: to, packet: packet})
				if inOrder {
					receiver.heard[from.node.ID] = w.now
				}
				receiver.receive(from.node.ID, packet)
			})
		}
	}
	if w.chance(weather.Duplication) {
		w.After(from.spent+w.between(time.Millisecond, 3*time.Second), func() { arrive(false) })
	}
	if w.chance(weather.Delay) {
		w.After(from.spent+w.between(time.Millisecond, 3*time.Second), func() { arrive(false) })
		return
	}
	route.lastArrival = max(route.lastArrival, w.now+from.spent+w.latency())
	if weather.BytesPerSecond > 0 {
		route.lastArrival += time.Duration(len(packet)) * time.Second / time.Duration(weather.BytesPerSecond)
	}
	w.events.push(route.lastArrival, func() { arrive(true) })
}

// endpoint is a process's side of the network.
type endpoint process

func (e *endpoint) Send(to raft.NodeID, parts [][]byte) {
	if p := (*process)(e); p.alive() {
		p.node.world.send(p, to, parts)
	}
}

func (e *endpoint) SetPeers(peers map[raft.NodeID]string) { e.peers = peers }
func (*endpoint) SetCluster(uint64)                       {}
