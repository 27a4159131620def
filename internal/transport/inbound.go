package transport

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/quorlog/quorlog/internal/pause"
	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/secure"
)

// An inbound is an established connection from a peer.
type inbound struct {
	socket    net.Conn
	advertise string
	done      chan struct{} // closed after its last callback
}

func (t *Transport) acceptLoop() {
	lobby := secure.NewLobby(maxHandshakes)
	for {
		socket, err := t.cfg.Listener.Accept()
		if err != nil {
			if t.closing.Err() != nil || errors.Is(err, net.ErrClosed) {
				return
			}
			t.warn(0, "", refuse(faultAccept, "%v: check the limit on open files", err))
			_ = pause.For(t.closing, maxBackoff)
			continue
		}
		leave := lobby.Enter(socket)
		t.receivers.Go(func() {
			defer func() { _ = socket.Close() }()
			defer context.AfterFunc(t.cut, func() { _ = socket.Close() })()
			stream, theirs, err := t.answer(socket)
			leave()
			if err == nil {
				err = t.serve(socket, stream, theirs)
			}
			t.warn(0, socket.RemoteAddr().String(), err)
		})
	}
}

// serve delivers a connection's frames until it ends, and returns why it did.
func (t *Transport) serve(socket, stream net.Conn, theirs hello) error {
	in := &inbound{socket: socket, advertise: theirs.advertise, done: make(chan struct{})}
	defer close(in.done)
	p, previous, err := t.admit(theirs.from, in)
	if err != nil {
		return err
	}
	if previous != nil {
		// A peer dials again only when it has given up on the old connection.
		_ = previous.socket.Close()
		<-previous.done
	}
	signal(p.redial)
	p.reportConnected(true)
	err = p.receive(stream, theirs.cluster)
	_ = socket.Close()
	p.reportLost(true)

	t.mu.Lock()
	defer t.mu.Unlock()
	if p.inbound == in {
		p.inbound = nil
		if p.listed == "" {
			p.reconsiderLocked()
		}
	}
	return err
}

// admit makes in the connection from a peer, and returns the one it replaces.
func (t *Transport) admit(id raft.NodeID, in *inbound) (p *peer, previous *inbound, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closing.Err() != nil {
		return nil, nil, net.ErrClosed
	}
	if t.peers[id] == nil && len(t.peers) >= maxPeers {
		return nil, nil, refuse(faultCrowd, "node %d is not listed and this node already has %d peers: check what is dialling it", id, len(t.peers))
	}
	p = t.peerLocked(id)
	previous, p.inbound = p.inbound, in
	// The peer is up, so a dial that still hangs is probably of an address that it has left.
	time.AfterFunc(maxBackoff, p.abandonDial)
	return p, previous, nil
}

func (p *peer) receive(stream net.Conn, cluster uint64) error {
	frames := newFrameReader(&pulsingReader{conn: stream}, cluster)
	for {
		frame, err := frames.next()
		if err == nil {
			err = p.t.checkCluster(p.id, frames.cluster)
		}
		if err != nil {
			return err
		}
		p.t.cfg.Receive(p.id, frame)
		p.heard.Store(true)
	}
}

// A pulsingReader fails when nothing arrives for idleTimeout, and otherwise
// tells the sender that its bytes are being read.
type pulsingReader struct {
	conn   net.Conn
	pulsed time.Time
}

func (r *pulsingReader) Read(b []byte) (int, error) {
	if time.Since(r.pulsed) >= pulseInterval {
		r.pulsed = time.Now()
		_ = r.conn.SetDeadline(r.pulsed.Add(idleTimeout))
		_, _ = r.conn.Write([]byte{0}) // a sender that has gone may have left frames to read
	}
	return r.conn.Read(b)
}
