package transport

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/quorlog/quorlog/internal/raft"
	"github.com/quorlog/quorlog/internal/secure"
)

// A node that is stopping also hangs up on a handshake, and a container's name
// resolves only once it runs, so only this many in a row are worth a warning.
const suspectAttempts = 8

// A peer is another node, with the connections to and from it.
type peer struct {
	t      *Transport
	id     raft.NodeID
	link   atomic.Pointer[link] // nil while there is no connection to the peer
	redial chan struct{}        // ends a back-off early
	heard  atomic.Bool          // a frame has arrived since the last Lost

	// Guarded by t.mu.
	listed  string // its address from SetPeers, if any
	inbound *inbound
	// moved is set after a failed dial of that address, to try the one that the peer itself gives.
	moved bool
	// abandonDial ends the latest dial, unless it has connected.
	abandonDial context.CancelFunc

	events sync.Mutex // orders Lost and Connected
	lost   bool
}

// peerLocked returns the peer with this id, and starts it if it is new.
func (t *Transport) peerLocked(id raft.NodeID) *peer {
	p := t.peers[id]
	if p == nil {
		p = &peer{t: t, id: id, redial: make(chan struct{}, 1), abandonDial: func() {}}
		t.peers[id] = p
		t.senders.Go(p.stayConnected)
	}
	return p
}

// addressLocked returns where to dial, if anywhere.
func (p *peer) addressLocked() string {
	if p.inbound != nil && (p.listed == "" || (p.moved && p.inbound.advertise != "")) {
		return p.inbound.advertise
	}
	return p.listed
}

// reconsiderLocked acts on a change of address.
func (p *peer) reconsiderLocked() {
	if l := p.link.Load(); l != nil && p.addressLocked() == "" {
		l.finish()
	}
	signal(p.redial)
}

// plan returns where to dial and what to say there. It forgets a peer that is
// neither listed nor connected to this node.
func (p *peer) plan() (address string, ours hello, wanted bool) {
	p.t.mu.Lock()
	defer p.t.mu.Unlock()
	if p.listed != "" || p.inbound != nil {
		ours = p.t.hello(p.id)
		// A call back asks for none, or two nodes that no longer list each
		// other would keep each other dialling.
		if p.listed != "" {
			ours.advertise = p.t.cfg.Advertise
		}
		return p.addressLocked(), ours, true
	}
	delete(p.t.peers, p.id)
	for w := range p.t.warned {
		if w.peer == p.id {
			delete(p.t.warned, w)
		}
	}
	return "", hello{}, false
}

func (p *peer) stayConnected() {
	backoff, suspect := minBackoff, 0
	var standing standing
	for p.t.closing.Err() == nil {
		address, ours, wanted := p.plan()
		if !wanted {
			return
		}
		if address != "" {
			l, doubt, err := p.dial(address, ours)
			p.t.mu.Lock()
			p.moved = err != nil && address == p.listed
			p.t.mu.Unlock()
			if doubt == nil {
				suspect = 0
			} else if suspect++; suspect >= suspectAttempts {
				err = doubt
			}
			if err = standing.judge(p.t, p.id, err); err != nil {
				p.t.warn(p.id, address, err)
			} else if p.use(l) > maxBackoff {
				backoff = minBackoff
			}
			p.reportLost(false)
		}
		select {
		case <-time.After(backoff):
		case <-p.redial:
		case <-p.t.closing.Done():
		}
		backoff = min(2*backoff, maxBackoff)
	}
}

// dial connects and shakes hands. On failure, doubt may say what is wrong if
// the same keeps happening.
func (p *peer) dial(address string, ours hello) (l *link, doubt, err error) {
	ctx, cancel := context.WithTimeout(p.t.closing, handshakeTimeout)
	defer cancel()
	p.t.mu.Lock()
	p.abandonDial = cancel
	p.t.mu.Unlock()
	socket, err := p.t.cfg.Dial(ctx, address)
	if err != nil {
		if dns := (*net.DNSError)(nil); errors.As(err, &dns) && dns.IsNotFound {
			doubt = refuse(faultName, "the name %q does not resolve: check the list of peers", dns.Name)
		}
		return nil, doubt, err
	}
	defer context.AfterFunc(p.t.closing, func() { _ = socket.Close() })()
	if l, err = p.t.greet(socket, ours); err != nil {
		_ = socket.Close()
		// A timeout is no evidence: the kernel accepts for a paused process.
		if timeout := net.Error(nil); secure.IsNetworkError(err) && (!errors.As(err, &timeout) || !timeout.Timeout()) {
			doubt = strangerError()
		}
		return nil, doubt, err
	}
	return l, nil, nil
}

// use sends on l until it ends, and returns how long it lasted.
func (p *peer) use(l *link) time.Duration {
	defer time.AfterFunc(speakingFor, func() { p.t.established.Store(true) }).Stop()
	defer context.AfterFunc(p.t.closing, l.finish)()
	defer context.AfterFunc(p.t.cut, l.abort)()
	var halves sync.WaitGroup
	halves.Go(l.watch)
	halves.Go(l.writeLoop)
	p.t.mu.Lock()
	p.link.Store(l)
	if p.addressLocked() == "" { // it was removed during the dial
		l.finish()
	}
	p.t.mu.Unlock()
	p.reportConnected(false)
	<-l.ended
	p.link.Store(nil)
	halves.Wait()
	return time.Since(l.began)
}

// reportLost calls Lost unless that would be no news. When a peer dies, the
// connection to it may close while its last frames are still being delivered;
// those look like life, so the end of the inbound connection is news again.
func (p *peer) reportLost(inbound bool) {
	p.events.Lock()
	defer p.events.Unlock()
	if news := !p.lost || inbound && p.heard.Load(); news && p.t.closing.Err() == nil {
		p.lost = true
		p.heard.Store(false)
		p.t.cfg.Lost(p.id)
	}
}

// reportConnected calls Connected for a new outbound connection, and for an
// inbound one that makes a lost peer whole.
func (p *peer) reportConnected(inbound bool) {
	p.events.Lock()
	defer p.events.Unlock()
	if news := !inbound || p.lost && p.link.Load() != nil; news && p.t.closing.Err() == nil {
		p.lost = false
		p.t.cfg.Connected(p.id)
	}
}
